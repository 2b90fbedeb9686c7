"""A table as it was written: columns and rows, not yet given a meaning."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from osnnd.data.limits import check_width
from osnnd.data.text.numbers import BOOLEANS, is_fraction, is_list, is_missing, is_number
from osnnd.names import normal_name

LABEL_NAMES = ("label", "class", "target", "y")
SAMPLE_ROWS = 200


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    LIST = auto()
    BLANK = auto()


@dataclass(frozen=True, eq=False)
class Column:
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
        """By the majority, so that a few bad cells do not make a feature a label."""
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


@dataclass(frozen=True)
class Block:
    cells: Any  # an Arrow record batch, of any types, with at least the columns asked for
    places: NDArray[np.intp]  # where each row is in the file
    share_done: float  # of the file, at this block's end


Job: TypeAlias = Callable[[], Block]  # jobs run side by side


@dataclass(frozen=True)
class Wanted:
    numbers: Sequence[Column]
    others: Sequence[Column]  # as text, in a format that does not type them itself
    decimal: str


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    jobs: Callable[[Wanted], Iterator[Job]]  # can be gone through once
    notes: list[str] = field(default_factory=list)
    place: str = "line {}"
    label: Column | None = None  # where the format itself says which it is
    has_fixed_roles: bool = False  # a vector and `label`, with nothing to guess
    prefers_decimal_comma: bool = False
    index_base: int | None = None

    def __post_init__(self) -> None:
        check_width(len(self.columns))

    def name_row(self, block: Block, row: int) -> str:
        return self.place.format(block.places[row]).capitalize()


def spread(rows: Sequence[Any]) -> Sequence[Any]:
    """A sample from all over the rows, since files are often sorted."""
    return rows[:: len(rows) // SAMPLE_ROWS + 1]


def text_columns(names: Sequence[str | None], rows: Sequence[Sequence[str]]) -> list[Column]:
    check_width(len(names))
    sample = spread(rows)
    return [Column(i + 1, name, [row[i].strip() for row in sample]) for i, name in enumerate(names)]


def text_block(
    rows: Sequence[Sequence[str]], places: Sequence[int], wanted: Wanted, share_done: float
) -> Block:
    columns = list(zip(*rows, strict=True))
    cells = {
        column.key: pa.array(columns[column.number - 1] if rows else [], pa.string())
        for column in (*wanted.numbers, *wanted.others)
    }
    return Block(pa.record_batch(cells), np.array(places, np.intp), share_done)


def typed_column(number: int, name: str | None, cells: Any) -> Column:
    """Describe a column from its first cells, as an Arrow array."""
    if is_list_type(cells.type):
        item = cells.type.value_type
        items = spelled(cells.flatten()[:SAMPLE_ROWS])
        # Lists of numbers in quotes count too, but not a few tags that happen to be digits.
        if is_numeric_type(item) or (all(map(is_number, items)) and "." in "".join(items)):
            return Column(number, name, (), holds_lists=True)
    sample = spelled(cells.take(np.array(spread(range(len(cells))), np.intp)))
    numeric = is_numeric_type(cells.type)
    return Column(number, name, sample, holds_numbers=numeric, holds_names=not numeric)


def is_list_type(kind: Any) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_numeric_type(kind: Any) -> bool:
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    )


def spelled(cells: Any) -> list[str]:
    """An Arrow array as trimmed text. Equal cells share one string, which saves memory."""
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return spell_all(cells.to_pylist())
    try:
        encoded = cells.dictionary_encode()
    except pa.ArrowNotImplementedError:
        return spell_all(cells.to_pylist())
    distinct = encoded.dictionary
    if pa.types.is_float32(distinct.type):  # 0.1, not 0.10000000149
        distinct = distinct.cast(pa.string()).cast(pa.float64())
    names = np.array([*spell_all(distinct.to_pylist()), ""], object)
    texts: list[str] = names[np.asarray(encoded.indices.cast(pa.int64()).fill_null(-1))].tolist()
    return texts


def as_names(labels: list[str]) -> list[str]:
    """In the one spelling of class names. A blank one is empty, and so missing."""
    names = {label: normal_name(label) for label in set(labels)}
    return list(map(names.__getitem__, labels))


def spell_all(values: Iterable[object]) -> list[str]:
    return [spell(value) for value in values]


def spell(value: object) -> str:
    """A typed value as text. A whole number means its decimal text, and a missing one none."""
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e22:
        return str(int(value))
    return str(value).strip()
