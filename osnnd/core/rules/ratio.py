"""Rules that use only d1, the nearest distance, and d2, the nearest in another class."""

import numpy as np

from osnnd.core.rules.base import Rule
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import LARGEST, Floats


class RatioRule(Rule):
    """The paper's rule, whose score is d1 / d2."""

    is_ratio = tried_by_auto = True

    def _score(self, found: Neighbours) -> Floats:
        return found.ratio


class BlendRule(Rule):
    """The score is d1 / sqrt(d2), so a query must be both near and unambiguous."""

    def _score(self, found: Neighbours) -> Floats:
        scores = np.sqrt(found.distance) * np.sqrt(found.ratio)  # in steps that cannot overflow
        return np.where(found.other_distance > 0, scores, LARGEST)
