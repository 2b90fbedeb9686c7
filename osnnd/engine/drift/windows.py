"""Sliding windows with running tallies: one for all sources together, and one for each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from osnnd.core.jit import compiled
from osnnd.core.types import Ints

ALL = 0
"""The slot of all sources together. It is also given to a source that has none of its own."""

# An entry is a value, and above it a tag from its result's number, by which it can be withdrawn.
_VALUE_BITS = 32
_VALUE = (1 << _VALUE_BITS) - 1


class Windows:
    """For each slot, the latest `size` values, each under `kinds`, and how often each occurs."""

    def __init__(self, slots: int, size: int, kinds: int) -> None:
        self.tally = np.zeros((slots, kinds), np.int64)
        self._entries = np.zeros((slots, size), np.int64)
        self._added = np.zeros(slots, np.int64)

    def add(self, slots: Ints, values: Ints, numbers: Ints | None = None) -> None:
        entries = values.astype(np.int64, copy=False)
        if numbers is not None:
            entries = entries | _tags(numbers) << _VALUE_BITS
        _add(self._entries, self._added, self.tally, slots, entries)

    def withdraw(self, slots: Ints, numbers: Ints) -> None:
        """Take out the values that were added with these numbers, if they are still in."""
        for slot in {ALL, *slots.tolist()}:
            entries = self._oldest_first(slot)
            self._fill(slot, entries[~np.isin(entries >> _VALUE_BITS, _tags(numbers))])

    def recode(self, kinds: int, new_values: Callable[[Ints], Ints]) -> None:
        """Change each value. One that becomes negative is dropped."""
        self.tally = np.zeros((len(self.tally), kinds), np.int64)
        for slot in np.flatnonzero(self._added).tolist():
            entries = self._oldest_first(slot)
            values = new_values(entries & _VALUE)
            self._fill(slot, (entries & ~_VALUE | values)[values >= 0])

    def forget(self, slot: int) -> None:
        self.tally[slot] = self._added[slot] = 0

    def snapshot(self) -> list[Any]:
        used = map(self._oldest_first, range(len(np.trim_zeros(self._added, "b"))))
        return [entries.astype(np.min_scalar_type(entries.max(initial=0))) for entries in used]

    def restore(self, snapshot: list[Any]) -> None:
        for slot, entries in enumerate(snapshot):
            self._fill(slot, entries[-self._entries.shape[1] :].astype(np.int64))

    def _oldest_first(self, slot: int) -> Ints:
        return np.roll(self._entries[slot, : self._added[slot]], -self._added[slot])

    def _fill(self, slot: int, entries: Ints) -> None:
        self._entries[slot, : len(entries)], self._added[slot] = entries, len(entries)
        self.tally[slot] = np.bincount(entries & _VALUE, minlength=self.tally.shape[1])


def _tags(numbers: Ints) -> Ints:
    """Never 0, which is the tag of a value that has no number."""
    return numbers % (2**31 - 1) + 1


@compiled
def _add(windows: Any, added: Any, tally: Any, slots: Any, entries: Any) -> None:
    size = windows.shape[1]
    for i in range(len(entries)):
        for slot in (ALL, np.int64(slots[i])):
            place = added[slot] % size
            if added[slot] >= size:
                tally[slot, windows[slot, place] & _VALUE] -= 1
            windows[slot, place] = entries[i]
            tally[slot, entries[i] & _VALUE] += 1
            added[slot] += 1
            if slots[i] == ALL:
                break
