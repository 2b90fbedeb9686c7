"""What one method scored on one draw, and the means over draws."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, TypeAlias, TypeVar

from osnnd.core.measures import openness
from osnnd.study.methods import Entry

K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound="Case")

Scores: TypeAlias = dict[str, float | None]

MEASURES = {
    "na": "NA",
    "osfm_macro": "OSFM macro",
    "osfm_micro": "OSFM micro",
    "aks": "AKS",
    "aus": "AUS",
    "mis": "MIS",
    "fu": "FU",
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
}


@dataclass(frozen=True)
class Case:
    """What a result is for: a data set, a method, and the numbers of known and unknown classes."""

    dataset: str
    entry: Entry
    known_classes: int
    unknown_classes: int

    @property
    def openness_scheirer(self) -> float:
        return openness(self.known_classes, self.known_classes + self.unknown_classes, "scheirer")

    def record(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "method": self.entry.method,
            "variant": self.entry.variant,
            "search": self.entry.search,
            "known_classes": self.known_classes,
            "unknown_classes": self.unknown_classes,
            "openness": openness(self.known_classes, self.known_classes + self.unknown_classes),
            "openness_scheirer": self.openness_scheirer,
        }


@dataclass(frozen=True)
class Result(Case):
    """The scores of one case on one draw."""

    draw: int
    scores: Scores = field(default_factory=dict)  # empty if the method could not run
    training_rows: int = 0
    test_rows: int = 0
    choice: str = ""
    note: str = ""  # why it could not run, or what it warned of

    def record(self) -> dict[str, Any]:
        return {
            **super().record(),
            "draw": self.draw,
            **{name: self.scores.get(name) for name in MEASURES},
            "training_rows": self.training_rows,
            "test_rows": self.test_rows,
            "choice": self.choice,
            "note": self.note,
        }


@dataclass(frozen=True)
class Mean(Case):
    """The mean scores of one case over its draws, with their standard deviations."""

    draws: int  # on which the method could run
    scores: Scores
    deviations: Scores
    note: str

    def record(self) -> dict[str, Any]:
        return {
            **super().record(),
            "draws": self.draws,
            **self.scores,
            "deviations": self.deviations,
            "note": self.note or None,
        }


def means(results: Iterable[Result]) -> list[Mean]:
    cases = grouped(results, lambda r: (r.dataset, r.entry, r.known_classes, r.unknown_classes))
    found = []
    for case, draws in cases.items():
        values = {
            name: [value for r in draws if (value := r.scores.get(name)) is not None]
            for name in MEASURES
        }
        found.append(
            Mean(
                *case,
                draws=sum(bool(r.scores) for r in draws),
                scores={name: fmean(v) if v else None for name, v in values.items()},
                deviations={name: stdev(v) if len(v) > 1 else None for name, v in values.items()},
                note=" ".join(dict.fromkeys(r.note for r in draws if r.note)),
            )
        )
    return found


def distinct_notes(results: Iterable[Result]) -> list[str]:
    """Each distinct note once, with the methods and the number of draws that it concerns."""
    lines = []
    noted = grouped((r for r in results if r.note), lambda r: (r.dataset, r.note))
    for (dataset, note), cases in noted.items():
        entries = ", ".join(dict.fromkeys(str(r.entry) for r in cases))
        draws = len({(r.known_classes, r.draw) for r in cases})
        lines.append(f"{dataset}: {entries}, on {draws} draw{'s' * (draws > 1)}: {note}")
    return lines


def grouped(cases: Iterable[R], key: Callable[[R], K]) -> dict[K, list[R]]:
    """The cases by key, in the order of first appearance."""
    groups: dict[K, list[R]] = {}
    for case in cases:
        groups.setdefault(key(case), []).append(case)
    return groups
