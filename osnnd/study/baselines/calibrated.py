"""Support vector machines whose scores become probabilities through Weibull tails."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from osnnd.core.measures import openness
from osnnd.core.types import Floats
from osnnd.study.baselines.base import DELTAS, Baseline, Choices, Scorer
from osnnd.study.baselines.machines import GAMMAS, NUS, Machine, one_class, one_vs_all
from osnnd.study.baselines.svms import RbfBaseline
from osnnd.study.baselines.training_set import Queries, TrainingSet, memoised
from osnnd.study.baselines.weibull import FEWEST_VALUES, Tail, beyond, within

_GATE_NU = 0.5
_GATE = 0.001


def delta_from_openness(known_classes: int, testing_classes: int) -> float:
    """The threshold of Jain et al. (2014): half of the openness, by Scheirer's formula."""
    return openness(known_classes, testing_classes, "scheirer") / 2


@dataclass(eq=False, repr=False, kw_only=True)
class Thresholded(Baseline):
    """A baseline that accepts its top class if that has a probability of at least `delta`."""

    delta: Choices = DELTAS

    def _thresholds(self, sample: TrainingSet) -> Choices:
        return self.delta


@dataclass(eq=False, repr=False, kw_only=True)
class _WithPriors(Thresholded):
    """A baseline whose probabilities can be weighted by class priors."""

    priors: Mapping[Any, float] | None = None

    _fewest_rows = FEWEST_VALUES

    def _weighted(self, sample: TrainingSet, code: int, machine: Machine) -> Scorer:
        if self.priors is None:
            return _inclusion(sample, machine)
        priors = np.array([self.priors.get(name, np.nan) for name in sample.classes.tolist()])
        if not (priors > 0).all():
            name = sample.classes.tolist()[np.argmin(priors > 0)]
            raise ValueError(f"Class {name!r} has no prior above 0. Give one for every class.")
        return _Weighted(_inclusion(sample, machine), priors[code] / priors.mean())


@dataclass(eq=False, repr=False, kw_only=True)
class PISVM(_WithPriors, RbfBaseline):
    """P_I-SVM (Jain et al., 2014): the probability of inclusion, from one-vs-all machines.

    `priors` maps each class to its frequency, in any unit.
    """

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        machine = one_vs_all(sample, code, setting["gamma"], setting["C"])
        return self._weighted(sample, code, machine)


@dataclass(eq=False, repr=False, kw_only=True)
class PIOSVM(_WithPriors):
    """P_I-OSVM (Jain et al., 2014): `PISVM` from one-class machines."""

    nu: Choices = NUS
    gamma: Choices = GAMMAS

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        return {"gamma": self.gamma, "nu": self.nu}

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        machine = one_class(sample, code, setting["gamma"], setting["nu"])
        return self._weighted(sample, code, machine)


@dataclass(eq=False, repr=False, kw_only=True)
class WSVM(Thresholded, RbfBaseline):
    """W-SVM (Scheirer et al., 2014): in the class and not in the rest, behind a one-class gate."""

    _fewest_rows = FEWEST_VALUES

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        machine = one_vs_all(sample, code, setting["gamma"], setting["C"])
        gate = one_class(sample, code, setting["gamma"], _GATE_NU)
        return _Gated(
            _inclusion(sample, gate), _inclusion(sample, machine), _exclusion(sample, machine)
        )


@dataclass(eq=False, repr=False, kw_only=True)
class MAS(Thresholded, RbfBaseline):
    """Multi-attribute spaces (Scheirer et al., 2012): the probability of not being of the rest."""

    _fewest_rows = FEWEST_VALUES

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        return _exclusion(sample, one_vs_all(sample, code, setting["gamma"], setting["C"]))


@memoised
def _inclusion(sample: TrainingSet, machine: Machine) -> Scorer:
    size = int(1.5 * machine.own_support)
    if not FEWEST_VALUES < size < len(machine.own_scores):
        size = max(FEWEST_VALUES, machine.own_support)
    return _Inclusion(machine.decide, Tail.of_lowest(machine.own_scores[:size]))


@memoised
def _exclusion(sample: TrainingSet, machine: Machine) -> Scorer:
    size = int(1.5 * machine.rest_support / (len(sample.classes) - 1))
    if size <= FEWEST_VALUES:
        size = max(FEWEST_VALUES, machine.rest_support)
    return _Exclusion(machine.decide, Tail.of_highest(machine.rest_scores[-size:]))


@dataclass(frozen=True)
class _Inclusion:
    """The probability that a score is one of the class's own."""

    score: Scorer
    own: Tail

    def __call__(self, queries: Queries) -> Floats:
        return within(self.own.log_hazard(self.score(queries)))


@dataclass(frozen=True)
class _Exclusion:
    """The probability that a score is not one of the other classes'."""

    score: Scorer
    rest: Tail

    def __call__(self, queries: Queries) -> Floats:
        return beyond(self.rest.log_hazard(self.score(queries)))


@dataclass(frozen=True)
class _Weighted:
    """A score multiplied by its class's relative prior."""

    score: Scorer
    weight: float

    def __call__(self, queries: Queries) -> Floats:
        return self.weight * self.score(queries)


@dataclass(frozen=True)
class _Gated:
    """The product of inclusion and exclusion, or zero where the one-class gate rejects."""

    gate: Scorer
    inclusion: Scorer
    exclusion: Scorer

    def __call__(self, queries: Queries) -> Floats:
        return (self.gate(queries) > _GATE) * self.inclusion(queries) * self.exclusion(queries)
