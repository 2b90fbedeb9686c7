"""`rule="auto"`: choose a rule by how it does on rows and classes that it was not fitted to."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from osnnd.core.calibration.holdout import FEWEST_SAMPLES, FOLDS, HoldOut, hold_out
from osnnd.core.calibration.sweep import best_threshold
from osnnd.core.rules import RULES, Rule, make_rule
from osnnd.core.sampling import variance_of_mean
from osnnd.core.training import Training
from osnnd.core.types import Floats, Mask

_FEWEST_GROUPS = 5
_CLEAR_LEAD, _CLEAR_ERRORS, _FEWEST_FOR_A_HINT = 0.02, 2, 200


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
    """The best rule, if it leads the paper's. With groups, it must lead by a standard error.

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
        if kind.tried_by_auto and (kind.is_ratio or not _has_few_groups(training))
    }
    papers = outcomes["ratio", training.whiten]
    if papers_threshold is not None:
        known, unknown = plain.critical_thresholds(make_rule("ratio", papers_threshold))
        papers = _Outcomes(known <= papers_threshold, unknown > papers_threshold)

    (name, whiten), best = max(outcomes.items(), key=lambda item: item[1].na(known_weight))
    error = _error_of_lead(best, papers, plain, training, known_weight)
    best_na, papers_na = best.na(known_weight), papers.na(known_weight)
    candidate = f"the {name} rule with the sweep{' and whitening' * whiten}"
    figures = (
        f"NA {best_na:.3f} on held-out rows and classes against {papers_na:.3f} for the paper's, "
        f"with a standard error of {error:.3f}"
    )
    if best_na - papers_na <= (0 if training.groups is None else error):
        return keep(training, f"the best other, {candidate}, has {figures}")
    return Choice(name, whiten, False, f"Chose {candidate}: {figures}.")


def clear_gain(
    training: Training, rule: Rule, most: int, known_weight: float, threads: int
) -> tuple[float, float] | None:
    """The NA of `rule` and of the local rule on `most` held-out rows, if that is clearly higher."""
    if min(most, len(training.given.rows)) < _FEWEST_FOR_A_HINT or training.obstacle():
        return None
    held = hold_out(training, make_rule("local", 0.0), most, threads=threads)
    known, unknown = held.critical_thresholds(rule)
    if _has_few_groups(training) or min(len(known), len(unknown)) < FEWEST_SAMPLES:
        return None
    present = _Outcomes(known <= rule.threshold, unknown > rule.threshold)
    local = _cross_fitted(training, held, "local", known_weight)
    error = _error_of_lead(local, present, held, training, known_weight)
    before, after = present.na(known_weight), local.na(known_weight)
    return (before, after) if after - before > max(_CLEAR_LEAD, _CLEAR_ERRORS * error) else None


def keep(training: Training, because: str) -> Choice:
    return Choice("ratio", training.whiten, True, f"Kept the paper's rule: {because}.")


def _has_few_groups(training: Training) -> bool:
    """A few days or batches cannot show how far the next will drift, which a ratio bears best."""
    return training.groups is not None and len(np.unique(training.groups)) < _FEWEST_GROUPS


def _error_of_lead(
    first: _Outcomes, second: _Outcomes, held: HoldOut, training: Training, known_weight: float
) -> float:
    known_gains, unknown_gains = (1.0 * a - b for a, b in zip(first, second, strict=True))
    known_variance = variance_of_mean(known_gains, held.known.units(training.groups))
    unknown_variance = variance_of_mean(unknown_gains, held.unknown.units(training.groups))
    return math.sqrt(known_weight**2 * known_variance + (1 - known_weight) ** 2 * unknown_variance)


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
