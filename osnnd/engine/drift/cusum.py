"""A sequential test (Page's CUSUM) for a fall in the share of good values, for each slot.

It sums the log-likelihood ratio of "the share has fallen" to "it is as usual", never going below
0, and raises the alarm at a limit. The same sum, reversed, then ends the alarm.

Values join the baseline only when the sum has returned to 0. So a real fall, under which the sum
keeps rising, is not learnt as the new normal.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from osnnd.core.calibration.holdout import RATIO_BINS
from osnnd.core.jit import compiled, inner
from osnnd.core.types import Ints
from osnnd.engine.drift.windows import ALL

WARM_UP = 200  # values before a learnt baseline is used
_ENOUGH = 5_000  # and after which it is fixed, so that a slow decline is not followed for ever
_HIGHEST = 0.99  # or a few errors after a perfect start would be an alarm
_CUT_SHARE = 0.8

_STATE = np.dtype(
    [
        ("count", "<i8"),  # values in the baseline
        ("good", "<i8"),
        ("run_count", "<i8"),  # values since the sum was last 0
        ("run_good", "<i8"),
        ("cut", "<i8"),  # a value is good if it is at most this
        ("sum", "<f8"),
        ("if_good", "<f8"),  # what a value adds to the sum
        ("if_bad", "<f8"),
        ("alarmed", "<i8"),
        ("fell_to", "<f8"),
    ]
)


class Test(NamedTuple):
    """The settings of one test."""

    fall: float = 0.15  # tuned to this, it notices any lasting fall of more than half as much
    limit: float = 16.0  # each 1 more makes false alarms e times rarer
    floor: float = 0.0  # if set, the baseline; it is not learnt
    learns_cut: bool = False  # the cut is the warm-up's 80th percentile; otherwise only 0 is good


class Cusum:
    """One test, with a state of its own for each slot."""

    def __init__(self, slots: int, test: Test) -> None:
        self._test = test
        self._state = np.zeros(slots, _STATE)
        self._warm_up = np.zeros((slots, RATIO_BINS if test.learns_cut else 0), np.int16)

    def add(self, slots: Ints, values: Ints) -> bool:
        """Returns whether an alarm began or ended, or a baseline came into use."""
        fall, limit, floor, _ = self._test
        return _add(self._state, self._warm_up, slots, values, fall, limit, floor)

    def withdraw(self, slots: Ints, values: Ints) -> None:
        """Take back values that were added by mistake. It is not for a test that learns its cut."""
        _withdraw(self._state, slots, values)

    def move_floor(self, floor: float) -> None:
        self._test = self._test._replace(floor=floor)

    def baseline(self, slot: int = ALL) -> float | None:
        count, good = self._state[["count", "good"]][slot].item()
        return self._test.floor or (good / count if count >= WARM_UP else None)

    def alarms(self) -> Iterator[tuple[int, float, float]]:
        """Each alarmed slot, with the share that it fell to and its baseline."""
        for slot in np.flatnonzero(self._state["alarmed"]).tolist():
            yield slot, float(self._state["fell_to"][slot]), self.baseline(slot) or 0.0

    def forget(self, slot: int) -> None:
        self._state[slot] = self._warm_up[slot] = 0

    def is_young(self, slot: int) -> bool:
        """Whether its baseline still rests mostly on the warm-up."""
        return bool(self._state["count"][slot] < 2 * WARM_UP and not self._state["alarmed"][slot])

    def snapshot(self) -> dict[str, Any]:
        used = len(np.trim_zeros(self._state["count"] + (self._state["if_bad"] != 0), "b"))
        arrays = {"state": self._state[:used].copy(), "warm_up": self._warm_up[:used].copy()}
        return {"floor": self._test.floor, **arrays}

    def restore(self, snapshot: dict[str, Any]) -> None:
        if snapshot["floor"] == self._test.floor:
            used = len(snapshot["state"])
            self._state[:used], self._warm_up[:used] = snapshot["state"], snapshot["warm_up"]


@compiled
def _add(
    states: Any, warm_up: Any, slots: Any, values: Any, fall: float, limit: float, floor: float
) -> bool:
    changed = False
    for i in range(len(values)):
        for slot in (ALL, np.int64(slots[i])):
            state = states[slot]
            if not floor and state["count"] < WARM_UP:
                changed |= _learn(state, warm_up[slot], values[i])
            else:
                changed |= _test(state, values[i] <= state["cut"], fall, limit, floor)
            if slots[i] == ALL:
                break
    return changed


@compiled
def _withdraw(states: Any, slots: Any, values: Any) -> None:
    """Values are not kept, so an equal one goes: from the present run, or else the baseline."""
    for i in range(len(values)):
        good = int(values[i] == 0)
        for slot in (ALL, np.int64(slots[i])):
            state = states[slot]
            # After an alarm, or once the baseline is fixed, the value may never have joined it.
            learnt_all = not (state["alarmed"] or state["fell_to"]) and state["count"] < _ENOUGH
            if state["run_good"] if good else state["run_count"] - state["run_good"]:
                step = state["if_good"] if good else state["if_bad"]
                state["sum"] = max(0.0, state["sum"] + (step if state["alarmed"] else -step))
                state["run_count"] -= 1
                state["run_good"] -= good
            elif learnt_all and (state["good"] if good else state["count"] - state["good"]):
                state["count"] -= 1
                state["good"] -= good
            if slots[i] == ALL:
                break


@inner
def _learn(state: Any, histogram: Any, value: int) -> bool:
    state["count"] += 1
    if not len(histogram):
        state["good"] += value == 0
    else:
        histogram[value] += 1
        below = 0
        for cut in range(len(histogram) - 1 if state["count"] == WARM_UP else 0):
            below += histogram[cut]
            if abs(below - _CUT_SHARE * WARM_UP) < abs(state["good"] - _CUT_SHARE * WARM_UP):
                state["cut"], state["good"] = cut, below
    return bool(state["count"] == WARM_UP)


@inner
def _test(state: Any, good: bool, fall: float, limit: float, floor: float) -> bool:
    if not state["run_count"]:
        _weigh(state, fall, floor)
    step = state["if_good"] if good else state["if_bad"]
    state["sum"] += -step if state["alarmed"] else step
    state["run_count"] += 1
    state["run_good"] += good
    if 0 < state["sum"] < limit:
        return False
    turned = bool(state["sum"] >= limit)
    if turned:
        state["alarmed"] = not state["alarmed"]
        state["fell_to"] = state["run_good"] / state["run_count"]
    elif not state["alarmed"] and state["count"] < _ENOUGH:
        state["count"] += state["run_count"]
        state["good"] += state["run_good"]
    state["sum"] = state["run_count"] = state["run_good"] = 0
    return turned


@inner
def _weigh(state: Any, fall: float, floor: float) -> None:
    usual = min(floor if floor else (state["good"] + 1) / (state["count"] + 2), _HIGHEST)
    fallen = max(usual - fall, usual / 2)
    if not floor:  # a baseline from few values may be too high, so allow it a standard error
        usual -= min(math.sqrt(usual * (1 - usual) / state["count"]), (usual - fallen) / 2)
    state["if_good"] = math.log(fallen / usual)
    state["if_bad"] = math.log((1 - fallen) / (1 - usual))
