"""The truths that wait for the next step of learning, with their vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from osnnd.core.types import Ints
from osnnd.model.learning import Batch, Examples

_MOST_TRUTHS, _MOST_BYTES = 20_000, 32 << 20
_MOST_CORRECTIONS = 100_000


class Inbox:
    """Each arrival has the next serial. If there are too many, the oldest go."""

    def __init__(self) -> None:
        self.serial = 0
        self.pushed_out = 0
        self._arrivals: dict[int, Examples] = {}
        self._corrected: dict[int, int] = {}  # by result number
        self._truths = self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._arrivals or self._corrected)

    def add(self, examples: Examples) -> None:
        self.serial += 1
        self._keep(self.serial, examples.with_facts(serial=self.serial))

    def withdraw(self, numbers: Ints) -> None:
        self.serial += 1
        if len(self._corrected) < _MOST_CORRECTIONS:
            self._corrected |= dict.fromkeys(numbers.tolist(), self.serial)
        else:
            self.pushed_out += len(numbers)

    def batch(self) -> Batch:
        return Batch(
            Examples.joined([*self._arrivals.values()]), dict(self._corrected), self.serial
        )

    def drop_through(self, serial: int) -> None:
        for old in [old for old in self._arrivals if old <= serial]:
            self._drop(old)
        self._corrected = {number: its for number, its in self._corrected.items() if its > serial}

    def change(self, changed: Callable[[Examples], Examples]) -> None:
        for serial, old in list(self._arrivals.items()):
            self._drop(serial)
            self._keep(serial, changed(old))

    def stored(self, since: int = 0) -> dict[str, Any]:
        """What came after this serial."""
        arrivals = [examples for serial, examples in self._arrivals.items() if serial > since]
        corrected = [pair for pair in self._corrected.items() if pair[1] > since]
        return {
            "serial": self.serial,
            "examples": Examples.joined(arrivals).stored(),
            "corrected": np.array(corrected, np.int64).reshape(-1, 2),
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.serial = stored["serial"]
        self._corrected |= dict(stored["corrected"].tolist())
        if len(examples := Examples.restored(stored["examples"])):
            self._keep(self.serial, examples)

    def _keep(self, serial: int, examples: Examples) -> None:
        self._arrivals[serial] = examples
        self._truths, self._bytes = self._truths + len(examples), self._bytes + _size(examples)
        while len(self._arrivals) > 1 and (
            self._truths > _MOST_TRUTHS or self._bytes > _MOST_BYTES
        ):
            self.pushed_out += len(self._arrivals[oldest := next(iter(self._arrivals))])
            self._drop(oldest)

    def _drop(self, serial: int) -> None:
        examples = self._arrivals.pop(serial)
        self._truths, self._bytes = self._truths - len(examples), self._bytes - _size(examples)


def _size(examples: Examples) -> int:
    return examples.vectors.nbytes + sum(len(meta) for _, _, meta in examples.notes if meta)
