"""A table as it was written: columns of text, not yet given a meaning."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

LABEL_NAMES = ("label", "class", "target", "y")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SAMPLE = 1_000


@dataclass(frozen=True, eq=False)
class Column:
    number: int  # from 1
    name: str | None  # None in a table without a header
    cells: Any  # an Arrow array of trimmed text

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.number}"

    @cached_property
    def is_text(self) -> bool:
        """Whether it is mostly not numbers. A few bad cells do not make a feature a label."""
        sample = self.cells.slice(0, _SAMPLE)
        return bool(2 * are_numbers(sample).sum() < len(sample))

    def numbers(self) -> NDArray[np.float64]:
        """The cells as numbers, with NaN for each that is not one."""
        try:
            return np.asarray(self.cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return np.asarray(pc.if_else(are_numbers(self.cells), self.cells, "nan").cast("f8"))


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    lines: NDArray[np.intp]  # the line of the file that each row is on


def are_numbers(cells: Any) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, _NUMBER))
