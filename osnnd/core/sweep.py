"""Exact thresholds from held-out samples: the best one, or one that meets a target.

Each function takes hurdles: the least threshold at which a known sample is answered rightly, or
an unknown one wrongly. A hurdle is infinite where no threshold would do that.
"""

import math

import numpy as np

from osnnd.core.rules import LARGEST
from osnnd.core.threshold import normalised_accuracy
from osnnd.core.types import Floats

_RISK = 0.1  # that samples like these come from a population that misses the target


def best_threshold(known: Floats, unknown: Floats, known_weight: float) -> float:
    """The threshold with the highest NA, midway between the hurdles on either side of it."""
    steps = _steps(known, unknown)
    scores = normalised_accuracy(known, len(known), unknown, known_weight)(steps)
    best = np.flatnonzero(scores == scores.max())
    place = best[(len(best) - 1) // 2]
    return _between(steps[place], steps[min(place + 1, len(steps) - 1)])


def threshold_for_aks(known: Floats, target: float) -> float:
    """The lowest threshold that keeps AKS at `target`, with a margin for the sample's size."""
    steps = _steps(known)
    reachable = float(np.mean(known <= steps[-1]))
    if reachable < target:
        raise ValueError(
            f"No threshold gives an AKS of {target:g}: even with none, held-out rows reach only "
            f"{reachable:.3f}. Ask for less, or improve the features."
        )
    return float(min(np.sort(known)[-1 - _allowed_errors(len(known), target)], steps[-1]))


def threshold_for_aus(unknown: Floats, target: float, largest: float) -> float:
    """The highest threshold that keeps AUS at `target`, with a margin for the sample's size."""
    reachable = float(np.mean(unknown > 0))
    if reachable < target:
        raise ValueError(
            f"No threshold gives an AUS of {target:g}: even at 0, only {reachable:.3f} of the "
            "unknowns are rejected. Ask for less, or choose another rule."
        )
    first_too_many = np.sort(unknown)[_allowed_errors(len(unknown), target)]
    return float(np.clip(np.nextafter(first_too_many, 0), 0, largest))


def samples_needed(target: float) -> int:
    """With fewer, even a sample without one error cannot vouch for the target."""
    return math.ceil(math.log(_RISK) / math.log(target))


def _allowed_errors(samples: int, target: float) -> int:
    """The most errors that would still be unlikely, were the true accuracy only `target`."""
    from scipy.special import bdtr  # slow to import

    return max(0, int(np.sum(bdtr(np.arange(samples), samples, 1 - target) <= _RISK)) - 1)


def _steps(*hurdles: Floats) -> Floats:
    """The thresholds at which some answer changes, and 0."""
    steps = np.unique(np.concatenate([[0.0], *hurdles]))
    return np.asarray(steps[steps < LARGEST])


def _between(low: float, high: float) -> float:
    middle = low + (high - low) / 2
    return float(middle if middle < high else low)
