"""Exact search with no compiled code. A prefilter rules out most rows; the rest are measured."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from osnnd.core.joined import Rows
from osnnd.core.search.distance import measure_pairs
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.search.plain import first_of_each, pick_neighbours
from osnnd.core.search.prefilters import DotPrefilter, ManhattanPrefilter, Prefilter
from osnnd.core.types import LARGEST, NONE, Floats, Ints, Mask, Metric

_MOST_PADDING = 1.2
_BLOCK_CELLS = 1 << 22  # numbers held at once
_MOST_PAIRS = 1 << 18  # of a query and a row, held at once
_CACHED_CELLS = 1 << 17  # that stay in the second-level cache
_SMALL_PRODUCT = 1_000_000  # multiplications; up to here OpenBLAS does without its copies


class BlasIndex:
    """An `Index` that scores every point by matrix products.

    The rows of a class are cut into runs, and only each run's best score is kept. The few runs that
    could hold a neighbour are then scored again, row by row.
    """

    def __init__(self, points: Rows, codes: Ints, metric: Metric) -> None:
        self._points = points
        self._codes = codes
        self._metric = metric
        self.block_rows = max(1, min(4_096, _BLOCK_CELLS // points.shape[1]))
        # A longer run costs less to rule out, and more to score again.
        runs = _runs(codes, longest=math.isqrt(3 * len(codes) // points.shape[1]))
        rows = np.where(runs == NONE, runs[:, :1], runs)
        prefilter = ManhattanPrefilter if metric == "manhattan" else DotPrefilter
        self._prefilter: Prefilter = prefilter(points, rows.ravel())
        slack = self._prefilter.row_slack().reshape(rows.shape)
        self._runs = _Runs(rows, codes[rows[:, 0]], slack.max(axis=1))
        self._padding = np.flatnonzero(runs == NONE)

    @cached_property
    def _single_rows(self) -> "_Runs":
        """Runs of one row, since the k nearest rows need every row's score."""
        rows = self._runs.rows.ravel()
        return _Runs(rows[:, None], self._codes[rows], self._prefilter.row_slack())

    def search(
        self, points: Floats, excluded: Exclusion | None = None, nearest: int = 0
    ) -> Neighbours:
        runs = self._single_rows if nearest else self._runs
        usable = np.flatnonzero(np.isfinite(points).all(axis=1))
        most = _BLOCK_CELLS // len(runs.codes)
        if 0 < len(usable) == len(points) <= most:
            return self._search_finite(runs, points, excluded, nearest)
        found = Neighbours.unmatched(len(points), nearest)
        for part in _slices(len(usable), most):
            at = usable[part]
            found.put(
                at, self._search_finite(runs, points[at], excluded and excluded.take(at), nearest)
            )
        return found

    def _search_finite(
        self, runs: "_Runs", points: Floats, excluded: Exclusion | None, nearest: int
    ) -> Neighbours:
        (count, length), dim = runs.rows.shape, points.shape[1]
        terms, slack = self._prefilter.terms(points)
        found = Neighbours.unmatched(len(points), nearest)
        opened = [
            self._open_runs(runs, terms, slack, part, excluded, nearest)
            for part in _slices(len(points), _queries_at_once(count, dim))
        ]
        for query, run, limit in _in_parts(opened, _MOST_PAIRS // length):
            passes = np.empty((len(run), length), bool)
            for part in _slices(len(run), _CACHED_CELLS // (length * dim)):
                scores = self._prefilter.score_runs(terms[query[part]], run[part], length)
                passes[part] = scores <= limit[part, None]
            if excluded is not None:
                passes &= ~_is_excluded(runs.rows[run], excluded.take(query))
            pair, place = np.divmod(np.flatnonzero(passes), length)
            asker, row = query[pair], runs.rows[run[pair], place]
            distances = measure_pairs(points, asker, self._points, row, self._metric)
            pick_neighbours(distances, asker, row, self._codes, found)
        return found

    def _open_runs(
        self,
        runs: "_Runs",
        terms: Floats,
        slack: Floats,
        part: slice,
        excluded: Exclusion | None,
        nearest: int,
    ) -> "_Open":
        """For these queries, the runs that could hold a neighbour."""
        scores = self._run_scores(runs, terms[part], excluded and excluded.take(part))
        code, own, other = _limits(runs, scores, slack[part])
        if nearest:
            scores[:, self._padding] = np.inf  # or a row would count twice
            own, other = np.maximum(
                [own, other], _nearest_limit(runs, scores, slack[part], nearest)
            )
        # Rounding keeps the order, so this passes every score that the limit would.
        rounded = np.minimum(other, np.finfo(scores.dtype).max).astype(scores.dtype)
        query, run = np.divmod(np.flatnonzero(scores <= rounded[:, None]), len(runs.codes))
        limit = np.where(runs.codes[run] == code[query], own[query], other[query])
        is_open = scores[query, run] <= limit
        return query[is_open] + part.start, run[is_open], limit[is_open]

    def _run_scores(self, runs: "_Runs", terms: Floats, excluded: Exclusion | None) -> Floats:
        length, columns = runs.rows.shape[1], np.ascontiguousarray(terms.T)

        def of_nth_rows(n: int) -> Floats:
            scores = self._prefilter.score(slice(n, None, length), columns)
            if excluded is not None:
                scores.T[_is_excluded(runs.rows[:, n], excluded)] = np.inf
            return scores

        least = of_nth_rows(0)
        for n in range(1, length):
            np.minimum(least, of_nth_rows(n), out=least)
        least = np.ascontiguousarray(least.T)
        if excluded is not None:
            least[excluded.code[:, None] == runs.codes] = np.inf
        return least


class _Runs(NamedTuple):
    """Each run is a row of `rows`. A short one repeats its first row."""

    rows: Ints
    codes: Ints
    slack: Floats


_Open: TypeAlias = tuple[Ints, Ints, Floats]
"""Pairs of a query and a run, in the order of the queries, and the highest score of any use."""


def _runs(codes: Ints, longest: int) -> Ints:
    """The rows of each run, padded with `NONE`."""
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes == NONE) :]
    starts = first_of_each(codes[order])
    sizes, length = np.diff(starts, append=len(order)), max(1, longest)
    while (padded := sizes + -sizes % length).sum() > _MOST_PADDING * len(order):
        length //= 2
    cells = np.full(padded.sum(), NONE)
    cells[np.arange(len(order)) + np.repeat(np.cumsum(padded) - padded - starts, sizes)] = order
    return cells.reshape(-1, length)


