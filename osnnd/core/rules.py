"""From a query's neighbours to its answer: the paper's rule and its variants."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery import Gallery
from osnnd.core.search.neighbours import Hidden, Neighbours, WithSecond
from osnnd.core.types import NONE, Floats, Ints, Progress

RuleName: TypeAlias = Literal[
    "ratio", "blend", "relative", "cv", "maxmin", "meanmin", "medmin", "max", "mean", "med"
]
RULES: tuple[RuleName, ...] = get_args(RuleName)
LARGEST = float(np.finfo(np.float64).max)  # stands for infinity, which JSON cannot carry
_REASONS = np.array(["far", "ambiguous", None], dtype=object)


@dataclass(frozen=True, eq=False)
class Rule:
    """Accept a query whose score is at most `threshold`, and whose distance `max_distance`."""

    name: RuleName
    threshold: float
    max_distance: float | None = None
    typical: Floats | None = None  # a distance for each class, for the rules that have one
    far_distance: float = 0.0  # an unknown that is nearer than this is only ambiguous
    single_class: bool = False  # with fewer than two classes, only `max_distance` can accept

    @property
    def needs_second(self) -> bool:
        return self.name == "cv"

    def search(
        self,
        gallery: Gallery,
        queries: Floats,
        hidden: Hidden | None = None,
        progress: Progress | None = None,
        threads: int = 1,
    ) -> Neighbours:
        """The neighbours that this rule needs."""
        found = gallery.search(queries, hidden, progress, threads)
        if not self.needs_second:
            return found
        if hidden:
            hidden = hidden.and_row(found.row, len(gallery.rows))
        hidden = hidden or Hidden(found.row, np.full(len(queries), NONE))
        return WithSecond.of(found, gallery.search(queries, hidden, progress, threads))

    def answers(self, found: Neighbours) -> Ints:
        """Each query's class, or `NONE`."""
        return np.where(self.critical_thresholds(found) <= self.threshold, found.code, NONE)

    def scores(self, found: Neighbours) -> Floats:
        """What the threshold is applied to; with one class, what `max_distance` is."""
        if self.single_class:
            return found.distance
        if self.name == "blend":  # d1 / sqrt(d2), in steps that cannot overflow
            scores = np.sqrt(found.distance) * np.sqrt(found.ratio)
        elif self.name == "relative" and self.typical is not None:
            with np.errstate(over="ignore"):
                scores = np.square(found.ratio) * found.distance / self.typical[found.code]
            scores = np.minimum(scores, LARGEST)
        else:
            return found.ratio
        return np.where(found.other_distance > 0, scores, LARGEST)

    def critical_thresholds(self, found: Neighbours) -> Floats:
        """The least threshold that would accept each query: infinite if none would."""
        if self.single_class:
            critical_thresholds = np.full(
                len(found.code), np.inf if self.max_distance is None else 0.0
            )
        elif self.name == "cv":
            assert isinstance(found, WithSecond)
            critical_thresholds = np.where(found.second_code == found.code, found.ratio, np.inf)
        elif self.name != "relative" and self.typical is not None:  # a variant rescues the near
            critical_thresholds = np.where(
                found.distance <= self.typical[found.code], 0.0, found.ratio
            )
        else:
            critical_thresholds = self.scores(found)
        if self.max_distance is not None:
            critical_thresholds = np.where(
                found.distance <= self.max_distance, critical_thresholds, np.inf
            )
        return critical_thresholds

    def reasons(self, found: Neighbours, answers: Ints) -> NDArray[np.object_]:
        """For an unknown, whether it lies among the known classes or far from them; else None."""
        reach = min(self.far_distance, LARGEST if self.max_distance is None else self.max_distance)
        among = (found.distance <= reach) & (found.other_row != NONE)
        return _REASONS[np.where(answers == NONE, among, -1)]


def is_a_ratio(rule: str) -> bool:
    """Whether the score is the paper's, which its search and its default threshold are made for."""
    return rule not in ("blend", "relative")


def check_threshold(rule: str, threshold: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= largest_threshold(rule)):
        span = "from 0 to 1" if is_a_ratio(rule) else "at least 0"
        raise ValueError(f"Under the {rule} rule a threshold is {span}; got {threshold!r}.")


def largest_threshold(rule: str) -> float:
    return 1.0 if is_a_ratio(rule) else math.nextafter(LARGEST, 0)
