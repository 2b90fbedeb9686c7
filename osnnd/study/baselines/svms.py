"""Support vector machines that accept wherever a class's score is above zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osnnd.core.types import Floats
from osnnd.study.baselines.base import Baseline, Choices, PerClassBaseline, Scorer
from osnnd.study.baselines.machines import COSTS, GAMMAS, one_class, one_vs_all
from osnnd.study.baselines.training_set import Queries, TrainingSet


@dataclass(eq=False, repr=False, kw_only=True)
class RbfBaseline(Baseline):
    """A baseline that searches an RBF kernel's `gamma` and the cost `C` of a training error."""

    C: Choices = COSTS
    gamma: Choices = GAMMAS

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        return {"gamma": self.gamma, "C": self.C}


@dataclass(eq=False, repr=False, kw_only=True)
class OneVsAllSVM(RbfBaseline, PerClassBaseline):
    """An RBF machine for each class against the rest. With `per_class`, each is tuned alone."""

    per_class: bool = True

    def _choose(self, sample: TrainingSet) -> tuple[Any, float]:
        return (PerClassBaseline if self.per_class else Baseline)._choose(self, sample)

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        return one_vs_all(sample, code, setting["gamma"], setting["C"]).decide


@dataclass(eq=False, repr=False, kw_only=True)
class OneClassSVMs(PerClassBaseline):
    """A one-class RBF machine for each class (Pritsos and Stamatatos, 2013)."""

    nu: Choices = 0.5  # the published figures were made with this one value
    gamma: Choices = GAMMAS

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        return {"gamma": self.gamma, "nu": self.nu}

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        return one_class(sample, code, setting["gamma"], setting["nu"]).decide


class DBC(RbfBaseline, PerClassBaseline):
    """Decision Boundary Carving (Costa et al., 2014): each boundary moves to its least error."""

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        machine = one_vs_all(sample, code, setting["gamma"], setting["C"])
        return _Shifted(machine.decide, carve(machine.own_scores, machine.rest_scores))


def carve(own: Floats, rest: Floats) -> float:
    """The cut between sorted scores with the least mean error rate; of those, the nearest to 0."""
    scores = np.unique(np.concatenate([own, rest]))
    if len(scores) < 2:
        return 0.0
    cuts = (scores[:-1] + scores[1:]) / 2
    missed = np.searchsorted(own, cuts, side="right")
    let_in = len(rest) - np.searchsorted(rest, cuts, side="right")
    errors = missed * len(rest) + let_in * len(own)
    best = cuts[errors == errors.min()]
    return float(best[np.abs(best).argmin()])


@dataclass(frozen=True)
class _Shifted:
    """A machine's score, measured from its moved boundary."""

    score: Scorer
    cut: float

    def __call__(self, queries: Queries) -> Floats:
        return self.score(queries) - self.cut
