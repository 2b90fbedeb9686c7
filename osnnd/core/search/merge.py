"""Search a gallery in parts, and merge what they find into the whole gallery's answer.

The nearest row of all is the nearest of its part. The nearest of another class is either that too,
or its part's nearest of another class. So two rows from each part decide a query, and the k nearest
of all are among the k nearest of the parts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osnnd.core.joined import Gaps, Rows
from osnnd.core.search.distance import SMALLEST_SAFE, Distances, measure
from osnnd.core.search.neighbours import Exclusion, Index, NearestRows, Neighbours
from osnnd.core.search.plain import pick_neighbours
from osnnd.core.types import LARGEST, NONE, Floats, Ints, Metric


class Candidates(NamedTuple):
    """Measured pairs of a query and a row of the whole gallery."""

    query: Ints
    row: Ints
    fraction: Floats
    exponent: Ints

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def distances(self) -> Distances:
        return Distances(self.fraction, self.exponent)


class MergedIndex:
    """An `Index` over the indexes of consecutive parts, which still have the removed rows."""

    def __init__(
        self,
        indexes: Sequence[Index],
        sizes: Sequence[int],
        gaps: Gaps,
        points: Rows,
        codes: Ints,
        metric: Metric,
    ) -> None:
        self._indexes, self._gaps = indexes, gaps
        self._points, self._codes, self._metric = points, codes, metric
        self._starts: list[int] = np.cumsum([0, *sizes]).tolist()
        self.block_rows = min(index.block_rows for index in indexes)

    def search(
        self, points: Floats, excluded: Exclusion | None = None, nearest: int = 0
    ) -> Neighbours:
        if excluded:
            groups = excluded.groups
            if groups is not None and self._gaps:
                groups = np.insert(groups, self._gaps.rows_of(self._gaps.places), NONE)
            excluded = excluded._replace(row=self._gaps.places_of(excluded.row), groups=groups)
        places, lengths = [], []
        for index, start, end in zip(self._indexes, self._starts, self._starts[1:], strict=False):
            part = index.search(points, excluded and _within(excluded, start, end), nearest)
            rows = np.column_stack([part.row, part.other_row])
            lengths += [part.distance, part.other_distance]
            if isinstance(part, NearestRows):
                rows = np.column_stack([rows, part.near_rows])
                lengths.append(part.near_distances)
            places.append(np.where(rows == NONE, NONE, rows + start))
        every_place = np.column_stack(places)
        is_found = every_place != NONE
        query, row = np.nonzero(is_found)[0], self._gaps.rows_of(every_place[is_found])
        distances = self._ordered(np.column_stack(lengths)[is_found], points, query, row)
        found = Neighbours.unmatched(len(points), nearest)
        pick_neighbours(distances, query, row, self._codes, found)
        return found

    def _ordered(self, lengths: Floats, points: Floats, query: Ints, row: Ints) -> Distances:
        """The extreme ones are measured again, as a float64 cannot put them in order."""
        distances = Distances(*np.frexp(lengths))
        if len(at := np.flatnonzero((lengths < SMALLEST_SAFE) | (lengths == LARGEST))):
            exact = measure(points[query[at]], self._points[row[at]], self._metric)
            distances.fraction[at], distances.exponent[at] = exact
        return distances


def _within(excluded: Exclusion, start: int, end: int) -> Exclusion:
    row = np.where((start <= excluded.row) & (excluded.row < end), excluded.row - start, NONE)
    groups = None if excluded.groups is None else excluded.groups[start:end]
    return excluded._replace(row=row, groups=groups)
