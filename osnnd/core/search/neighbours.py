"""The interface of a neighbour search: what it is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from osnnd.core.types import NONE, Floats, Ints, Mask


@dataclass
class Neighbours:
    """For each query, the nearest stored row and the nearest one of another class.

    Among equally near rows the earliest wins. A neighbour that does not exist has `NONE` for its
    row and class and NaN for its distance, and the ratio is then 1.
    """

    code: Ints
    row: Ints
    distance: Floats
    other_row: Ints
    other_distance: Floats
    ratio: Floats

    @staticmethod
    def unmatched(count: int, nearest: int = 0) -> "Neighbours":
        """For so many queries, with room for the `nearest` rows of each."""
        found = Neighbours(
            code=np.full(count, NONE),
            row=np.full(count, NONE),
            distance=np.full(count, np.nan),
            other_row=np.full(count, NONE),
            other_distance=np.full(count, np.nan),
            ratio=np.ones(count),
        )
        if not nearest:
            return found
        rows, distances = np.full((count, nearest), NONE), np.full((count, nearest), np.nan)
        return NearestRows(**vars(found), near_rows=rows, near_distances=distances)

    @staticmethod
    def joined(parts: Sequence["Neighbours"]) -> "Neighbours":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return type(parts[0])(*map(np.concatenate, columns))

    def take(self, positions: Ints | Mask | slice) -> Self:
        return type(self)(*(column[positions] for column in vars(self).values()))

    def put(self, positions: Ints | Mask | slice, found: Self) -> None:
        for name, column in vars(self).items():
            column[positions] = getattr(found, name)


@dataclass
class NearestRows(Neighbours):
    """Also each query's nearest rows of whatever class, in order, and padded with `NONE`."""

    near_rows: Ints
    near_distances: Floats


class Exclusion(NamedTuple):
    """For each query, a stored row, a class and a group to skip. `NONE` skips nothing."""

    row: Ints
    code: Ints
    group: Ints | None = None
    groups: Ints | None = None  # of each stored row

    def take(self, positions: Ints | slice) -> "Exclusion":
        group = None if self.group is None else self.group[positions]
        return Exclusion(self.row[positions], self.code[positions], group, self.groups)

    def and_row(self, row: Ints, stored_rows: int) -> "Exclusion":
        """Exclude one more row. Where there are groups, the first must be in one of them."""
        if self.groups is None:
            return Exclusion(row, self.code, self.row, np.arange(stored_rows))
        return self._replace(row=row)


class Index(Protocol):
    """An exact search among fixed points. Whatever it prefilters, `distance` decides.

    It never finds a point whose class is `NONE`.
    """

    @property
    def block_rows(self) -> int:
        """How many queries one call may take without using much memory."""

    def search(
        self, points: Floats, excluded: Exclusion | None = None, nearest: int = 0
    ) -> Neighbours:
        """With `nearest`, the answer is `NearestRows`. A point that is not finite finds none."""
