"""AKS and AUS over the latest truths."""

from collections import deque
from collections.abc import Container
from typing import Any

from osnnd.core.measures import share, weighted_accuracy
from osnnd.wire.fields import Truth


class Accuracy:
    """Known and unknown truths have a window each, so that the rarer kind is not crowded out."""

    def __init__(self, window: int) -> None:
        self._known: deque[bool] = deque(maxlen=window)
        self._unknown: deque[bool] = deque(maxlen=window)

    def add(self, truth: Truth, label: str | None, classes: Container[Truth]) -> None:
        """Judge an answer by the classes of the model that gave it."""
        if truth in classes:
            self._known.append(label == truth)
        else:
            self._unknown.append(label is None)

    def report(self) -> dict[str, Any]:
        aks, aus = (share(sum(window), len(window)) for window in (self._known, self._unknown))
        return {
            "aks": aks,
            "aus": aus,
            "na": weighted_accuracy(aks, aus),
            "known_truths": len(self._known),
            "unknown_truths": len(self._unknown),
        }
