"""Sliding windows with running tallies: one for all sources together, and one for each."""

from typing import Any

import numpy as np

from osnnd.core.jit import compiled
from osnnd.core.types import Ints

ALL = 0
"""The slot of all sources together. It is also given to a source that has none of its own."""


class Windows:
    def __init__(self, slots: int, size: int, kinds: int) -> None:
        self.tally = np.zeros((slots, kinds), np.int64)
        self._values = np.zeros((slots, size), np.int32)
        self._added = np.zeros(slots, np.int64)

    def add(self, slots: Ints, values: Ints) -> None:
        _add(self._values, self._added, self.tally, slots, values.astype(np.int64, copy=False))

    def forget(self, slot: int) -> None:
        self.tally[slot] = self._added[slot] = 0

    def snapshot(self) -> list[Any]:
        """Each slot's values, oldest first."""
        used = np.trim_zeros(self._added, "b").tolist()
        return [np.roll(self._values[slot, :added], -added) for slot, added in enumerate(used)]

    def restore(self, snapshot: list[Any]) -> None:
        for slot, values in enumerate(snapshot):
            kept = values[-self._values.shape[1] :]
            self._values[slot, : len(kept)], self._added[slot] = kept, len(kept)
            self.tally[slot] = np.bincount(kept, minlength=self.tally.shape[1])


@compiled
def _add(windows: Any, added: Any, tally: Any, slots: Any, values: Any) -> None:
    size = windows.shape[1]
    for i in range(len(values)):
        for slot in (ALL, np.int64(slots[i])):
            place = added[slot] % size
            if added[slot] >= size:
                tally[slot, windows[slot, place]] -= 1
            windows[slot, place] = values[i]
            tally[slot, values[i]] += 1
            added[slot] += 1
            if slots[i] == ALL:
                break