def _limits(runs: _Runs, scores: Floats, slack: Floats) -> tuple[Ints, Floats, Floats]:
    """Each query's likely class, and the most that a neighbour in it or outside it can score.

    Such a neighbour is the best of its class, and no worse than the best of a second class.
    """
    queries, best = np.arange(len(scores)), scores.argmin(axis=1)
    code, others = runs.codes[best], scores.copy()
    others[runs.codes == code[:, None]] = np.inf
    second = others.argmin(axis=1)
    own = scores[queries, best] + runs.slack[best] + slack
    other = np.maximum(own, others[queries, second] + runs.slack[second] + slack)
    return code, np.minimum(own, LARGEST), np.minimum(other, LARGEST)  # what is excluded stays out


def _nearest_limit(runs: _Runs, scores: Floats, slack: Floats, count: int) -> Floats:
    """For each query, the score above which so many rows are surely nearer."""
    last = min(count, scores.shape[1]) - 1
    bound = np.partition(scores + runs.slack, last, axis=1)[:, last]
    return np.asarray(np.minimum(bound + slack, LARGEST))


def _is_excluded(rows: Ints, excluded: Exclusion) -> Mask:
    """By itself or by its group. `rows` has a row for each query, or one for all."""
    is_excluded: Mask = rows == excluded.row[:, None]
    if excluded.group is not None and excluded.groups is not None:
        is_excluded |= excluded.groups[rows] == excluded.group[:, None]
    return is_excluded


def _queries_at_once(runs: int, dim: int) -> int:
    """Wide rows need many, or reading the rows takes longer than the products."""
    small = _SMALL_PRODUCT // (runs * (dim + 1)) // 64 * 64
    return small or 2 * max(dim, 64)


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + max(1, size)) for start in range(0, count, max(1, size)))


def _in_parts(opened: list[_Open], size: int) -> Iterator[_Open]:
    """Cut again, between queries, since ties and extreme scales can leave most runs open."""
    query, run, limit = map(np.concatenate, zip(*opened, strict=True))
    starts = np.unique(np.searchsorted(query, query[::size])).tolist()
    for part in map(slice, starts, [*starts[1:], None]):
        yield query[part], run[part], limit[part]
