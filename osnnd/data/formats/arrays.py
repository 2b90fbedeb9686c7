"""Load numpy arrays safely and present them as a table, for the formats that hold arrays."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from osnnd.data.limits import check_size, check_width
from osnnd.data.opening import size_of
from osnnd.data.table.columns import Column, typed_column
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.errors import Refused
from osnnd.limits import MAX_DIMENSION

_BLOCK_CELLS = 1 << 20
_ROW_TEMPLATE = "row {} (from 0)"


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    shape, _, dtype = _header(file)
    return shape, dtype


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    with _refusing_damage():
        first_version = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)


def load_array(file: IO[bytes], name: str, stored_bytes: int) -> NDArray[Any]:
    """Nothing is allocated until its size is known to be within the limit, and in the file."""
    _check_header(file, name, stored_bytes)
    with _refusing_damage():
        file.seek(0)
        return np.asarray(npy.read_array(file, allow_pickle=False))


def map_array(file: IO[bytes], name: str, limit: int) -> NDArray[Any]:
    """A whole .npy file as a read-only view."""
    _check_header(file, name, size_of(file), limit)
    file.seek(0)
    shape, is_by_column, dtype = _header(file)
    with _refusing_damage():
        order: Any = "F" if is_by_column else "C"
        return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, order))


def _check_header(file: IO[bytes], name: str, stored_bytes: int, limit: int | None = None) -> None:
    shape, dtype = read_header(file)
    if dtype.hasobject:
        remedy = f"{name}.astype({'float' if len(shape) > 1 else 'str'})"
        raise Refused(
            "bad_data",
            f"{name} holds Python objects, which are never unpickled. "
            f"Save {remedy if shape else 'a dict with numpy.savez(path, **arrays)'} instead.",
        )
    size = math.prod(shape) * max(1, dtype.itemsize)
    check_size(f"{name} unpacks to", size, limit)
    with _refusing_damage():
        if size > stored_bytes:
            raise ValueError(f"{name} is cut short")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (ValueError, SyntaxError, TokenError) as error:
        raise Refused("bad_data", f"It is damaged ({error}). Save it again.") from error


def without_unit_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Extractors leave axes of length 1 around their vectors."""
    return shape if len(shape) < 3 else tuple(length for length in shape if length != 1) or (1,)


def as_rows(array: NDArray[Any], name: str, may_be_one: bool) -> NDArray[Any]:
    """The array with a row for each sample. With `may_be_one`, it may be a lone vector."""
    vectors = array.reshape(without_unit_axes(array.shape))
    if vectors.ndim == 1 and (may_be_one or array.ndim > 2):
        vectors = vectors[None]
    if vectors.dtype.kind not in "biuf" or vectors.ndim != 2 or not vectors.size:
        raise Refused(
            "bad_data",
            f"{name} is {array.dtype} of shape {array.shape}. "
            "Save numbers in two dimensions, with a row for each sample.",
        )
    check_width(vectors.shape[1], MAX_DIMENSION)
    return vectors


def as_cells(array: NDArray[Any], name: str, count: int) -> Any:
    """An array that has one value for each row, in Arrow."""
    if array.shape not in ((count,), (count, 1)) or array.dtype.kind not in "biufSUO":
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


def array_table(
    name: str, vectors: NDArray[Any], others: dict[str, NDArray[Any]], label: str | None
) -> Table:
    """A table of one list column, with a further column for each of `others`."""
    count, dim = vectors.shape
    listed = Column(1, name, (), holds_lists=True, description=f"array {name!r}")
    arrays = {other: as_cells(array, other, count) for other, array in others.items()}
    columns = {
        other: replace(typed_column(i, other, array), description=f"array {other!r}")
        for i, (other, array) in enumerate(arrays.items(), 2)
    }
    cells = {columns[other].key: array for other, array in arrays.items()}

    def block(start: int, end: int) -> Block:
        part = {key: column[start:end] for key, column in cells.items()}
        part[listed.key] = as_lists(vectors[start:end])
        return Block(pa.record_batch(part), np.arange(start, end), end / count)

    def loaders(_: ColumnRequest) -> Iterator[BlockLoader]:
        for start in range(0, count, step := _BLOCK_CELLS // dim):
            yield partial(block, start, min(start + step, count))

    return Table(
        [listed, *columns.values()],
        loaders,
        row_template=_ROW_TEMPLATE,
        label=columns[label] if label else None,
        has_fixed_roles=True,
        vectors=vectors,
    )
