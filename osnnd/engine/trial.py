"""How a shadow model is doing beside the active one."""

from collections import OrderedDict
from typing import Any

from osnnd.engine.accuracy import Accuracy
from osnnd.engine.block import Part
from osnnd.model import Model
from osnnd.wire.fields import as_text

_MOST_UNPAIRED = 10_000


class Trial:
    def __init__(self, shadow: Model, window: int) -> None:
        self.shadow = shadow
        self.accuracy = Accuracy(window)
        self._compared = 0
        self._agreed = 0
        self._unpaired: OrderedDict[tuple[str, str], tuple[bool, str | None]] = OrderedDict()

    def compare(self, labels: list[str | None], shadow_labels: list[str | None]) -> None:
        """Take both models' answers to the same vectors."""
        self._compared += len(labels)
        self._agreed += sum(a == b for a, b in zip(labels, shadow_labels, strict=True))

    def pair(self, part: Part, labels: list[str | None], from_shadow: bool) -> None:
        """Take one model's answers; the other's come in other messages under the same ids."""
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
            **self.shadow.about.model_dump(include={"dim", "embedder", "features"}),
            "compared": self._compared,
            "agreed": self._agreed,
            **self.accuracy.report(),
        }
