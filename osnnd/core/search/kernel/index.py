"""The compiled search as an `Index`."""

import copy
from functools import partial
from typing import Self

import numpy as np

from osnnd.core import jit
from osnnd.core.joined import Rows
from osnnd.core.search.kernel.exact import summing_order
from osnnd.core.search.kernel.plan import choose_plan
from osnnd.core.search.kernel.reading import as_stored
from osnnd.core.search.kernel.scan import scan
from osnnd.core.search.kernel.sketch import Plan, Sketch
from osnnd.core.search.kernel.tiles import MANHATTAN, TILE
from osnnd.core.search.neighbours import Exclusion, NearestRows, Neighbours
from osnnd.core.search.plain import search_plainly
from osnnd.core.search.prefilters import centre_and_spread
from osnnd.core.types import NONE, Floats, Ints, Metric

_BLOCK_CELLS = 1 << 18
_SMALLEST, _LARGEST = 2.0**-200, 2.0**200
_NOTHING_EXCLUDED = np.empty((0, 0), np.int64), np.empty(0, np.int64)


class KernelIndex:
    """An `Index` that scans a sketch of the points with compiled code."""

    def __init__(
        self,
        points: Rows,
        codes: Ints,
        metric: Metric,
        plan: Plan | None = None,
        may_project: bool = True,
    ) -> None:
        """Raises `OverflowError` for points whose scale is extreme."""
        self._points, self._metric = points, metric
        self.block_rows = max(16, min(4_096, _BLOCK_CELLS // points.shape[1]))
        centre, spread = centre_and_spread(points)
        if 0 < spread < _SMALLEST or max(spread, np.abs(centre).max()) > _LARGEST:
            raise OverflowError("The points' scale is beyond what the compiled search takes.")
        if metric == "manhattan":
            plan = Plan(MANHATTAN)
        self.plan = plan or choose_plan(points, centre, partial(self._trial, codes), may_project)
        self._arrays = tuple(as_stored(points))
        self._sketch = sketch = Sketch(self._arrays, codes, centre, spread, self.plan)
        parts = summing_order(points.shape[1])
        self._unlabelled = parts, centre, sketch.cells, sketch.rows, sketch.starts, sketch.radii
        self._bounds = tuple(sketch.bounds)
        self._label(codes)

    def relabelled(self, codes: Ints) -> Self:
        """An index of the same points under other classes. The two share the sketch."""
        if np.array_equal(codes, self._codes):
            return self
        other = copy.copy(self)
        other._label(codes)
        return other

    def search(
        self, points: Floats, excluded: Exclusion | None = None, nearest: int = 0
    ) -> Neighbours:
        found, extreme, _, _ = self._scan(points, excluded, nearest)
        if extreme:
            at = np.flatnonzero((found.code == NONE) & np.isfinite(points).all(axis=1))
            gallery = self._points, self._codes, self._metric
            found.put(
                at, search_plainly(*gallery, points[at], excluded and excluded.take(at), nearest)
            )
        return found

    def rows_measured(self, points: Floats) -> float:
        """How many rows the sketch leaves to be measured, on average."""
        return self._scan(points, None, 0)[2] / len(points)

    def rows_scanned(self, points: Floats) -> float:
        """How many rows and centres of the sketch are scored, on average."""
        return self._scan(points, None, 0)[3] / len(points)

    def _label(self, codes: Ints) -> None:
        self._codes = codes
        self._stored = *self._unlabelled, *self._sketch.labelled(codes)

    def _scan(
        self, points: Floats, excluded: Exclusion | None, nearest: int
    ) -> tuple[Neighbours, int, int, int]:
        rows, lengths = np.empty((3, len(points)), np.int64), np.empty((3, len(points)))
        exact = points.astype(np.float64, order="C", copy=not points.flags.writeable)
        projected = self._sketch.projected(exact)
        left_out, groups = _as_arrays(excluded) if excluded else _NOTHING_EXCLUDED
        near = np.empty((len(points), nearest), np.int64), np.empty((len(points), nearest))
        gallery = self._arrays, self._stored, self._bounds
        counts = scan(*gallery, exact, projected, left_out, groups, rows, lengths, *near)
        columns = rows[0], rows[1], lengths[0], rows[2], lengths[1], lengths[2]
        return NearestRows(*columns, *near) if nearest else Neighbours(*columns), *counts

    def _trial(self, codes: Ints, plan: Plan, sample: Ints, probes: Ints) -> float:
        small = KernelIndex(self._points[sample], codes[sample], self._metric, plan)
        return small.rows_measured(self._points[probes])


def is_ready() -> bool:
    """Whether a search could start without waiting for the compiler."""
    return jit.is_compiled_or_cached(scan)


def can_be_cached() -> bool:
    return jit.has_cache(scan)


def warm_up() -> None:
    """Compile or load all the code. One version of it serves every gallery."""
    rows = np.eye(2 * TILE)  # enough to be clustered
    KernelIndex(rows, np.arange(len(rows)), "euclidean").search(rows)


def _as_arrays(excluded: Exclusion) -> tuple[Ints, Ints]:
    if excluded.groups is None:
        return np.array(excluded[:2], np.int64), _NOTHING_EXCLUDED[1]
    return np.array(excluded[:3], np.int64), np.require(excluded.groups, np.int64, ["C", "W"])
