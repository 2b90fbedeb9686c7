"""The accuracy of the active model and of its shadow on the rows that both have answered."""

from collections import OrderedDict
from typing import Any

import numpy as np

from osnnd.engine.drift.accuracy import Accuracy
from osnnd.engine.feedback.verdicts import Verdicts
from osnnd.limits import MAX_FEEDBACK_ITEMS

SIDES = ACTIVE, SHADOW = "active", "shadow"
_MOST_UNPAIRED = MAX_FEEDBACK_ITEMS + 10_000  # a control request is judged a side at a time


class SameRows:
    """Pairs the two models' verdicts by source and id. One that finds no partner is left out."""

    def __init__(self, window_truths: int, first_numbers: dict[str, int]) -> None:
        """Each side's results before its number in `first_numbers` are left out too."""
        self._first_numbers = first_numbers
        self._accuracy = {side: Accuracy(1, window_truths) for side in SIDES}
        self._unpaired: OrderedDict[int, tuple[str, list[tuple[int, ...]]]] = OrderedDict()
        self._unpaired_count = 0

    def add(self, side: str, verdicts: Verdicts) -> None:
        ours = verdicts.numbers >= self._first_numbers[side]
        if verdicts.withdrawn:
            self._accuracy[side].follow(verdicts._replace(slots=0 * verdicts.slots), ours)
            return
        columns = verdicts.numbers, verdicts.truths >= 0, verdicts.outcomes
        rows = zip(*(column[ours].tolist() for column in columns), strict=True)
        pairs = [
            (row, partner)
            for key, row in zip(verdicts.keys[ours].tolist(), rows, strict=True)
            if (partner := self._partner(side, key, row))
        ]
        if pairs:
            sides = (side, SHADOW if side == ACTIVE else ACTIVE)
            for its_side, paired in zip(sides, zip(*pairs, strict=True), strict=True):
                numbers, known, outcomes = np.array(paired).T
                slots = np.zeros(len(pairs), np.uint8)
                self._accuracy[its_side].add(slots, numbers, known > 0, outcomes)

    def figures(self) -> dict[str, Any]:
        return {side: accuracy.figures() for side, accuracy in self._accuracy.items()}

    def _partner(self, side: str, key: int, row: tuple[int, ...]) -> tuple[int, ...] | None:
        """The other side's oldest verdict under this key. Without one, the row waits."""
        waiting_side, waiting = self._unpaired.setdefault(key, (side, []))
        if waiting_side != side:
            self._unpaired_count -= 1
            if len(waiting) == 1:
                del self._unpaired[key]
            return waiting.pop(0)
        if waiting and waiting[-1][0] == row[0]:  # a correction of the truth that waits
            waiting[-1] = row
            return None
        waiting.append(row)
        self._unpaired_count += 1
        while self._unpaired_count > _MOST_UNPAIRED:
            self._unpaired_count -= len(self._unpaired.popitem(last=False)[1][1])
        return None
