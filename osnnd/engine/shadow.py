"""How a shadow model is doing beside the active one."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from osnnd.config.schema import Config
from osnnd.core.search.neighbours import Neighbours
from osnnd.engine.drift.accuracy import Accuracy
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.feedback.ring import RECORD
from osnnd.engine.feedback.verdicts import Verdicts
from osnnd.engine.input.block import Block, Part
from osnnd.engine.same_rows import ACTIVE, SHADOW, SameRows
from osnnd.model import Model
from osnnd.wire.fields import Id, LateTruth, as_text

_MOST_UNPAIRED = 10_000


class ShadowComparison:
    """Counts how often the two agree, and judges the shadow by the same truths.

    `active_number` is that of the active model's next result.
    """

    def __init__(self, config: Config, shadow: Model, active_number: int) -> None:
        self.shadow = shadow
        self.has_had_own_input = False
        self._window_truths = config.drift.window_truths
        self._pending = PendingResults(config.feedback)
        self._pending.enter(shadow)  # so that it follows a rename before its first result
        self._accuracy = Accuracy(1, self._window_truths)
        self.restart(active_number, {})

    def restart(self, active_number: int, renamed: Mapping[str, str]) -> None:
        """For another active model."""
        self._pending.answerers.rename(renamed)
        first_numbers = {ACTIVE: active_number, SHADOW: self._pending.next_number}
        self._same_rows = SameRows(self._window_truths, first_numbers)
        self._compared = 0
        self._agreed = 0
        self._unpaired: OrderedDict[tuple[str, str], tuple[bool, str | None]] = OrderedDict()

    def add_active_verdicts(self, verdicts: Verdicts) -> None:
        self._same_rows.add(ACTIVE, verdicts)

    def record(
        self, block: Block, labels: list[str | None], found: Neighbours | None, now: float
    ) -> None:
        """Take the active model's labels for a block, and the shadow's neighbours."""
        part, shadow_labels = block.for_shadow, self.shadow.answer(found).labels if found else []
        if block.served.shadow_has_own_input:
            self._pair(block.live, labels, from_shadow=False)
            self._pair(part, shadow_labels, from_shadow=True)
        elif found:
            self._compare(labels, shadow_labels)
        results = (
            self._pending.records_for(self.shadow, found, now) if found else np.zeros(0, RECORD)
        )
        if part.marks:  # a track's truth has the number of the active model's result, not ours
            by_id = [(after, LateTruth(*truth[:3])) for after, truth in part.feedback]
            part = replace(part, feedback=[*by_id])
        for verdicts in self._pending.add(part, results, now):
            self._accuracy.follow(verdicts)
            self._same_rows.add(SHADOW, verdicts)

    def retract(self, source: str, row_id: Id, now: float) -> None:
        if verdicts := self._pending.retract(source, row_id, now):
            self._accuracy.follow(verdicts)
            self._same_rows.add(SHADOW, verdicts)

    def _compare(self, labels: list[str | None], shadow_labels: list[str | None]) -> None:
        """Take both models' answers to the same vectors."""
        self._compared += len(labels)
        self._agreed += sum(a == b for a, b in zip(labels, shadow_labels, strict=True))

    def _pair(self, part: Part, labels: list[str | None], from_shadow: bool) -> None:
        """Take one model's answers; the other's come in other messages under the same ids."""
        self.has_had_own_input |= from_shadow and bool(part)
        for source, row_id, label in zip(part.sources, part.ids, labels, strict=True):
            key = source, as_text(row_id)
            twin = self._unpaired.pop(key, None)
            if twin and twin[0] != from_shadow:
                self._compare([label], [twin[1]])
            else:
                self._unpaired[key] = from_shadow, label
                if len(self._unpaired) > _MOST_UNPAIRED:
                    self._unpaired.popitem(last=False)

    def report(self) -> dict[str, Any]:
        return {
            "model": self.shadow.id,
            **self.shadow.input_facts(),
            "compared": self._compared,
            "agreed": self._agreed,
            **self._accuracy.figures(),
            "same_rows": self._same_rows.figures(),
        }
