"""A column of a table, and the kind of values that a sample of its cells shows."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from osnnd.data.limits import check_width
from osnnd.data.table.cells import is_list_type, is_numeric_type, texts_of
from osnnd.data.table.numbers import BOOLEANS, is_fraction, is_list, is_missing, is_number

LABEL_NAMES = ("label", "class", "target", "y")
SAMPLE_ROWS = 200


class Kind(Enum):
    """What most of a column's cells hold."""

    NUMBER = auto()
    TEXT = auto()
    LIST = auto()
    BLANK = auto()


@dataclass(frozen=True, eq=False)
class Column:
    """A column as the file has it, described by a sample of its cells."""

    number: int  # from 1
    name: str | None  # None in a table without a header
    sample: Sequence[str]  # some of its first cells, trimmed
    # What the format itself declares:
    holds_numbers: bool = False
    holds_lists: bool = False
    holds_names: bool = False  # though they may look like numbers
    classes: Sequence[str] = ()

    def __str__(self) -> str:
        return f"column {self.name[:80]!r}" if self.name else f"column {self.number}"

    @property
    def key(self) -> str:
        """Its name in a `Block`."""
        return str(self.number)

    @property
    def argument(self) -> str:
        """How to name it on the command line."""
        return shlex.quote(self.name or self.key)

    @cached_property
    def values(self) -> list[str]:
        return [cell for cell in self.sample if not is_missing(cell)]

    @cached_property
    def kind(self) -> Kind:
        """Decided by the majority, so that a few bad cells do not make a feature a label."""
        if self.holds_lists:
            return Kind.LIST
        if not any(self.sample):
            return Kind.BLANK
        words = [c for c in self.values if not is_number(c) and c.lower() not in BOOLEANS]
        if not words or 2 * len(words) < len(self.values):
            return Kind.NUMBER
        return Kind.LIST if 2 * sum(map(is_list, words)) > len(words) else Kind.TEXT

    @property
    def holds_fractions(self) -> bool:
        return any(map(is_fraction, self.values))

    @property
    def is_categorical(self) -> bool:
        """Whether its numbers may really be names."""
        is_boolean = bool(self.values) and all(cell.lower() in BOOLEANS for cell in self.values)
        return self.kind is Kind.NUMBER and (self.holds_names or is_boolean)


def _even_sample(rows: Sequence[Any]) -> Sequence[Any]:
    """A sample from all over the rows, since files are often sorted."""
    return rows[:: len(rows) // SAMPLE_ROWS + 1]


def text_columns(names: Sequence[str | None], rows: Sequence[Sequence[str]]) -> list[Column]:
    check_width(len(names))
    sample = _even_sample(rows)
    return [Column(i + 1, name, [row[i].strip() for row in sample]) for i, name in enumerate(names)]


def typed_column(number: int, name: str | None, cells: Any) -> Column:
    """Describe a column from its first cells, as an Arrow array."""
    if is_list_type(cells.type):
        item = cells.type.value_type
        items = texts_of(cells.flatten()[:SAMPLE_ROWS])
        # Lists of numbers in quotes count too, but not a few tags that happen to be digits.
        if is_numeric_type(item) or (all(map(is_number, items)) and "." in "".join(items)):
            return Column(number, name, (), holds_lists=True)
    sample = texts_of(cells.take(np.array(_even_sample(range(len(cells))), np.intp)))
    numeric = is_numeric_type(cells.type)
    return Column(number, name, sample, holds_numbers=numeric, holds_names=not numeric)
