"""`rule="auto"`: choose a rule by how it does on rows and classes that it was not fitted to."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from osnnd.core.calibration.holdout import FEWEST_SAMPLES, FOLDS, HoldOut
from osnnd.core.calibration.sweep import best_threshold
from osnnd.core.rules import RULES, make_rule
from osnnd.core.sampling import variance_of_mean
from osnnd.core.training import Training
from osnnd.core.types import Floats, Mask


class Choice(NamedTuple):
    """What `rule="auto"` chose, with a sentence that says why."""

    rule: str
    whiten: bool
    is_the_papers: bool
    reason: str


class _Outcomes(NamedTuple):
    """Whether each held-out sample was answered rightly."""

    known: Mask
    unknown: Mask

    def na(self, known_weight: float) -> float:
        return float(known_weight * self.known.mean() + (1 - known_weight) * self.unknown.mean())


def choose(
    training: Training,
    held: Mapping[bool, HoldOut],
    papers_threshold: float | None,
    known_weight: float,
) -> Choice:
    """The best rule, if it leads the paper's by more than that lead's standard error.

    `held` has the same samples, by whether they were whitened.
    """
    plain = held[training.whiten]
    if (fewest := min(len(plain.known.rows), len(plain.unknown.rows))) < FEWEST_SAMPLES:
        return keep(training, f"{fewest} held-out samples are too few to judge another")
    outcomes = {
        (name, whiten): _cross_fitted(
            replace(training, whiten=whiten), held[whiten], name, known_weight
        )
        for whiten in held
        for name, kind in RULES.items()
        if kind.tried_by_auto
    }
    papers = outcomes["ratio", training.whiten]
    if papers_threshold is not None:
        known, unknown = plain.critical_thresholds(make_rule("ratio", papers_threshold))
        papers = _Outcomes(known <= papers_threshold, unknown > papers_threshold)

    (name, whiten), best = max(outcomes.items(), key=lambda item: item[1].na(known_weight))
    known_gains, unknown_gains = (1.0 * a - b for a, b in zip(best, papers, strict=True))
    error = math.sqrt(
        known_weight**2 * variance_of_mean(known_gains, plain.known.units(training.groups))
        + (1 - known_weight) ** 2
        * variance_of_mean(unknown_gains, plain.unknown.units(training.groups))
    )
    best_na, papers_na = best.na(known_weight), papers.na(known_weight)
    candidate = f"the {name} rule with the sweep{' and whitening' * whiten}"
    figures = (
        f"NA {best_na:.3f} on held-out rows and classes against {papers_na:.3f} for the paper's, "
        f"with a standard error of {error:.3f}"
    )
    if best_na - papers_na <= error:
        return keep(training, f"the best other, {candidate}, has {figures}")
    return Choice(name, whiten, False, f"Chose {candidate}: {figures}.")


def keep(training: Training, because: str) -> Choice:
    return Choice("ratio", training.whiten, True, f"Kept the paper's rule: {because}.")


def _cross_fitted(training: Training, held: HoldOut, name: str, known_weight: float) -> _Outcomes:
    """Each fold of rows and of classes is judged at the threshold that the other folds give."""
    known, unknown = held.critical_thresholds(make_rule(name, 0.0).fit(training, held.recognised))
    thresholds = np.array(
        [
            best_threshold(
                _without(known, held.known.folds == fold),
                _without(unknown, held.unknown.folds == fold),
                known_weight,
            )
            for fold in range(FOLDS)
        ]
    )
    return _Outcomes(
        known <= thresholds[held.known.folds], unknown > thresholds[held.unknown.folds]
    )


def _without(critical_thresholds: Floats, fold: Mask) -> Floats:
    return critical_thresholds if fold.all() else critical_thresholds[~fold]
