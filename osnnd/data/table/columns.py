"""A column of a table, and the kind of values that a sample of its cells shows."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from osnnd.data.limits import check_width
from osnnd.data.table.cells import is_binary_type, is_list_type, is_numeric_type, texts_of
from osnnd.data.table.lists import is_list, split_lists
from osnnd.data.table.numbers import BOOLEANS, is_fraction, is_missing, is_number
from osnnd.data.table.packed import FEWEST_BYTES, equal_blobs, plausible_types

SAMPLE_ROWS = 200
_SAMPLE_LISTS = 20
_FRACTION = re.compile(r"\.[0-9]*[1-9]")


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
    is_index: bool = False
    is_key: bool = False  # the names under which the vectors are filed
    description: str | None = None  # if the user would not call it a column

    def __str__(self) -> str:
        return self.description or f"column {self.heading}"

    @property
    def heading(self) -> str:
        return repr(self.name[:80]) if self.name else self.key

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
        if self.is_key:
            return Kind.TEXT
        words = [c for c in self.values if not is_number(c) and c.lower() not in BOOLEANS]
        if not words or 2 * len(words) < len(self.values):
            return Kind.NUMBER
        words = [word for word in words if word != "[]"] or words
        return Kind.LIST if 2 * sum(map(is_list, words)) > len(words) or self.dtypes else Kind.TEXT

    @cached_property
    def blobs(self) -> list[bytes]:
        """The sample as bytes, if it may be vectors that are stored so."""
        return equal_blobs(self.values)

    @cached_property
    def dtypes(self) -> list[str]:
        return plausible_types(self.blobs)

    @cached_property
    def _lengths(self) -> list[int]:
        if self.dtypes:
            return [len(self.blobs[0]) // np.dtype(self.dtypes[0]).itemsize]
        lists = split_lists(pa.array(self.values, pa.string()))
        return [length for length in pc.list_value_length(lists).to_pylist() if length] or [0]

    @property
    def length(self) -> int:
        """The usual length of its lists."""
        return mode(self._lengths)

    @property
    def has_even_lists(self) -> bool:
        return self._lengths.count(self.length) > 0.9 * len(self._lengths)

    @property
    def holds_fractions(self) -> bool:
        if self.kind is Kind.LIST:
            return bool(self.dtypes) or any(_FRACTION.search(cell) for cell in self.values)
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
            lists = texts_of(cells.drop_null()[:_SAMPLE_LISTS])
            return Column(number, name, lists, holds_lists=True)
    cells = cells.take(np.array(_even_sample(range(len(cells))), np.intp))
    sample = texts_of(cells)
    if is_binary_type(cells.type):
        sample = [
            blob.hex() if blob and len(blob) >= FEWEST_BYTES and "\\x" in text else text
            for blob, text in zip(cells.to_pylist(), sample, strict=True)
        ]
    numeric = is_numeric_type(cells.type)
    return Column(number, name, sample, holds_numbers=numeric, holds_names=not numeric)
