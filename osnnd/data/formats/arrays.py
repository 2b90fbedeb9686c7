"""numpy's files: one array in .npy, or `X`, `y` and others in .npz."""

import math
import zipfile
from collections.abc import Iterator
from functools import partial
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from osnnd.data.dataset import Selection
from osnnd.data.limits import check_size, check_width
from osnnd.data.source import size_of
from osnnd.data.table.table import LABEL_NAMES, Block, Column, Job, Table, Wanted
from osnnd.errors import Refused, listing
from osnnd.limits import MAX_DIMENSION

NPY_MARK = npy.MAGIC_PREFIX
_VECTOR_NAMES = ("x", "embeddings", "embedding", "features", "vectors", "data")
_LABEL_NAMES = ("y", "labels", *LABEL_NAMES, "names")
_BLOCK_CELLS = 1 << 20
_PLACE = "row {} (from 0)"


def read_npy(file: IO[bytes], selection: Selection) -> Table:
    if selection.needs_labels and not selection.label_file:
        raise Refused("bad_data", "An .npy file holds no labels. Give them with --labels FILE.")
    vectors = load_array(file, "X", size_of(file))
    is_lone = vectors.ndim == 1 and not selection.needs_labels
    return _table("X", vectors[None] if is_lone else vectors, {}, None)


def read_npz(file: IO[bytes], selection: Selection) -> Table:
    with zipfile.ZipFile(file) as archive:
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
        others = {name: load(name) for name in (label, *map(find, selection.keep)) if name}
        return _table(vectors_name, vectors, others, label)


def load_array(file: IO[bytes], name: str, stored_bytes: int) -> NDArray[Any]:
    """Nothing is allocated until its size is known to be within the limit, and in the file."""
    try:
        first_version = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = header(file)
        if dtype.hasobject:
            raise Refused(
                "bad_data",
                f"{name} holds Python objects, which are never unpickled. "
                f"Save {name}.astype({'float' if len(shape) > 1 else 'str'}) instead.",
            )
        size = math.prod(shape) * max(1, dtype.itemsize)
        check_size(f"{name} unpacks to", size)
        if size > stored_bytes:
            raise ValueError(f"{name} is cut short")
        file.seek(0)
        return np.asarray(npy.read_array(file, allow_pickle=False))
    except (ValueError, SyntaxError, TokenError) as error:
        raise Refused("bad_data", f"It is damaged ({error}). Save it again.") from error


def as_cells(array: NDArray[Any], name: str, count: int) -> Any:
    """An array that has one value for each row, in Arrow."""
    if array.shape not in ((count,), (count, 1)) or array.dtype.kind not in "biufSU":
        raise Refused(
            "bad_data",
            f"{name} is {array.dtype} of shape {array.shape}. "
            f"Save one text or number for each of the {count} rows.",
        )
    if array.dtype.kind == "f" and array.itemsize > 8:
        array = array.astype(np.float64)
    try:
        cells = pa.array(array.ravel().astype(array.dtype.newbyteorder("="), copy=False))
    except (UnicodeError, pa.ArrowException) as error:
        raise Refused("bad_data", f"{name} holds invalid text. Save it again.") from error
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def as_lists(vectors: NDArray[Any]) -> Any:
    dtype = np.float32 if np.can_cast(vectors.dtype, np.float32) else np.float64
    with np.errstate(over="ignore"):
        values = pa.array(np.ascontiguousarray(vectors, dtype).ravel())
    return pa.FixedSizeListArray.from_arrays(values, vectors.shape[1])


def _table(
    name: str, vectors: NDArray[Any], others: dict[str, NDArray[Any]], label: str | None
) -> Table:
    if vectors.dtype.kind not in "biuf" or vectors.ndim != 2 or not vectors.size:
        raise Refused(
            "bad_data",
            f"{name} is {vectors.dtype} of shape {vectors.shape}. "
            "Save numbers in two dimensions, with a row for each sample.",
        )
    count, dim = vectors.shape
    check_width(dim, MAX_DIMENSION)
    listed = Column(1, name, (), holds_lists=True)
    columns = {other: Column(i + 2, other, ()) for i, other in enumerate(others)}
    cells = {columns[other].key: as_cells(array, other, count) for other, array in others.items()}

    def block(start: int, end: int) -> Block:
        part = {key: column[start:end] for key, column in cells.items()}
        part[listed.key] = as_lists(vectors[start:end])
        return Block(pa.record_batch(part), np.arange(start, end), end / count)

    def jobs(_: Wanted) -> Iterator[Job]:
        for start in range(0, count, step := _BLOCK_CELLS // dim):
            yield partial(block, start, min(start + step, count))

    return Table(
        [listed, *columns.values()],
        jobs,
        place=_PLACE,
        label=columns[label] if label else None,
        has_fixed_roles=True,
    )
