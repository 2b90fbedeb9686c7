"""numpy's .npz, and any other zip of .npy files."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from osnnd.data.formats.array_set import Stored, array_set_table
from osnnd.data.formats.arrays import load_array, read_header
from osnnd.data.formats.base import Source
from osnnd.data.limits import check_size
from osnnd.data.opening import ZIP_SIGNATURES, files_in
from osnnd.data.table.table import Table


def matches(source: Source) -> bool:
    return source.start.startswith(ZIP_SIGNATURES)


def read(source: Source) -> Table:
    with array_archive(source) as (stored, load):
        return array_set_table(stored, load, source.selection)


@contextmanager
def array_archive(source: Source) -> Iterator[tuple[dict[str, Stored], Any]]:
    """Each array's shape and type by its name, and a function that loads one."""
    with zipfile.ZipFile(source.file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in files_in(archive)}
        loaded_bytes = 0

        def describe(name: str) -> Stored:
            with archive.open(members[name]) as member:
                return Stored(*read_header(member))

        def load(name: str) -> NDArray[Any]:
            nonlocal loaded_bytes
            check_size(
                "Its arrays unpack to", loaded_bytes := loaded_bytes + members[name].file_size
            )
            with archive.open(members[name]) as member:
                return load_array(member, name, members[name].file_size)

        yield {name: describe(name) for name in members}, load
