"""Search some of a gallery's rows, and merge what several such shards find.

Shards speak of places, which count the removed rows too, so an edit renumbers nothing.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from osnnd.core.joined import Gaps
from osnnd.core.search.distance import measure_pairs
from osnnd.core.search.merge import Candidates
from osnnd.core.search.neighbours import Exclusion, NearestRows, Neighbours
from osnnd.core.search.plain import pick_neighbours
from osnnd.core.types import NONE, Floats, Ints
from osnnd.model.indexing import Space, gallery_of
from osnnd.model.row_table import RowTable

_IN_NO_GROUP = NONE - 1  # a query that skips no group has `NONE`, which must not match
_MOST_UNMERGED = 16


class Search(NamedTuple):
    """Scaled queries. Of the stored rows' groups, it has only those that a query skips."""

    queries: Floats
    nearest: int = 0
    excluded: Exclusion | None = None  # by place; its `groups` are those of `grouped`
    grouped: Ints | None = None

    @classmethod
    def of(cls, queries: Floats, nearest: int, excluded: Exclusion | None, gaps: Gaps) -> Self:
        if excluded is None:
            return cls(queries, nearest)
        places = gaps.places_of(excluded.row)
        if excluded.group is None or excluded.groups is None:
            return cls(queries, nearest, Exclusion(places, excluded.code))
        rows = np.flatnonzero(np.isin(excluded.groups, excluded.group, kind="table"))
        sparse = excluded._replace(row=places, groups=excluded.groups[rows])
        return cls(queries, nearest, sparse, gaps.places_of(rows))


class Shard:
    """The segments of `table` are runs of a gallery's rows, which begin at the places `firsts`."""

    def __init__(self, table: RowTable, firsts: Sequence[int], space: Space) -> None:
        self.gallery, self.space = gallery_of(table, space), space
        self._gaps, self._starts, self._firsts = (
            table.gaps,
            np.array(table.starts),
            np.array(firsts),
        )

    def search(self, search: Search, threads: int = 1) -> Candidates:
        gallery = self.gallery
        found = gallery.search(
            search.queries, self._exclusion(search), None, threads, search.nearest
        )
        rows = _deciding(found)
        query, row = np.nonzero(rows != NONE)[0], rows[rows != NONE]
        # Measured again, as a float64 cannot put the extreme distances in order.
        points = gallery.normalising.apply(search.queries)
        distances = measure_pairs(points, query, gallery.points, row, gallery.metric)
        return Candidates(query, self._places_of(row), *distances)

    def _exclusion(self, search: Search) -> Exclusion | None:
        if (excluded := search.excluded) is None:
            return None
        groups = None
        if search.grouped is not None and excluded.groups is not None:
            rows, groups = (
                self._rows_at(search.grouped),
                np.full(len(self.gallery.codes), _IN_NO_GROUP),
            )
            groups[rows[rows != NONE]] = excluded.groups[rows != NONE]
        return excluded._replace(row=self._rows_at(excluded.row), groups=groups)

    def _rows_at(self, places: Ints) -> Ints:
        """`NONE` for a place that is in another shard."""
        run = np.maximum(np.searchsorted(self._firsts, places, "right") - 1, 0)
        own = self._starts[run] + places - self._firsts[run]
        is_here = (self._starts[run] <= own) & (own < self._starts[run + 1])
        return np.where(is_here, self._gaps.rows_of(own), NONE)

    def _places_of(self, rows: Ints) -> Ints:
        own = self._gaps.places_of(rows)
        run = np.searchsorted(self._starts, own, "right") - 1
        return np.asarray(self._firsts[run] + own - self._starts[run])


def merge(parts: Iterable[Candidates], search: Search, table: RowTable) -> Neighbours:
    """The whole gallery's answer. However many the parts, only a few are held at a time."""
    held: list[Candidates] = []
    for part in parts:
        held.append(part._replace(row=table.gaps.rows_of(part.row)))
        if len(held) > _MOST_UNMERGED:
            pairs = Candidates.joined(held)
            deciding = _deciding(_picked(pairs, search, table.codes))
            kept = (deciding[pairs.query] == pairs.row[:, None]).any(axis=1)
            held = [Candidates(*(column[kept] for column in pairs))]
    if not held:
        return Neighbours.unmatched(len(search.queries), search.nearest)
    return _picked(Candidates.joined(held), search, table.codes)


def _picked(pairs: Candidates, search: Search, codes: Ints) -> Neighbours:
    found = Neighbours.unmatched(len(search.queries), search.nearest)
    pick_neighbours(pairs.distances, pairs.query, pairs.row, codes, found)
    return found


def _deciding(found: Neighbours) -> Ints:
    """For each query, the rows that could still matter once other rows are searched too."""
    near = [found.near_rows] if isinstance(found, NearestRows) else []
    return np.column_stack([found.row, found.other_row, *near])
