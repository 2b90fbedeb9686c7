"""How the latest truths fared before they were learnt, which sets the threshold and the brake."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.calibration.holdout import FEWEST_SAMPLES
from osnnd.core.calibration.paper_search import normalised_accuracy
from osnnd.core.calibration.sweep import best_threshold
from osnnd.core.measures import share, weighted_accuracy
from osnnd.core.types import NONE, Ints
from osnnd.model.learning.examples import Examples
from osnnd.model.model import Model

Trials: TypeAlias = NDArray[np.void]

TRIAL = np.dtype(
    [
        ("number", "<i8"),
        ("serial", "<i8"),
        ("is_stranger", "?"),
        ("is_comparable", "?"),
        ("was_right", "?"),
        ("unlearnt_is_right", "?"),
        ("critical_threshold", "<f8"),
    ]
)
_KEPT, _FOR_THE_THRESHOLD = 500, 100  # of known truths, and as many of strangers
_FEWEST_FOR_THE_THRESHOLD, _GAIN_OF_ONE_TRIAL = 5, 1.0
_CLEAR_LOSS, _CLEAR_ERRORS = 0.05, 3


def with_trials(trials: Trials, examples: Examples, serving: Model) -> Trials:
    """Try new examples, which the serving model has not learnt, on it and on the unlearnt one."""
    if not len(examples := examples.take(_latest(examples.facts, _KEPT))):
        return trials
    new, base = np.zeros(len(examples), TRIAL), serving.base
    for name in ("number", "serial", "is_stranger", "is_comparable", "was_right"):
        new[name] = examples.facts[name]
    # A doubtful pick would bias an accuracy, but it shows well where the threshold belongs.
    new["is_comparable"] &= examples.facts["is_unbiased"]
    vectors = examples.vectors.astype(np.float64)
    found = serving.search(vectors)
    answers = base.decide(found if base is serving else base.search(vectors))
    new["unlearnt_is_right"] = answers == _codes(examples, base)
    can_turn = new["is_stranger"] | (serving.rule.best_classes(found) == _codes(examples, serving))
    new["critical_threshold"] = np.where(can_turn, serving.rule.critical_thresholds(found), np.inf)
    trials = np.concatenate([trials, new])
    return trials[_latest(trials, _KEPT)]


def threshold_from(trials: Trials, base: Model) -> float | None:
    """The one with the best NA on the latest trials. None unless it beats the model's own.

    The fewer trials there are, the more clearly it must, since it was chosen on them.
    """
    latest, weight = trials[_latest(trials, _FOR_THE_THRESHOLD)], base.header.known_weight
    known, unknown = (kind["critical_threshold"] for kind in _by_kind(latest))
    if (fewest := min(len(known), len(unknown))) < _FEWEST_FOR_THE_THRESHOLD:
        return None
    best = best_threshold(known, unknown, weight)
    accuracy = normalised_accuracy(known, len(known), unknown, weight)
    own, its = accuracy(np.array([base.rule.threshold, best]))
    return best if its - own > _GAIN_OF_ONE_TRIAL / fewest else None


def comparison(trials: Trials) -> dict[str, Any]:
    """The accuracy of the answers given, and of the unlearnt model, on the same truths."""
    known, unknown = _by_kind(trials[trials["is_comparable"]])

    def figures(column: str) -> dict[str, float | None]:
        aks, aus = (share(int(kind[column].sum()), len(kind)) for kind in (known, unknown))
        return {"aks": aks, "aus": aus, "na": weighted_accuracy(aks, aus)}

    return {
        "known_truths": len(known),
        "unknown_truths": len(unknown),
        "with_learning": figures("was_right"),
        "without_learning": figures("unlearnt_is_right"),
    }


def clear_loss(trials: Trials, known_weight: float) -> tuple[float, float] | None:
    """The accuracy with learning and without, if the first is clearly lower."""
    weighted = zip(
        _by_kind(trials[trials["is_comparable"]]), (known_weight, 1 - known_weight), strict=True
    )
    kinds = [(kind, weight) for kind, weight in weighted if len(kind) >= FEWEST_SAMPLES and weight]
    learning = unlearnt = variance = 0.0
    for kind, weight in kinds:
        weight /= sum(each for _, each in kinds)
        learning += weight * kind["was_right"].mean()
        unlearnt += weight * kind["unlearnt_is_right"].mean()
        variance += (
            weight**2 * np.var(1.0 * kind["was_right"] - kind["unlearnt_is_right"]) / len(kind)
        )
    is_clear = unlearnt - learning > max(_CLEAR_LOSS, _CLEAR_ERRORS * math.sqrt(variance))
    return (float(learning), float(unlearnt)) if is_clear else None


def _codes(examples: Examples, model: Model) -> Ints:
    codes = [model.code_of.get(name, NONE) for name in examples.names]
    return np.where(examples.facts["is_stranger"], NONE, codes)


def _by_kind(trials: Trials) -> tuple[Trials, Trials]:
    return trials[~trials["is_stranger"]], trials[trials["is_stranger"]]


def _latest(records: NDArray[np.void], count: int) -> Ints:
    """The places of so many known ones and so many strangers, in order."""
    kinds = (np.flatnonzero(records["is_stranger"] == kind)[-count:] for kind in (False, True))
    return np.sort(np.concatenate(list(kinds)))
