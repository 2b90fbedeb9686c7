"""numpy's .npz: the vectors in `X`, the labels in `y`, and perhaps other arrays."""

import zipfile
from typing import Any

from numpy.typing import NDArray

from osnnd.data.formats.arrays import array_table, load_array
from osnnd.data.formats.base import Source
from osnnd.data.opening import ZIP_SIGNATURES
from osnnd.data.table.columns import LABEL_NAMES
from osnnd.data.table.table import Table
from osnnd.errors import Refused, listing

_VECTOR_NAMES = ("x", "embeddings", "embedding", "features", "vectors", "data")
_LABEL_NAMES = ("y", "labels", *LABEL_NAMES, "names")


def matches(source: Source) -> bool:
    return source.start.startswith(ZIP_SIGNATURES)


def read(source: Source) -> Table:
    selection = source.selection
    with zipfile.ZipFile(source.file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}

        def find(*names: str) -> str:
            by_case = {name.lower(): name for name in members} | {name: name for name in members}
            for name in names:
                if found := by_case.get(name) or by_case.get(name.lower()):
                    return found
            raise Refused(
                "bad_data",
                f"There is no array {names[0]!r}, only: {listing(members)}. Save with "
                "numpy.savez(path, X=vectors, y=labels), or name the labels with --label.",
            )

        def load(name: str) -> NDArray[Any]:
            with archive.open(members[name]) as member:
                return load_array(member, name, members[name].file_size)

        vectors = load(vectors_name := find("X", *_VECTOR_NAMES))
        label = None
        has_labels = selection.label or any(name.lower() in _LABEL_NAMES for name in members)
        if selection.reads_label_column and (has_labels or selection.needs_labels):
            label = find(selection.label) if selection.label else find(*_LABEL_NAMES)
        others = {name: load(name) for name in (label, *map(find, selection.extra_columns)) if name}
        return array_table(vectors_name, vectors, others, label)
