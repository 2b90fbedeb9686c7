"""From a query's neighbours to its answer: the paper's rule and its variants."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery import Gallery
from osnnd.core.neighbours import Hidden, Neighbours, WithSecond
from osnnd.core.types import NONE, Floats, Ints, Progress

RuleName: TypeAlias = Literal[
    "ratio", "blend", "cv", "maxmin", "meanmin", "medmin", "max", "mean", "med"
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
    typical: Floats | None = None  # for each class, a distance within which any score is accepted
    far_distance: float = 0.0  # an unknown that is nearer than this is only ambiguous
    rivalless: bool = False  # with fewer than two classes, only `max_distance` can accept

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
        return np.where(self.hurdles(found) <= self.threshold, found.code, NONE)

    def scores(self, found: Neighbours) -> Floats:
        """What the threshold is applied to; with one class, what `max_distance` is."""
        if self.rivalless:
            return found.distance
        if self.name != "blend":
            return found.ratio
        # As d1 / sqrt(d2), but no step can overflow.
        blend = np.sqrt(found.distance) * np.sqrt(found.ratio)
        return np.where(found.other_distance > 0, blend, LARGEST)

    def hurdles(self, found: Neighbours) -> Floats:
        """The least threshold that would accept each query: infinite if none would."""
        if self.rivalless:
            hurdles = np.full(len(found.code), np.inf if self.max_distance is None else 0.0)
        else:
            hurdles = self.scores(found)
        if self.typical is not None and not self.rivalless:
            hurdles = np.where(found.distance <= self.typical[found.code], 0.0, hurdles)
        if isinstance(found, WithSecond) and not self.rivalless:
            hurdles = np.where(found.second_code == found.code, hurdles, np.inf)
        if self.max_distance is not None:
            hurdles = np.where(found.distance <= self.max_distance, hurdles, np.inf)
        return hurdles

    def reasons(self, found: Neighbours, answers: Ints) -> NDArray[np.object_]:
        """For an unknown, whether it lies among the known classes or far from them; else None."""
        reach = min(self.far_distance, LARGEST if self.max_distance is None else self.max_distance)
        among = (found.distance <= reach) & (found.other_row != NONE)
        return _REASONS[np.where(answers == NONE, among, -1)]


def largest_threshold(rule: str) -> float:
    """The blend has units, and every other score is a ratio."""
    return LARGEST if rule == "blend" else 1.0
