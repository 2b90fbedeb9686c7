"""Which results are most worth a person's time.

The most doubtful result is often a lone oddity, and the next few are often the same thing again.
So a result is worth as much as its truth would settle: each recent vector adds its own doubt, by
the share of its distance to the nearest row that the new row would save.
"""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from osnnd.core.rules import Rule
from osnnd.core.types import Floats, Ints, Mask
from osnnd.model import Model
from osnnd.model.fingerprints import mixed
from osnnd.model.space import distance_table

_SAMPLED_SHARE = 1 / 3
_TINY = 1e-30


class Recent(NamedTuple):
    """The results to choose among."""

    numbers: Ints
    vectors: Floats
    distance: Floats  # to the nearest row
    other_distance: Floats
    is_open: Mask  # it has no truth yet
    was_doubted: Mask


class Picks(NamedTuple):
    """Result numbers."""

    doubtful: Ints
    sampled: Ints


def choose(recent: Recent, model: Model, count: int) -> Picks:
    """The sample is drawn first, so that it is fair. Asking again gives the same picks."""
    shuffled = np.argsort(mixed(recent.numbers.astype(np.uint64)))
    is_fair = recent.is_open & ~recent.was_doubted
    sampled = shuffled[is_fair[shuffled]][: round(count * _SAMPLED_SHARE)]
    is_taken = ~recent.is_open
    is_taken[sampled] = True
    doubtful = list(islice(_by_worth(recent, is_taken, model), count - len(sampled)))
    return Picks(recent.numbers[doubtful], recent.numbers[sampled])


def _by_worth(recent: Recent, is_taken: Mask, model: Model) -> Iterator[int]:
    """Each one's worth is what it adds to those before it."""
    if is_taken.all():
        return
    distances = distance_table(model, recent.vectors, recent.vectors)
    doubts, to_row = _doubts(recent, model.rule)
    weights = doubts / np.maximum(to_row, _TINY)
    left = np.minimum(to_row, distances[is_taken].min(axis=0, initial=np.inf))

    def cost(place: int) -> float:
        return -float(np.maximum(left - distances[place], 0) @ weights)

    # Worth only falls, so only the best needs working out again.
    queue = sorted((cost(place), place) for place in np.flatnonzero(~is_taken).tolist())
    while queue:
        place = heapq.heappop(queue)[1]
        if queue and (now := cost(place)) > queue[0][0]:
            heapq.heappush(queue, (now, place))
        else:
            left = np.minimum(left, distances[place])
            yield place


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _doubts(recent: Recent, rule: Rule) -> tuple[Floats, Floats]:
    """Each one's doubt, which is 1 for a tie, and its distance to the nearest row or negative."""
    other = (rule.max_distance or 0.0) if rule.single_class else recent.other_distance
    nearer = np.minimum(recent.distance, other)
    doubts = np.nan_to_num(nearer / np.maximum(recent.distance, other))
    return doubts, np.nan_to_num(recent.distance if rule.single_class else nearer)
