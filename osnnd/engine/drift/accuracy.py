"""AKS, AUS and their parts over the latest truths, with counts and confidence intervals."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from osnnd.core.measures import share, weighted_accuracy
from osnnd.core.types import NONE, Ints, Mask
from osnnd.engine.drift.recent import Verdicts
from osnnd.engine.drift.windows import ALL, Windows
from osnnd.wire.fields import Truth

RIGHT, MISNAMED, REJECTED = range(3)  # an unknown vector that gets a class is misnamed too
_OUTCOMES = 3
_Z = 1.959964  # for 95% intervals
_WORST_CLASSES = 5


def outcomes(verdicts: Verdicts) -> Ints:
    wrong = np.where(verdicts.answers == NONE, REJECTED, MISNAMED)
    return np.where(verdicts.answers == verdicts.truths, RIGHT, wrong)


class Accuracy:
    """Known and unknown truths have a window each, so that the rarer kind is not crowded out."""

    def __init__(self, classes: Sequence[str], slots: int, size: int) -> None:
        self._size = size
        self.windows = {
            "known": Windows(slots, size, _OUTCOMES),
            "unknown": Windows(slots, size, _OUTCOMES),
        }
        self._number(classes)

    def add(self, verdicts: Verdicts, counted: Mask | slice = slice(None)) -> None:
        truths, slots = verdicts.truths[counted], verdicts.slots[counted]
        known, outcome = truths != NONE, outcomes(verdicts)[counted]
        self.windows["known"].add(slots[known], outcome[known])
        self.windows["unknown"].add(slots[~known], outcome[~known])
        if verdicts.classes is not self._classes:  # it was answered before an edit
            truths = np.array([self._code_of.get(name, NONE) for name in verdicts.names])[counted]
            known &= truths != NONE
        self.by_class.add(np.zeros_like(slots[known]), (_OUTCOMES * truths + outcome)[known])

    def reclassify(self, classes: Sequence[str], renamed: Mapping[str, str]) -> None:
        """Carry the tallies of each class over to an edited model."""
        former, window = self._classes, self.by_class.snapshot()
        self._number(classes)
        codes = np.array([self._code_of.get(renamed.get(name, name), NONE) for name in former])
        for values in window:
            truths = codes[values // _OUTCOMES]
            self.by_class.restore([(_OUTCOMES * truths + values % _OUTCOMES)[truths != NONE]])

    def figures(self, slot: int = ALL) -> dict[str, Any]:
        known, unknown = (window.tally[slot].tolist() for window in self.windows.values())
        counts = {
            "aks": (known[RIGHT], sum(known)),
            "aus": (unknown[RIGHT], sum(unknown)),
            "mis": (known[MISNAMED], sum(known)),
            "fu": (known[REJECTED], sum(known)),
        }
        values = {name: share(*count) for name, count in counts.items()}
        intervals = {name: _wilson_interval(*count) for name, count in counts.items()}
        values["na"] = weighted_accuracy(values["aks"], values["aus"])
        intervals["na"] = None
        if (a := intervals["aks"]) and (b := intervals["aus"]):
            intervals["na"] = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2]  # errs on the wide side
        totals = {"known_truths": sum(known), "unknown_truths": sum(unknown)}
        return {**values, **totals, "intervals": intervals}

    def worst_classes(self) -> list[dict[str, Any]]:
        """Those that lost the most truths in the window."""
        tally = self.by_class.tally[ALL].reshape(-1, _OUTCOMES)
        lost = tally[:, MISNAMED] + tally[:, REJECTED]
        losers = np.flatnonzero(lost)
        return [
            {
                "class": self._classes[code],
                "truths": int(tally[code].sum()),
                "misnamed": int(tally[code, MISNAMED]),
                "rejected": int(tally[code, REJECTED]),
            }
            for code in losers[np.argsort(-lost[losers], kind="stable")][:_WORST_CLASSES]
        ]

    def _number(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._code_of: dict[Truth, int] = {name: code for code, name in enumerate(classes)}
        self.by_class = Windows(1, self._size, _OUTCOMES * len(classes))


def _wilson_interval(count: int, total: int) -> list[float] | None:
    if not total:
        return None
    middle = count + _Z**2 / 2
    spread = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((middle + side * spread) / (total + _Z**2) for side in (-1, 1))
    return [low if count else 0.0, high if count < total else 1.0]
