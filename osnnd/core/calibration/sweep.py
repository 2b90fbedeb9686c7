"""Exact thresholds from held-out samples: the best one, or one that meets a target.

Each function takes critical thresholds. A sample's is the least threshold at which it is answered
rightly if it is known, or wrongly if it is unknown. It is infinite where no threshold does that.
"""

import math

import numpy as np

from osnnd.core.calibration.paper_search import normalised_accuracy
from osnnd.core.sampling import variance_of_mean
from osnnd.core.types import LARGEST, Floats, Ints

_RISK = 0.1  # that samples like these come from a population that misses the target
_GIVEN_UP = 0.1


def best_threshold(known: Floats, unknown: Floats, known_weight: float) -> float:
    """The threshold with the highest NA, midway between two critical thresholds."""
    steps = _steps(known, unknown)
    scores = normalised_accuracy(known, len(known), unknown, known_weight)(steps)
    best = np.flatnonzero(scores == scores.max())
    place = best[(len(best) - 1) // 2]
    return _between(steps[place], steps[min(place + 1, len(steps) - 1)])


def threshold_for_aks(known: Floats, units: Ints, target: float) -> float:
    """The lowest threshold that keeps AKS at `target`. Samples of one unit tend to err together."""
    steps = _steps(known)
    reachable = float(np.mean(known <= steps[-1]))
    if reachable < target:
        raise ValueError(
            f"No threshold gives an AKS of {target:g}: even with none, held-out rows reach only "
            f"{reachable:.3f}. Ask for less, or improve the features."
        )
    order = np.argsort(-known, kind="stable")
    return float(min(known[order[_allowed_errors(units[order], 1 - target)]], steps[-1]))


def threshold_for_aus(unknown: Floats, units: Ints, target: float, slack: float = 1.0) -> float:
    """The highest threshold that keeps AUS at `target`, with `slack` of the errors allowed."""
    reachable = float(np.mean(unknown > 0))
    if reachable < target:
        raise ValueError(
            f"No threshold gives an AUS of {target:g}: even at 0, only {reachable:.3f} of the "
            "unknowns are rejected. Ask for less, or choose another rule."
        )
    order = np.argsort(unknown, kind="stable")
    first_too_many = unknown[order[_allowed_errors(units[order], (1 - target) * slack)]]
    return float(np.nextafter(min(first_too_many, LARGEST), 0))


def threshold_for_new_classes(
    known: Floats, unknown: Floats, units: Ints, target: float, classes: int
) -> float:
    """As `threshold_for_aus`, where held-out classes stood in for the unknown ones.

    They met one class fewer than a stranger will. And a few classes say little of how near a new
    one may come, so the loosest end of the range is given up, which costs few known samples.
    """
    threshold = threshold_for_aus(unknown, units, target, slack=(classes - 1) / classes)
    if not len(accepted := known[known <= threshold]):
        return threshold
    return float(np.quantile(accepted, 1 - _GIVEN_UP / (classes + 1)))


def samples_needed(target: float) -> int:
    """With fewer, even a sample without one error cannot vouch for the target."""
    return math.ceil(math.log(_RISK) / math.log(target))


def _allowed_errors(units: Ints, rate: float) -> int:
    """The most errors that would still be unlikely, were their true rate as high as `rate`.

    `units` has the samples in the order in which they would err. Where the errors fall in few
    units, the samples count as fewer, by the ratio of the variance to that of independent ones.
    """
    from scipy.special import betainc  # slow to import

    count = len(units)
    erring = (np.arange(count) < max(1, rate * count)).astype(float)
    independent = erring.var() / count
    spread = variance_of_mean(erring, units) / independent if independent else 1.0
    worth = max(1.0, count / max(1.0, spread))
    errors = np.arange(count) * worth / count
    return max(0, int(np.sum(betainc(errors + 1, worth - errors, rate) >= 1 - _RISK)) - 1)


def _steps(*critical_thresholds: Floats) -> Floats:
    """The thresholds at which some answer changes, and 0."""
    steps = np.unique(np.concatenate([[0.0], *critical_thresholds]))
    return np.asarray(steps[steps < LARGEST])


def _between(low: float, high: float) -> float:
    middle = low + (high - low) / 2
    return float(middle if middle < high else low)
