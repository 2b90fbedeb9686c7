"""Choose a sketch by trying each on a sample and counting the work, never by timing it."""

from collections.abc import Callable, Iterator

import numpy as np

from osnnd.core.joined import Rows
from osnnd.core.search.kernel.sketch import Plan
from osnnd.core.search.kernel.tiles import BYTES, FLOATS, HAS_BYTES
from osnnd.core.types import Floats, Ints

_SMALL_CELLS = 1 << 15  # any sketch of a gallery this small is fast
_SAMPLE_ROWS, _SAMPLE_CELLS, _PROBES = 4_096, 1 << 22, 64
_AXES_ROWS = 1_024
_MOST_FEATURES = 65_536  # a sum of bytes fits, and the bound on a projection's rounding holds
_COMPONENTS = {BYTES: (16, 32, 64, 128, 192), FLOATS: (8, 12, 16, 32, 64)}

# Rough costs in cycles. They only rank the plans; every plan gives the same answers.
_PRODUCTS_A_CYCLE = {BYTES: 56, FLOATS: 14}
_WIDENING = {BYTES: 16, FLOATS: 0}  # turning a row's sum into a score, as so many products
_PROJECTED_A_CYCLE = 5
_MEASURE_CYCLES, _MEASURE_CYCLES_A_FEATURE = 250, 3
_GROWTH = 0.35  # the rows measured grow about as this power of the gallery's size

Trial = Callable[[Plan, Ints, Ints], float]
"""Searches some rows for others under a plan, and returns how many it measured for each."""


def choose_plan(points: Rows, centre: Floats, trial: Trial, may_project: bool = True) -> Plan:
    count, dim = points.shape
    if count * dim <= _SMALL_CELLS or count < 4 * _PROBES:
        return Plan(FLOATS)
    size = min(count, _PROBES + min(_SAMPLE_ROWS, max(256, _SAMPLE_CELLS // dim)))
    probes, sample = np.split(
        np.random.default_rng(0).choice(count, size, replace=False), [_PROBES]
    )
    per_measure = (_MEASURE_CYCLES + _MEASURE_CYCLES_A_FEATURE * dim) * (count / size) ** _GROWTH

    def scan_cost(plan: Plan) -> float:
        width = dim if plan.axes is None else plan.axes.shape[1]
        projecting = 0 if plan.axes is None else dim * width / _PROJECTED_A_CYCLE
        products = width + -width % (16 if plan.mode == BYTES else 4) + _WIDENING[plan.mode]
        return float(count * products / _PRODUCTS_A_CYCLE[plan.mode] + projecting)

    best, least = Plan(FLOATS), np.inf
    for plan in sorted(_plans(points[sample[:_AXES_ROWS]] - centre, may_project), key=scan_cost):
        if scan_cost(plan) < least:
            cost = scan_cost(plan) + per_measure * trial(plan, sample, probes)
            if cost < least:
                best, least = plan, cost
    return best


def _plans(centred: Floats, may_project: bool) -> Iterator[Plan]:
    is_narrow = centred.shape[1] <= _MOST_FEATURES
    modes = [BYTES, FLOATS] if HAS_BYTES and is_narrow else [FLOATS]
    yield from map(Plan, modes)
    most = min(len(centred) // 2, centred.shape[1] * 3 // 5)
    if not is_narrow or most < 8 or not may_project:
        return
    random = np.random.default_rng(0)
    axes = _leading_axes(centred, min(most, max(_COMPONENTS[BYTES])), random)
    for mode in modes:
        for width in _COMPONENTS[mode]:
            if width <= most:
                # Turned at random, the components have about one range, which suits one step.
                turn, _ = np.linalg.qr(random.normal(size=(width, width)))
                yield Plan(mode, axes[:, :width] @ turn)


def _leading_axes(centred: Floats, count: int, random: np.random.Generator) -> Floats:
    """Principal axes by subspace iteration. They need only be roughly leading, but orthonormal."""
    sample = centred / (np.abs(centred).max() or 1)
    axes = random.normal(size=(sample.shape[1], count))
    for _ in range(3):
        axes, _ = np.linalg.qr(sample.T @ (sample @ axes))
    projected = sample @ axes
    _, order = np.linalg.eigh(projected.T @ projected)
    return np.asarray(np.linalg.qr(axes @ order[:, ::-1])[0])
