"""AKS, AUS and their parts over the latest truths, with counts and confidence intervals."""

from typing import Any

from osnnd.core.measures import share, weighted_accuracy, wilson_interval
from osnnd.core.types import Ints, Mask
from osnnd.engine.drift.windows import ALL, Windows
from osnnd.engine.feedback.verdicts import MISNAMED, OUTCOMES, REJECTED, RIGHT, Verdicts


class Accuracy:
    """Known and unknown truths have a window each, so that the rarer kind is not crowded out."""

    def __init__(self, slots: int, size: int) -> None:
        self.windows = {
            "known": Windows(slots, size, OUTCOMES),
            "unknown": Windows(slots, size, OUTCOMES),
        }

    def follow(self, verdicts: Verdicts, rows: Mask | slice = slice(None)) -> None:
        slots, numbers = verdicts.slots[rows], verdicts.numbers[rows]
        if verdicts.withdrawn:
            for window in self.windows.values():
                window.withdraw(slots, numbers)
        else:
            self.add(slots, numbers, verdicts.truths[rows] >= 0, verdicts.outcomes[rows])

    def add(self, slots: Ints, numbers: Ints, known: Mask, outcomes: Ints) -> None:
        for window, its in zip(self.windows.values(), (known, ~known), strict=True):
            window.add(slots[its], outcomes[its], numbers[its])

    def figures(self, slot: int = ALL) -> dict[str, Any]:
        known, unknown = (window.tally[slot].tolist() for window in self.windows.values())
        counts = {
            "aks": (known[RIGHT], sum(known)),
            "aus": (unknown[RIGHT], sum(unknown)),
            "mis": (known[MISNAMED], sum(known)),
            "fu": (known[REJECTED], sum(known)),
        }
        values = {name: share(*count) for name, count in counts.items()}
        intervals = {name: wilson_interval(*count) for name, count in counts.items()}
        values["na"] = weighted_accuracy(values["aks"], values["aus"])
        intervals["na"] = None
        if (a := intervals["aks"]) and (b := intervals["aus"]):
            intervals["na"] = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2]  # errs on the wide side
        totals = {"known_truths": sum(known), "unknown_truths": sum(unknown)}
        return {**values, **totals, "intervals": intervals}
