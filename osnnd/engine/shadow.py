"""How a shadow model is doing beside the active one."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.search.neighbours import Neighbours
from osnnd.engine.drift.accuracy import Accuracy
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.feedback.ring import RECORD
from osnnd.engine.feedback.verdicts import Verdicts
from osnnd.engine.input.block import Part
from osnnd.engine.same_rows import ACTIVE, SHADOW, SameRows
from osnnd.model import Model
from osnnd.wire.fields import as_text

_MOST_UNPAIRED = 10_000


class Trial:
    """`active_number` is that of the active model's next result."""

    def __init__(self, config: Config, shadow: Model, active_number: int) -> None:
        self.shadow = shadow
        self.has_had_own_input = False
        self._window_truths = config.drift.window_truths
        self._recent = PendingResults(config.feedback)
        self._recent.enter(shadow)  # so that it follows a rename before its first result
        self._accuracy = Accuracy(1, self._window_truths)
        self.restart_comparing(active_number, {})

    def restart_comparing(self, active_number: int, renamed: Mapping[str, str]) -> None:
        """For another active model."""
        self._recent.answerers.rename(renamed)
        first_numbers = {ACTIVE: active_number, SHADOW: self._recent.next_number}
        self._same_rows = SameRows(self._window_truths, first_numbers)
        self._compared = 0
        self._agreed = 0
        self._unpaired: OrderedDict[tuple[str, str], tuple[bool, str | None]] = OrderedDict()

    def add_active_verdicts(self, verdicts: Verdicts) -> None:
        self._same_rows.add(ACTIVE, verdicts)

    def observe(self, part: Part, found: Neighbours | None, now: float) -> None:
        """Take the shadow's answers to `part`, and its feedback."""
        results = (
            self._recent.records_for(self.shadow, found, now) if found else np.zeros(0, RECORD)
        )
        for verdicts in self._recent.add(part, results, now):
            self._accuracy.follow(verdicts)
            self._same_rows.add(SHADOW, verdicts)

    def compare(self, labels: list[str | None], shadow_labels: list[str | None]) -> None:
        """Take both models' answers to the same vectors."""
        self._compared += len(labels)
        self._agreed += sum(a == b for a, b in zip(labels, shadow_labels, strict=True))

    def pair(self, part: Part, labels: list[str | None], from_shadow: bool) -> None:
        """Take one model's answers; the other's come in other messages under the same ids."""
        self.has_had_own_input |= from_shadow and bool(part)
        for source, row_id, label in zip(part.sources, part.ids, labels, strict=True):
            key = source, as_text(row_id)
            twin = self._unpaired.pop(key, None)
            if twin and twin[0] != from_shadow:
                self.compare([label], [twin[1]])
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
