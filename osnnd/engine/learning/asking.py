"""Which results are most worth a person's time."""

from typing import NamedTuple

import numpy as np

from osnnd.core.rules import Rule
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats, Ints, Mask
from osnnd.model.fingerprints import mixed

_SAMPLED_SHARE = 1 / 3
_LOOKED_AT = 20  # results for each pick: older ones are likely to have been mended by now
FEWEST_LOOKED_AT = 100


class Picks(NamedTuple):
    """Result numbers."""

    doubtful: Ints
    sampled: Ints


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def doubts_of(rule: Rule, found: Neighbours) -> Floats:
    """From 0 to 1, which is for a score right at the limit."""
    limit = (rule.max_distance or 0.0) if rule.single_class else rule.threshold
    share = rule.scores(found) / limit
    return np.asarray(np.nan_to_num(np.minimum(share, 1 / share)))


def looked_at(count: int) -> int:
    return max(FEWEST_LOOKED_AT, _LOOKED_AT * count)


def choose(numbers: Ints, doubts: Floats, was_doubted: Mask, count: int) -> Picks:
    """The sample is drawn first, so that it is fair. Asking again gives the same picks."""
    shuffled = np.argsort(mixed(numbers.astype(np.uint64)))
    sampled = shuffled[~was_doubted[shuffled]][: round(count * _SAMPLED_SHARE)]
    by_doubt = np.argsort(-doubts, kind="stable")
    doubtful = by_doubt[~np.isin(by_doubt, sampled)][: count - len(sampled)]
    return Picks(numbers[doubtful], numbers[sampled])
