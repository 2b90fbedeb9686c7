"""Which classes lost the most of the latest truths."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from osnnd.core.types import NONE, Mask
from osnnd.engine.drift.windows import ALL, Windows
from osnnd.engine.feedback.verdicts import MISNAMED, OUTCOMES, REJECTED, Verdicts

_WORST_CLASSES = 5


class ClassLosses:
    """One window of known truths, tallied by class and outcome."""

    def __init__(self, classes: Sequence[str], size: int) -> None:
        self.window = Windows(1, size, OUTCOMES * len(classes))
        self._number(classes)

    def add(self, verdicts: Verdicts, rows: Mask) -> None:
        rows = rows & (verdicts.truths >= 0)
        truths, numbers = verdicts.truths[rows], verdicts.numbers[rows]
        slots = np.zeros(len(truths), np.uint8)
        if verdicts.withdrawn:
            return self.window.withdraw(slots, numbers)
        if verdicts.classes is not self._classes:  # it was answered before an edit
            names = (verdicts.classes[code] for code in truths.tolist())
            truths = np.array([self._code_of.get(name, NONE) for name in names], np.int64)
        held, values = truths != NONE, OUTCOMES * truths + verdicts.outcomes[rows]
        return self.window.add(slots[held], values[held], numbers[held])

    def follow_edit(self, classes: Sequence[str], renamed: Mapping[str, str]) -> None:
        former = self._classes
        self._number(classes)
        codes = np.array([self._code_of.get(renamed.get(n, n), NONE) for n in former], np.int64)
        self.window.recode(
            OUTCOMES * len(classes), lambda old: OUTCOMES * codes[old // OUTCOMES] + old % OUTCOMES
        )

    def worst(self) -> list[dict[str, Any]]:
        tally = self.window.tally[ALL].reshape(-1, OUTCOMES)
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
        self._code_of = {name: code for code, name in enumerate(classes)}
