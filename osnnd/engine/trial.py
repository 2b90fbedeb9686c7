"""How a shadow model is doing beside the active one."""

from collections import OrderedDict
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.neighbours import Neighbours
from osnnd.engine.block import Part
from osnnd.engine.drift.accuracy import Accuracy
from osnnd.engine.drift.recent import Recent
from osnnd.engine.drift.ring import RECORD
from osnnd.model import Model
from osnnd.wire.fields import as_text

_MOST_UNPAIRED = 10_000


class Trial:
    def __init__(self, config: Config, shadow: Model) -> None:
        self.shadow = shadow
        self._recent = Recent(config.feedback)
        self._accuracy = Accuracy(shadow.about.classes, 1, config.drift.window_truths)
        self.has_had_own_input = False
        self.restart_comparing()

    def restart_comparing(self) -> None:
        """For another active model."""
        self._compared = 0
        self._agreed = 0
        self._unpaired: OrderedDict[tuple[str, str], tuple[bool, str | None]] = OrderedDict()

    def observe(self, part: Part, found: Neighbours | None, now: float) -> None:
        """Take the shadow's answers to `part`, and its feedback."""
        results = (
            self._recent.records_for(self.shadow, found, now) if found else np.zeros(0, RECORD)
        )
        for verdicts in self._recent.add(part, results, now):
            self._accuracy.add(verdicts)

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
        }
