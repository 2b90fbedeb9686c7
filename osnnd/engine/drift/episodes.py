"""Notice when a source sends the same thing again, as a camera does frame after frame.

Ten frames of one face are one piece of evidence, not ten, and alarms that counted all of them
would keep crying wolf. A vector repeats its source's last counted one if it is nearer to that than
to its own other-class neighbour, and far nearer than two samples of one class usually are.

Poor frames of one face differ as much as two photos do, so no distance tells them from a stream of
separate samples. Their order does: such a source's vectors are mostly nearer to its last counted
one than to one from long before. For a source that sends in runs like that, it is enough to be
clearly nearer to the last counted vector than to the other-class neighbour, and it takes two in a
row that are not to begin an episode.
"""

import math
from typing import Any

import numpy as np

from osnnd.core.jit import compiled, inner
from osnnd.core.types import METRICS, Floats, Ints
from osnnd.model import Model
from osnnd.model.space import class_spread

_LONGEST = 100  # even a stuck input counts now and then
_LONG_BEFORE = 32  # counted vectors
_JUDGED_OVER = 128  # vectors, so that one sudden change does not look like runs
_STILL_JUDGED_OVER = 1_024  # so that a few visits by one person do not look like no runs
# The share of vectors that are nearer to the last. For separate samples it is a half.
_IN_RUNS, _STILL_IN_RUNS = 0.75, 0.55
_CLEARLY_NEARER = 0.85
_COSINE, _MANHATTAN = METRICS.index("cosine"), METRICS.index("manhattan")
_LAST, _EARLY, _NEXT_EARLY = range(3)  # the counted vectors that are kept of each source

_STATE = np.dtype(
    [
        ("number", "<i8"),  # of the last counted result
        ("length", "<i8"),  # of its episode so far
        ("counted", "<i8"),
        ("compared", "<i8"),
        ("nearer_to_last", "<f8"),
        ("in_runs_since", "<i8"),  # a result's number
        ("in_runs", "?"),
        ("was_far", "?"),  # the vector before this one
    ],
    align=True,
)


class Episodes:
    """Follows each slot's source."""

    def __init__(self, model: Model, slots: int) -> None:
        self._model = model
        self._metric = METRICS.index(model.header.metric)
        self._radius = class_spread(model) / 2 or math.inf
        self._kept = np.zeros((slots, 3, model.header.dim))
        self._state = np.zeros(slots, _STATE)
        self._state["nearer_to_last"] = 0.5

    def of(self, x: Floats, slots: Ints, other_distance: Floats, first_number: int) -> Ints:
        """For each result, the number of the one that it repeats, or its own."""
        other = np.ascontiguousarray(other_distance)  # or a lone row would be compiled for anew
        arrays = self._kept, self._state, self._model.scaled(x), slots, other
        return _episodes(*arrays, self._radius, self._metric, first_number)

    def found_in_runs(self, since_number: int) -> list[tuple[int, int]]:
        """The slots that have only just been found to send in runs, and at which result."""
        numbers = self._state["in_runs_since"]
        return [(slot, numbers[slot]) for slot in np.flatnonzero(numbers >= since_number).tolist()]

    def forget(self, slot: int) -> None:
        self._state[slot] = 0
        self._state["nearer_to_last"][slot] = 0.5

    def snapshot(self) -> dict[str, Any]:
        """Only how each source sends, which is the same under any model."""
        return {
            name: self._state[name].copy() for name in ("compared", "nearer_to_last", "in_runs")
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        for name, column in snapshot.items():
            self._state[name] = column


@compiled
def _episodes(
    kept: Any, states: Any, x: Any, slots: Any, other: Any, radius: float, metric: int, first: int
) -> Ints:
    episodes, point = np.empty(len(x), np.int64), np.empty(x.shape[1])
    for i in range(len(x)):
        state, its = states[slots[i]], kept[slots[i]]
        _place(x[i], metric, point)
        distance = _distance(point, its[_LAST], metric) if state["counted"] else np.inf
        if state["counted"] > 1:
            state["compared"] += 1
            nearer = distance < _distance(point, its[_EARLY], metric)
            # It starts as if four vectors had shown no order.
            span = _STILL_JUDGED_OVER if state["in_runs"] else _JUDGED_OVER
            weight = 1 / min(state["compared"] + 4, span)
            state["nearer_to_last"] += weight * (nearer - state["nearer_to_last"])
        repeats = distance < min(other[i], radius)
        least = _STILL_IN_RUNS if state["in_runs"] else _IN_RUNS
        in_runs = state["nearer_to_last"] > least
        if in_runs and not state["in_runs"]:
            state["in_runs_since"] = first + i
        state["in_runs"] = in_runs
        if in_runs:
            far = not repeats and distance >= _CLEARLY_NEARER * other[i]
            repeats, state["was_far"] = not (far and state["was_far"]), far and not state["was_far"]
        if repeats and state["length"] < _LONGEST:
            state["length"] += 1
        else:
            _count(state, its, point, first + i)
        episodes[i] = state["number"]
    return episodes


@inner
def _count(state: Any, kept: Any, point: Any, number: int) -> None:
    if state["counted"] % _LONG_BEFORE == 0:
        _copy(kept[_NEXT_EARLY] if state["counted"] else point, kept[_EARLY])
        _copy(point, kept[_NEXT_EARLY])
    _copy(point, kept[_LAST])
    state["number"], state["length"] = number, 1
    state["counted"] += 1


@inner
def _place(vector: Any, metric: int, point: Any) -> None:
    squares = 0.0
    for j in range(len(vector) if metric == _COSINE else 0):
        squares += vector[j] * vector[j]
    factor = 1 / math.sqrt(squares) if metric == _COSINE else 1.0
    for j in range(len(vector)):
        point[j] = vector[j] * factor


@inner
def _copy(vector: Any, to: Any) -> None:
    for j in range(len(vector)):
        to[j] = vector[j]


@inner
def _distance(a: Any, b: Any, metric: int) -> float:
    total = 0.0
    for j in range(len(a)):
        gap = a[j] - b[j]
        total += abs(gap) if metric == _MANHATTAN else gap * gap
    return total if metric == _MANHATTAN else math.sqrt(total)
