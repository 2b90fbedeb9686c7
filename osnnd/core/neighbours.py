"""What a neighbour search is asked and what it answers: the seam behind which searches vary."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol, Self

import numpy as np

from osnnd.core.types import NONE, Floats, Ints


@dataclass
class Neighbours:
    """For each query, the nearest stored row and the nearest one of another class.

    Among equally near rows the earliest wins. A query that cannot be compared with anything has
    `NONE` for its rows and class, NaN for its distances, and a ratio of 1.
    """

    code: Ints
    row: Ints
    distance: Floats
    other_row: Ints
    other_distance: Floats
    ratio: Floats

    @classmethod
    def unmatched(cls, count: int) -> Self:
        return cls(
            code=np.full(count, NONE),
            row=np.full(count, NONE),
            distance=np.full(count, np.nan),
            other_row=np.full(count, NONE),
            other_distance=np.full(count, np.nan),
            ratio=np.ones(count),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(cls))
        )

    def answers(self, threshold: float) -> Ints:
        """The OSNN rule: the nearest class if the ratio is at most `threshold`, else `NONE`."""
        return np.where(self.ratio <= threshold, self.code, NONE)

    def take(self, positions: Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[positions] for field in fields(self)))

    def put(self, positions: Ints | slice, found: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[positions] = getattr(found, field.name)


class Hidden(NamedTuple):
    """For each query, a stored row and a class that it must not see; `NONE` hides nothing."""

    row: Ints
    code: Ints

    def take(self, positions: Ints | slice) -> "Hidden":
        return Hidden(self.row[positions], self.code[positions])


class Index(Protocol):
    """An exact search among fixed points. It may screen as it likes, but `distance` decides."""

    @property
    def block_rows(self) -> int:
        """How many queries one call may take without using much memory."""

    def search(self, points: Floats, hidden: Hidden | None = None) -> Neighbours:
        """The neighbours of finite points. Each must be left at least two classes to see."""
