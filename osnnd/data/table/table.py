"""A table as it was written: columns and rows, not yet given a meaning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from osnnd.data.limits import check_width
from osnnd.data.table.columns import Column


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table."""

    cells: Any  # an Arrow record batch, of any types, with at least the columns asked for
    row_numbers: NDArray[np.intp]  # where each row is in the file
    share_done: float  # of the file, at this block's end


BlockLoader: TypeAlias = Callable[[], Block]  # several may run at once


@dataclass(frozen=True)
class ColumnRequest:
    """The columns that a format is asked to load, and the decimal mark of their numbers."""

    numbers: Sequence[Column]
    others: Sequence[Column]  # as text, in a format that does not type them itself
    decimal: str


@dataclass(frozen=True)
class Table:
    """What a format makes of a file: its columns, and a way to load its rows block by block."""

    columns: list[Column]
    loaders: Callable[[ColumnRequest], Iterator[BlockLoader]]  # can be called only once
    notes: list[str] = field(default_factory=list)
    row_template: str = "line {}"  # how a message names a row
    label: Column | None = None  # where the format itself says which it is
    has_fixed_roles: bool = False  # a vector and `label`, with nothing to guess
    prefers_decimal_comma: bool = False
    index_base: int | None = None
    is_ordered: bool = True  # false for the files of a folder
    origin: Column | None = None  # where it is loaded, a message names a row by it too
    vectors: NDArray[Any] | None = None  # where the format has them as one array already

    def __post_init__(self) -> None:
        check_width(len(self.columns))

    def name_row(self, block: Block, row: int) -> str:
        name = self.row_template.format(block.row_numbers[row]).capitalize()
        if self.origin and self.origin.key in block.cells.schema.names:
            name += f" of {block.cells[self.origin.key][row].as_py()!r}"
        return name


def text_block(
    rows: Sequence[Sequence[str]],
    row_numbers: Sequence[int],
    request: ColumnRequest,
    share_done: float,
) -> Block:
    columns = list(zip(*rows, strict=True))
    cells = {
        column.key: pa.array(columns[column.number - 1] if rows else [], pa.string())
        for column in (*request.numbers, *request.others)
    }
    return Block(pa.record_batch(cells), np.array(row_numbers, np.intp), share_done)
