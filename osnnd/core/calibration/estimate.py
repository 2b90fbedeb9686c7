"""Estimate a ratio threshold where rows are too few, or a search would fit them too tightly."""

import math

import numpy as np

from osnnd.core.calibration.holdout import HoldOut
from osnnd.core.calibration.paper_search import DEFAULT_THRESHOLD, normalised_accuracy
from osnnd.core.rules import Rule

MOST_CHECKED_ROWS = 2_000
_FEW_ROWS = 100
_FAR_APART = 0.95  # the NA at which held-out knowns and unknowns hardly overlap
_NAMED_SHARE = 0.9
_TIGHTER_WITH_TWO_CLASSES = 0.08


def estimate_threshold(held: HoldOut, classes: int) -> float:
    """The threshold that names nine in ten held-out rows, kept within bounds.

    With fewer classes, the second nearest class tends to be farther, so an unknown's ratio is lower
    and the threshold may go lower too. It stops at that bound even if the rows allow more, since
    later vectors are seldom as clean as the enrolled ones.
    """
    ratios = held.known.found.ratio[held.named_rightly]
    if classes < 2 or not len(ratios):
        return DEFAULT_THRESHOLD
    lowest = DEFAULT_THRESHOLD - _TIGHTER_WITH_TWO_CLASSES / (classes - 1)
    return round(float(np.clip(np.quantile(ratios, _NAMED_SHARE), lowest, DEFAULT_THRESHOLD)), 4)


def checked_threshold(
    held: HoldOut, rule: Rule, classes: int, known_weight: float, exact: bool = False
) -> float:
    """The rule's searched threshold, or the estimate where the search has little to go on.

    That is so on few rows, and where any threshold across a wide gap would suit the held-out
    ones. The search must then lead by a standard error, or by anything at all if `exact`.
    """
    searched, estimate = rule.threshold, estimate_threshold(held, classes)
    known, unknown = held.critical_thresholds(rule)
    against_the_weight = (estimate - searched) * (known_weight - 0.5) < 0
    if against_the_weight or not (len(known) and len(unknown)):
        return searched
    score = normalised_accuracy(known, len(known), unknown, known_weight)
    searched_na, estimate_na = score(np.array([searched, estimate]))
    too_tight = searched < estimate and estimate_na >= _FAR_APART
    if exact:
        return estimate if too_tight and searched_na <= estimate_na else searched
    error = 0.5 / math.sqrt(len(known))  # the most that a share's standard error can be
    in_doubt = too_tight or len(known) <= _FEW_ROWS
    return estimate if in_doubt and searched_na - estimate_na <= error else searched
