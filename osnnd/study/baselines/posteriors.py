"""Ordinary probabilistic classifiers, made open-set by a threshold on the top probability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from osnnd.core.types import Floats
from osnnd.study.baselines.base import DELTAS, Choices, Scorer
from osnnd.study.baselines.calibrated import Thresholded
from osnnd.study.baselines.machines import COSTS, Machine, one_vs_all, solver
from osnnd.study.baselines.svms import RbfBaseline
from osnnd.study.baselines.training_set import Queries, TrainingSet, memoised

# Probabilities that sum to 1 are high even for strangers, so the grid goes on above a half.
_DELTAS = (*DELTAS[:-1], *(1 - delta for delta in reversed(DELTAS[:-2])))
_MOST_STEPS = 50
_PROBABILITY_CLIP = 1e-7


@dataclass(eq=False, repr=False, kw_only=True)
class PlattSVM(Thresholded, RbfBaseline):
    """One-vs-all RBF machines, each with Platt's sigmoid fitted to its training scores."""

    delta: Choices = _DELTAS

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        return _platt(sample, one_vs_all(sample, code, setting["gamma"], setting["C"]))


@dataclass(eq=False, repr=False, kw_only=True)
class PairwiseSVM(Thresholded, RbfBaseline):
    """An RBF machine and a sigmoid for each pair of classes, coupled after Wu et al. (2004)."""

    delta: Choices = _DELTAS

    def _learn(self, sample: TrainingSet, **setting: Any) -> Scorer:
        kernel = sample.own_queries.kernel(setting["gamma"])
        svm = solver(len(kernel), setting["C"], decision_function_shape="ovo")
        scores = _pair_scores(svm.fit(kernel, sample.codes), kernel)
        pairs = zip(*np.triu_indices(len(sample.classes), 1), strict=True)
        sigmoids = [
            fit_sigmoid(scores[sample.members[a], pair], scores[sample.members[b], pair])
            for pair, (a, b) in enumerate(pairs)
        ]
        return _Coupled(svm, setting["gamma"], np.transpose(sigmoids))


@dataclass(eq=False, repr=False, kw_only=True)
class Logistic(Thresholded):
    """Multinomial logistic regression."""

    C: Choices = COSTS
    delta: Choices = _DELTAS

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        return {"C": self.C}

    def _learn(self, sample: TrainingSet, **setting: Any) -> Scorer:
        model, cost = LogisticRegression(max_iter=500), setting["C"]
        has_alpha = hasattr(model, "alpha")  # from scikit-learn 1.10, in place of C
        model.set_params(**{"alpha": 1 / cost} if has_alpha else {"C": cost})
        return _Regression(model.fit(sample.points, sample.codes))


def fit_sigmoid(own: Floats, rest: Floats) -> Floats:
    """The slope and intercept of Platt's sigmoid, by Newton's method."""
    scores = np.concatenate([own, rest])
    # Targets just short of 0 and 1 keep the slope finite where the classes are apart.
    targets = np.repeat([1 - 1 / (len(own) + 2), 1 / (len(rest) + 2)], [len(own), len(rest)])
    mean, spread = scores.mean(), scores.std() or 1.0
    terms = np.stack([(scores - mean) / spread, np.ones(len(scores))])
    line = np.zeros(2)
    for _ in range(_MOST_STEPS):
        probabilities = expit(line @ terms)
        curvature = (terms * (probabilities * (1 - probabilities))) @ terms.T + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, terms @ (targets - probabilities))
        line += step
        if np.abs(step).max() < 1e-6:
            break
    return np.array([line[0] / spread, line[1] - line[0] * mean / spread])


def couple(wins: Floats, classes: int) -> Floats:
    """Class probabilities from the chance that each class beats each later one, row by row."""
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second] = np.clip(wins, _PROBABILITY_CLIP, 1 - _PROBABILITY_CLIP)
    beats[:, second, first] = 1 - beats[:, first, second]
    disagreement = -beats * beats.transpose(0, 2, 1)
    disagreement[:, range(classes), range(classes)] = np.square(beats).sum(axis=1)
    # Adding 1 changes nothing among vectors that sum to 1, and makes the matrix regular.
    probabilities = np.linalg.solve(disagreement + 1, np.ones(classes))
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


@memoised
def _platt(sample: TrainingSet, machine: Machine) -> Scorer:
    return _Sigmoid(machine.decide, *fit_sigmoid(machine.own_scores, machine.rest_scores))


def _pair_scores(svm: Any, kernel: Floats) -> Floats:
    return np.reshape(svm.decision_function(kernel.T), (kernel.shape[1], -1))


@dataclass(frozen=True)
class _Sigmoid:
    """A machine's score as a probability."""

    score: Scorer
    slope: float
    intercept: float

    def __call__(self, queries: Queries) -> Floats:
        return np.asarray(expit(self.slope * self.score(queries) + self.intercept))


@dataclass(frozen=True)
class _Coupled:
    """Class probabilities from the pairwise machines and their sigmoids."""

    svm: Any
    gamma: float
    sigmoids: Floats

    def __call__(self, queries: Queries) -> Floats:
        slopes, intercepts = self.sigmoids
        scores = _pair_scores(self.svm, queries.kernel(self.gamma))
        return couple(expit(slopes * scores + intercepts), len(self.svm.classes_))


@dataclass(frozen=True)
class _Regression:
    """The class probabilities of a fitted logistic regression."""

    model: Any

    def __call__(self, queries: Queries) -> Floats:
        return np.asarray(self.model.predict_proba(queries.points))
