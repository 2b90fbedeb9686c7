"""Notice when a source sends the same thing again, as a camera does frame after frame.

Ten frames of one face are one piece of evidence, not ten, and alarms that counted all of them
would keep crying wolf. A vector repeats its source's last counted one if it is nearer to that than
to its own other-class neighbour, and far nearer than two samples of one class usually are.
"""

import math
from typing import Any

import numpy as np

from osnnd.core.jit import compiled
from osnnd.core.types import METRICS, Floats, Ints
from osnnd.model import Model
from osnnd.model.space import class_spread

_LONGEST = 100  # even a stuck input counts now and then
_COSINE, _MANHATTAN = METRICS.index("cosine"), METRICS.index("manhattan")


class Episodes:
    def __init__(self, model: Model, slots: int) -> None:
        self._model = model
        self._metric = METRICS.index(model.about.metric)
        self._radius = class_spread(model) / 2 or math.inf
        self._leaders = np.zeros((slots, model.about.dim))
        self._numbers = np.zeros(slots, np.int64)
        self._lengths = np.full(slots, _LONGEST)

    def of(self, x: Floats, slots: Ints, other_distance: Floats, first_number: int) -> Ints:
        """For each result, the number of the one that it repeats, or its own."""
        reach = np.minimum(other_distance, self._radius)
        state = self._leaders, self._numbers, self._lengths
        return _episodes(*state, self._model.scaled(x), slots, reach, self._metric, first_number)


@compiled
def _episodes(
    leaders: Any,
    numbers: Any,
    lengths: Any,
    x: Any,
    slots: Any,
    reach: Any,
    metric: int,
    first: int,
) -> Ints:
    episodes = np.empty(len(x), np.int64)
    for i in range(len(x)):
        slot, factor = slots[i], 1.0
        if metric == _COSINE:
            squares = 0.0
            for value in x[i]:
                squares += value * value
            factor = 1 / math.sqrt(squares)
        room = reach[i] if metric == _MANHATTAN else reach[i] ** 2
        for j in range(x.shape[1]):
            gap = x[i, j] * factor - leaders[slot, j]
            room -= abs(gap) if metric == _MANHATTAN else gap * gap
            if room < 0:
                break
        if room > 0 and lengths[slot] < _LONGEST:
            lengths[slot] += 1
        else:
            numbers[slot], lengths[slot] = first + i, 1
            for j in range(x.shape[1]):
                leaders[slot, j] = x[i, j] * factor
        episodes[i] = numbers[slot]
    return episodes
