"""The 1-vs-Set machine (Scheirer et al., 2013): a class owns the slab between two planes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osnnd.core.types import Floats
from osnnd.study.baselines.base import Baseline, Choices, Scorer
from osnnd.study.baselines.machines import COSTS, one_vs_all
from osnnd.study.baselines.training_set import Queries, TrainingSet


@dataclass(eq=False, repr=False, kw_only=True)
class OneVsSet(Baseline):
    """A linear machine for each class, with a second plane behind it.

    A positive `near_pressure` or `far_pressure` widens every slab on that side.
    """

    C: Choices = COSTS
    near_pressure: Choices = 0.0
    far_pressure: Choices = 0.0

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        return {"C": self.C, "near_pressure": self.near_pressure, "far_pressure": self.far_pressure}

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        machine = one_vs_all(sample, code, None, setting["C"])
        own, rest = machine.own_scores, machine.rest_scores
        near, far = least_risky_slab(own, rest)
        if len(below := rest[rest < near]):
            near -= setting["near_pressure"] * (near - below[-1]) / 2
        far += setting["far_pressure"] * (own[-1] - own[0]) / 2
        return _Slab(machine.decide, near, far)


def least_risky_slab(own: Floats, rest: Floats) -> tuple[float, float]:
    """Move the planes along the sorted scores, one step at a time, for as long as risk falls."""
    stops = np.unique(np.concatenate([own, rest]))
    own_range = own[-1] - own[0]
    own_below, rest_below = (
        np.append(np.searchsorted(scores, stops), len(scores)) for scores in (own, rest)
    )

    def risk(planes: tuple[int, int]) -> float:
        near, far = planes
        if not (0 <= near < far < len(stops) and own_range):
            return np.inf
        hits = own_below[far + 1] - own_below[near]
        false_accepts = rest_below[far + 1] - rest_below[near]
        if not hits:
            return np.inf
        f_measure = 2 * hits / (hits + false_accepts + len(own))
        width = (stops[far] - stops[near]) / own_range
        return float(max(1, width) + max(1, 1 / width) + 2 / f_measure)

    start = rest[rest < min(0, own[-1])].max(initial=stops[0])
    near, far = np.searchsorted(stops, [start, own[-1]]).tolist()
    while True:
        moves = (near - 1, far), (near + 1, far), (near, far - 1), (near, far + 1)
        if risk(best := min(moves, key=risk)) >= risk((near, far)):
            return float(stops[near]), float(stops[far])
        near, far = best


@dataclass(frozen=True)
class _Slab:
    """The distance to the nearer plane, in widths of the slab; negative outside it."""

    score: Scorer
    near: float
    far: float

    def __call__(self, queries: Queries) -> Floats:
        scores = self.score(queries)
        if self.far <= self.near:
            return np.full_like(scores, -np.inf)
        depth: Floats = np.minimum(scores - self.near, self.far - scores)
        return depth / (self.far - self.near)
