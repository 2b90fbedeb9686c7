"""What a reader is asked for, and what it returns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Progress: TypeAlias = Callable[[int, int], None]
Step: TypeAlias = Callable[[str], Progress | None]  # is called as each slow step begins


@dataclass(frozen=True)
class Shape:
    """The vectors that an existing model takes: their width, feature names and libsvm base."""

    dim: int
    features: Sequence[str] | None = None
    index_base: int | None = None
    classes: Collection[str] = ()  # so that a label `1.0` can be read as its class `1`


@dataclass(frozen=True)
class FormatOptions:
    """How the file is written. An option that is None is inferred from the content."""

    delimiter: str | None = None  # a space stands for any run of spaces and tabs
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    index_base: int | None = None
    dtype: str | None = None  # of vectors that are stored as bytes
    label_header: bool | None = None  # whether the file of labels has a header


@dataclass(frozen=True)
class Selection:
    """What to take from a file. A column is given by its name, or by its number from 1."""

    label: str | None = None
    ignore: Sequence[str] = ()
    needs_labels: bool = True
    shape: Shape | None = None
    extra_columns: Sequence[str] = ()  # columns to return as text, such as an id or a split
    label_file: Path | None = None
    skip_incomplete: bool = False
    forced: Sequence[str] = ()  # columns that are features, whatever they look like
    only_class: str | None = None  # if the rows have labels, those of other classes are left out
    vector_column: str | None = None
    wants_labels: bool = False  # read them if a column is named as the label
    enrolling: bool = False
    keep_zeros: bool = False
    in_order: bool = False  # pair a file of labels with the vectors by order, whatever it says
    scratch: Path | None = None  # a folder in which nameless files hold what is large
    format: FormatOptions = field(default_factory=FormatOptions)

    @property
    def fitting(self) -> bool:
        return self.needs_labels and self.shape is None

    @property
    def reads_labels(self) -> bool:
        return self.needs_labels or self.wants_labels or self.only_class is not None

    @property
    def reads_label_column(self) -> bool:
        return self.reads_labels and not self.label_file


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples that were read from a file, in the file's order."""

    vectors: NDArray[Any]  # finite floats, a row for each sample
    labels: list[str]  # empty unless they were read
    rows: NDArray[np.intp]  # each sample's number from 0; skipped rows are counted too
    extras: dict[str, list[str]]  # by the entries of `Selection.extra_columns`
    features: tuple[str, ...] | None
    index_base: int | None
    notes: list[str]  # choices and warnings that the user should know of
