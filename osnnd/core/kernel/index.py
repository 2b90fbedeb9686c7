"""The compiled search as an `Index`."""

from typing import Any

import numpy as np

from osnnd.core import jit
from osnnd.core.kernel.exact import summing_order
from osnnd.core.kernel.plan import choose_plan
from osnnd.core.kernel.scan import STATE, Queries, Stored, scan, scratch_for
from osnnd.core.kernel.sketch import Plan, Sketch
from osnnd.core.kernel.tiles import MANHATTAN
from osnnd.core.neighbours import Hidden, Neighbours
from osnnd.core.plain import search_plainly
from osnnd.core.screens import centre_and_spread
from osnnd.core.types import NONE, Floats, Ints, Metric

_BLOCK_CELLS = 1 << 19
_USUAL_SPREADS = 2.0**-200, 2.0**200


class KernelIndex:
    def __init__(
        self, points: Floats, codes: Ints, metric: Metric, plan: Plan | None = None
    ) -> None:
        """Raises `OverflowError` for points whose scale is extreme. Only tests give a `plan`."""
        self._points, self._codes, self._metric = points, codes, metric
        self.block_rows = max(16, min(4_096, _BLOCK_CELLS // points.shape[1]))
        centre, spread = centre_and_spread(points)
        if spread and not _USUAL_SPREADS[0] < spread < _USUAL_SPREADS[1]:
            raise OverflowError("The points' spread is beyond what the compiled search takes.")
        if metric == "manhattan":
            plan = Plan(MANHATTAN)
        self.plan = plan or choose_plan(points, centre, self._trial)
        self._sketch = sketch = Sketch(points, codes, centre, self.plan)
        singles, doubles = (
            _read_only(points if points.dtype == kind else np.empty((0, 0), kind))
            for kind in (np.float32, np.float64)
        )
        layout = sketch.cells, sketch.norms, sketch.rows, sketch.codes, sketch.tile_codes
        self._stored = Stored(singles, doubles, summing_order(points.shape[1]), *layout)

    def search(self, points: Floats, hidden: Hidden | None = None) -> Neighbours:
        states = self._scan(points, hidden)
        near, far = states["distance"].copy(), states["other_distance"].copy()
        extreme = np.flatnonzero(states["extreme"])
        near[extreme] = far[extreme] = 0
        code, row, other_row = (
            states[name].astype(np.intp) for name in ("code", "row", "other_row")
        )
        ratio = np.divide(near, far, out=np.ones(len(near)), where=far > 0)
        found = Neighbours(code, row, near, other_row, far, ratio)
        if len(extreme):
            unseen = hidden and hidden.take(extreme)
            found.put(
                extreme,
                search_plainly(self._points, self._codes, self._metric, points[extreme], unseen),
            )
        return found

    def _scan(self, points: Floats, hidden: Hidden | None) -> Any:
        states, sketch = np.empty(len(points), STATE), self._sketch
        unseen = np.array(hidden, np.int64) if hidden else np.full((2, len(points)), NONE, np.int64)
        exact = _read_only(points.astype(np.float64, copy=False))
        queries = Queries(exact, *sketch.coordinates(points), unseen[0], unseen[1])
        scan(self._stored, sketch.bounds, queries, scratch_for(sketch.words, len(points)), states)
        return states

    def _trial(self, plan: Plan, sample: Ints, probes: Ints) -> float:
        small = KernelIndex(self._points[sample], self._codes[sample], self._metric, plan)
        return float(small._scan(self._points[probes], None)["measured"].mean())


def is_ready() -> bool:
    """Whether a search could start without waiting for the compiler."""
    return jit.is_compiled_or_cached(scan)


def warm_up() -> None:
    """Compile or load all the code. One version of it serves every gallery."""
    KernelIndex(np.eye(2), np.arange(2), "euclidean").search(np.eye(2))


def _read_only(array: Floats) -> Floats:
    """To numba, writable and read-only arrays are two types, each with a compile of its own."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
