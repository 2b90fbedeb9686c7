"""Exact search with no compiled code. A prefilter rules out most rows; the rest are measured."""

import numpy as np

from osnnd.core.joined import Rows
from osnnd.core.search.distance import measure_pairs
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.search.plain import first_of_each, pick_neighbours
from osnnd.core.search.prefilters import DotPrefilter, ManhattanPrefilter, Prefilter
from osnnd.core.types import NONE, Floats, Ints, Metric

_RUN = 128  # rows of one class that are ruled out together
_BLOCK_CELLS = 1 << 23  # scores held at once
_MOST_PAIRS = 1 << 20  # (query, row) candidates held at once


class BlasIndex:
    """An `Index` that scores every point with one matrix product."""

    def __init__(self, points: Rows, codes: Ints, metric: Metric) -> None:
        self._points = points
        self._codes = codes
        self._metric = metric
        self.block_rows = max(1, min(1024, _BLOCK_CELLS // max(points.shape)))

        # The prefilter sees the rows sorted by class, and each class cut into runs.
        self._row_at = np.argsort(codes, kind="stable")[np.count_nonzero(codes == NONE) :]
        self._column_of = np.zeros(len(codes), np.intp)
        self._column_of[self._row_at] = columns = np.arange(len(self._row_at))
        sorted_codes = codes[self._row_at]
        place_in_class = columns - np.searchsorted(sorted_codes, sorted_codes)
        self._run_starts = np.flatnonzero(place_in_class % _RUN == 0)
        self._run_sizes = np.diff(self._run_starts, append=len(columns))
        self._run_codes = sorted_codes[self._run_starts]
        self._class_starts = first_of_each(self._run_codes)
        self._run_classes = np.unique(self._run_codes, return_inverse=True)[1]  # with no gap

        prefilter = ManhattanPrefilter if metric == "manhattan" else DotPrefilter
        self._prefilter: Prefilter = prefilter(points, self._row_at)
        self._run_slack = np.maximum.reduceat(self._prefilter.row_slack(), self._run_starts)

    def search(
        self, points: Floats, excluded: Exclusion | None = None, nearest: int = 0
    ) -> Neighbours:
        if (finite := np.isfinite(points)).all():
            return self._search_finite(points, excluded, nearest)
        found = Neighbours.unmatched(len(points), nearest)
        if len(usable := np.flatnonzero(finite.all(axis=1))):
            found.put(
                usable,
                self._search_finite(points[usable], excluded and excluded.take(usable), nearest),
            )
        return found

    def _search_finite(
        self, points: Floats, excluded: Exclusion | None, nearest: int
    ) -> Neighbours:
        scores, query_slack = self._prefilter.score(points)
        if excluded is not None:
            excluding = np.flatnonzero(excluded.row != NONE)
            scores[excluding, self._column_of[excluded.row[excluding]]] = np.inf
            if excluded.group is not None and excluded.groups is not None:
                scores[excluded.group[:, None] == excluded.groups[self._row_at]] = np.inf
        run_scores = np.minimum.reduceat(scores, self._run_starts, axis=1)
        if excluded is not None:
            run_scores[excluded.code[:, None] == self._run_codes] = np.inf
        limits = self._limits(run_scores, query_slack)
        if nearest:
            if excluded is not None:
                scores[excluded.code[:, None] == self._codes[self._row_at]] = np.inf
            limits = np.maximum(limits, self._nearest_limit(scores, query_slack, nearest)[:, None])
        open_runs = run_scores <= limits

        found = Neighbours.unmatched(len(points), nearest)
        # Ties and extreme scales can leave most rows in; then fewer queries are taken at a time.
        for part in _parts(np.dot(open_runs, self._run_sizes)):
            in_part, open_run = np.nonzero(open_runs[part])
            query, run, column = self._spread(part[in_part], open_run)
            kept = scores[query, column] <= limits[query, run]
            query, row = query[kept], self._row_at[column[kept]]
            distances = measure_pairs(points, query, self._points, row, self._metric)
            pick_neighbours(distances, query, row, self._codes, found)
        return found

    def _limits(self, run_scores: Floats, query_slack: Floats) -> Floats:
        """For each query and run, the score above which a row cannot be a deciding neighbour.

        Such a neighbour is the best of its class, and no worse than the best of the second class.
        """
        bound = np.minimum.reduceat(run_scores + self._run_slack, self._class_starts, axis=1)
        bound += query_slack[:, None]
        second = min(1, bound.shape[1] - 1)
        second_class = np.partition(bound, second, axis=1)[:, second, None]
        finite = np.minimum(second_class, np.finfo(np.float64).max)  # excluded rows score infinity
        return np.asarray(np.minimum(bound, finite)[:, self._run_classes])

    def _nearest_limit(self, scores: Floats, query_slack: Floats, count: int) -> Floats:
        """For each query, the score above which so many rows are surely nearer."""
        last = min(count, scores.shape[1]) - 1
        bound = np.partition(scores + self._prefilter.row_slack(), last, axis=1)[:, last]
        return np.asarray(np.minimum(bound + query_slack, np.finfo(np.float64).max))

    def _spread(self, query: Ints, run: Ints) -> tuple[Ints, Ints, Ints]:
        """Repeat each (query, run) pair for every column of the run."""
        sizes = self._run_sizes[run]
        offsets = self._run_starts[run] - (np.cumsum(sizes) - sizes)
        columns = np.arange(sizes.sum()) + np.repeat(offsets, sizes)
        return np.repeat(query, sizes), np.repeat(run, sizes), columns


def _parts(pairs: Ints) -> list[Ints]:
    """Query numbers, split into parts that have about `_MOST_PAIRS` candidates each."""
    return np.split(np.arange(len(pairs)), first_of_each(np.cumsum(pairs) // _MOST_PAIRS)[1:])
