"""Turn the feature columns of each block into a matrix, with NaN for what is missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from osnnd.data.dataset import Selection
from osnnd.data.limits import check_width
from osnnd.data.table.cells import is_binary_type, is_list_type, is_numeric_type, texts_of
from osnnd.data.table.columns import Column
from osnnd.data.table.feature_columns import FEWEST_EMBEDDED
from osnnd.data.table.lists import SEVERAL, split_lists
from osnnd.data.table.numbers import Notation, find_notation, is_missing, is_number
from osnnd.data.table.packed import unpack
from osnnd.data.table.roles import Roles
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.errors import Refused
from osnnd.limits import MAX_DIMENSION


class _BadCell(Exception):
    """A cell that is neither a number nor missing."""

    def __init__(self, row: int, column: Column, fault: str) -> None:
        super().__init__(row, column, fault)
        self.row, self.column, self.fault = row, column, fault


@dataclass(frozen=True)
class ConvertedBlock:
    """A block with its features as numbers."""

    block: Block
    matrix: NDArray[Any]
    complete: NDArray[np.bool_]  # whether each row's numbers are all finite, and not a placeholder


class Converter:
    """Loads and converts the blocks of one table, all in the same notation."""

    def __init__(self, table: Table, roles: Roles, selection: Selection) -> None:
        decimal = selection.format.decimal
        self._table = table
        self._roles = roles
        self._dim: int | None = None
        self._dtype = _packed_type(roles.features[0], selection) if roles.has_list_column else None
        makes_rows = selection.fitting or selection.enrolling
        self._drops_zeros: bool | None = None if makes_rows and not selection.keep_zeros else False
        numbers = [] if roles.has_list_column else roles.features
        # A typed number says nothing about how the file writes numbers as text.
        sample = (cell for column in numbers if not column.holds_numbers for cell in column.values)
        self._notation = find_notation(sample, decimal, table.prefers_decimal_comma)
        if self._notation.decimal == "," and not decimal:
            table.notes.append(
                "Read commas as decimal marks; --decimal point makes them thousands."
            )
        others = list(dict.fromkeys([*roles.text_columns, *roles.constant]))
        others += roles.features if roles.has_list_column else []
        self.request = ColumnRequest(numbers, others, self._notation.decimal)

    def convert(self, loader: BlockLoader) -> ConvertedBlock | None:
        block = loader()
        if not len(block.row_numbers):
            return None
        try:
            self._check_constant(block)
            if self._roles.has_list_column:
                matrix = _from_lists(block, self._roles.features[0], self._dim, self._dtype)
                self._dim = self._dim or matrix.shape[1]
            else:
                matrix = _from_columns(block, self._roles.features, self._notation)
        except _BadCell as bad:
            where = self._table.name_row(block, bad.row)
            raise Refused("bad_data", f"{where}, {bad.column}: {bad.fault}") from None
        check_width(matrix.shape[1], MAX_DIMENSION)
        complete = np.isfinite(matrix).all(axis=1) & bool(matrix.size)
        if self._drops_zeros is None:
            self._drops_zeros = _are_dense(matrix)
        if self._drops_zeros:
            complete &= matrix.any(axis=1)
        return ConvertedBlock(block, matrix, complete)

    def _check_constant(self, block: Block) -> None:
        for column in self._roles.constant:
            usual = column.sample[0] if column.sample else ""
            for row, cell in enumerate(texts_of(block.cells[column.key])):
                if cell != usual:
                    fault = (
                        f"{cell[:40]!r} is in a column that is otherwise {usual or 'empty'}. "
                        "Leave the column out with --ignore, or name the label with --label."
                    )
                    raise _BadCell(row, column, fault)


def _from_columns(block: Block, features: list[Column], notation: Notation) -> NDArray[Any]:
    cells = block.cells.select([column.key for column in features])
    types, count = set(cells.schema.types), len(cells)
    if types in ({pa.float32()}, {pa.float64()}):
        # Column order is a plain copy. The matrix is transposed once, when it is stored.
        return np.asarray(cells.to_tensor(null_to_nan=True, row_major=False).to_numpy())
    if types == {pa.string()}:  # parsed at once, since there may be far more columns than rows
        numbers, bad = notation.parse(pa.concat_arrays(cells.columns))
        by_column = numbers.reshape(len(features), count)
        faults = [(int(i % count), int(i // count)) for i in bad]
    else:
        parsed = [_numbers(column, notation) for column in cells.columns]
        by_column = np.stack([numbers for numbers, _ in parsed])
        faults = [(int(bad[0]), i) for i, (_, bad) in enumerate(parsed) if len(bad)]
    if faults:
        row, position = min(faults)
        raise _BadCell(row, features[position], _not_a_number(cells.column(position), row))
    return by_column.T


def _from_lists(block: Block, column: Column, dim: int | None, dtype: str | None) -> NDArray[Any]:
    """`dim` is the length of earlier lists. If no list has one yet, the matrix has no columns."""
    lists = block.cells[column.key]
    if dtype:
        lists = _unpacked(lists, column, dtype)
    # As text, [[1, 2]] loses the batch dimension that an extractor left on it.
    if not is_list_type(lists.type) or is_list_type(lists.type.value_type):
        lists = split_lists(_as_text(lists))
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    rows, items = np.flatnonzero(lengths), lists.flatten()
    numbers, bad = _numbers(items, Notation())
    if len(bad):
        row = int(np.searchsorted(np.cumsum(lengths), bad[0], side="right"))
        if items[int(bad[0])].as_py() == "...":
            fault = "The list was cut short with '...' when saved. Save vector.tolist() instead."
            raise _BadCell(row, column, fault)
        if items[int(bad[0])].as_py() == SEVERAL:
            raise _BadCell(row, column, "The cell holds several vectors. Save one a row.")
        raise _BadCell(row, column, _not_a_number(items, int(bad[0])))
    dim = dim or (int(np.bincount(lengths[rows]).argmax()) if len(rows) else 0)
    if len(uneven := rows[lengths[rows] != dim]):
        raise _BadCell(
            int(uneven[0]),
            column,
            f"The list has {lengths[uneven[0]]} numbers, but others have {dim}. "
            "Mend or remove the row.",
        )
    if len(rows) == len(lists):
        return numbers.reshape(len(rows), dim)
    matrix = np.full((len(lists), dim), np.nan, numbers.dtype)
    matrix[rows] = numbers.reshape(len(rows), dim)
    return matrix


def _packed_type(column: Column, selection: Selection) -> str | None:
    if not column.blobs:
        return None
    if selection.format.dtype or len(column.dtypes) == 1:
        return selection.format.dtype or column.dtypes[0]
    raise Refused(
        "bad_data", f"The bytes in {column} do not show their type of number. Name it with --dtype."
    )


def _unpacked(cells: Any, column: Column, dtype: str) -> Any:
    blobs = cells.to_pylist()
    if not is_binary_type(cells.type):
        blobs = [b"" if is_missing(cell) else unpack(cell) or b"?" * 3 for cell in texts_of(cells)]
    sizes = np.array([len(blob or b"") for blob in blobs])
    size = len(column.blobs[0])
    if (
        len(bad := np.flatnonzero((sizes != size) & (sizes != 0)))
        or size % np.dtype(dtype).itemsize
    ):
        fault = f"It is not {size:,} bytes of {dtype}. Mend the row, or give --dtype."
        raise _BadCell(int(bad[0]) if len(bad) else 0, column, fault)
    numbers = np.frombuffer(b"".join(filter(None, blobs)), dtype)
    offsets = np.concatenate([[0], np.cumsum(sizes // numbers.itemsize)])
    return pa.LargeListArray.from_arrays(offsets, numbers)


def _are_dense(matrix: NDArray[Any]) -> bool:
    """Whether the rows are embeddings, among which a row of zeros can only be a placeholder."""
    rows = matrix[matrix.any(axis=1)][:1_000]
    is_filled = (4 * np.count_nonzero(rows, axis=1) >= matrix.shape[1]).all()
    has_fractions = not len(rows) or (np.nan_to_num(rows) % 1 != 0).any()
    return bool(matrix.shape[1] >= FEWEST_EMBEDDED and is_filled and has_fractions)


def _numbers(cells: Any, notation: Notation) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The numbers, and the indices of bad cells. They are float32 if the type always fits it."""
    if pa.types.is_decimal(cells.type) or not is_numeric_type(cells.type):
        is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
        return (notation if is_text else Notation()).parse(_as_text(cells))
    is_narrow = cells.type.bit_width <= (32 if pa.types.is_floating(cells.type) else 16)
    numbers = cells.cast(pa.float32() if is_narrow else pa.float64(), safe=False)
    return np.asarray(numbers), np.empty(0, np.intp)


def _as_text(cells: Any) -> Any:
    return cells if pa.types.is_string(cells.type) else pa.array(texts_of(cells), pa.string())


def _not_a_number(cells: Any, position: int) -> str:
    (cell,) = texts_of(cells.slice(position, 1))
    if is_number(cell):
        return (
            f"{cell[:40]!r} is not written as the other numbers are. "
            "Mend it, or name the decimal mark with --decimal."
        )
    return (
        f"{cell[:40]!r} is not a number. Mend the row, leave the column out with --ignore, "
        "or give --label if it is the label."
    )
