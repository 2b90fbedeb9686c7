"""What a reader is asked for, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Shape:
    """The vectors that an existing model takes."""

    dim: int
    features: Sequence[str] | None = None


@dataclass(frozen=True)
class Selection:
    """Which columns to take. A column is given by its name, or by its number from 1."""

    label: str | None = None
    ignore: Sequence[str] = ()
    needs_labels: bool = True
    shape: Shape | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    vectors: NDArray[Any]  # finite numbers, a row for each sample
    labels: list[str]  # empty unless they were needed
    features: tuple[str, ...] | None = None
    notes: list[str] = field(default_factory=list)  # choices that the user should know of
