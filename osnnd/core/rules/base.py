"""The interface of a rule, and the steps that all rules share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery import Gallery
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.training import Training
from osnnd.core.types import LARGEST, NONE, Floats, Ints, Progress

_REASONS = np.array(["far", "ambiguous", None], dtype=object)


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """Accepts a query whose score is within `threshold` and whose distance within `max_distance`.

    A subclass must define `_score`. If it learns numbers, it names them in `learns_per_class` or
    `learns_overall` and sets them in `fit`. If it needs the k nearest rows, it sets
    `nearest_rows`, and reads their vectors in `weigh`. For any other neighbours, it overrides
    `find`.
    """

    is_ratio: ClassVar[bool] = False  # the paper's search and the estimate suit only d1 / d2
    default_threshold: ClassVar[float | None] = None  # if set, it takes the place of a search
    nearest_rows: ClassVar[int] = 0
    tried_by_auto: ClassVar[bool] = False
    overruled_by: ClassVar[str] = "threshold"  # what decided, if the score alone would disagree
    learns_per_class: ClassVar[tuple[str, ...]] = ()  # keys of `learnt`, and of the model's header
    learns_overall: ClassVar[tuple[str, ...]] = ()

    name: str
    threshold: float
    max_distance: float | None = None
    far_distance: float = 0.0  # an unknown that is nearer than this is only ambiguous
    single_class: bool = False  # with fewer than two classes, only `max_distance` can accept
    negatives: bool = False  # the rows of class 0 are strangers
    learnt: Mapping[str, Floats] = field(default_factory=dict)  # finite, one-dimensional arrays

    @abstractmethod
    def _score(self, found: Neighbours) -> Floats:
        """A score from 0 to `LARGEST` for each query. Lower is more surely known."""

    def _critical_threshold(self, found: Neighbours) -> Floats:
        """The score, unless the rule has a further test that can overrule it."""
        return self._score(found)

    def best_classes(self, found: Neighbours) -> Ints:
        """The class that each query gets if it is accepted."""
        return found.code

    def fit(self, training: Training, recognised: Callable[[], Neighbours]) -> Self:
        """A copy that has its `learnt` numbers.

        `recognised` gives the neighbours of the held-out rows whose nearest class was their own.
        """
        return self

    def after_edit(self, gallery: Gallery, successors: Ints, changed: Ints) -> Self:
        """A copy for an edited gallery, in which the classes `changed` have gained or lost rows.

        `successors` has each former class's new code, or `NONE`. The threshold was found for the
        learnt numbers, so they stay. Merged classes take the larger, and a new class the median.
        """
        learnt, stays = dict(self.learnt), successors != NONE
        for key in self.learns_per_class:
            before, after = learnt[key], np.full(len(gallery.class_sizes), np.nan)
            np.fmax.at(after, successors[stays], before[stays])
            learnt[key] = np.where(np.isnan(after), np.median(before) if len(before) else 1, after)
        return replace(self, learnt=learnt)

    def search(
        self,
        gallery: Gallery,
        queries: Floats,
        excluded: Exclusion | None = None,
        progress: Progress | None = None,
        threads: int = 1,
    ) -> Neighbours:
        """All that this rule needs to answer the queries."""
        found = self.find(gallery, queries, excluded, progress, threads)
        found = self.weigh(gallery, found, threads)
        # A negative that is nearest changes places with the nearest known row.
        if self.negatives and len(at := np.flatnonzero(found.code == 0)):
            found.code[at], found.ratio[at] = gallery.codes[found.other_row[at]], 1.0
            for own, other in (found.row, found.other_row), (found.distance, found.other_distance):
                own[at], other[at] = other[at], own[at]
        return found

    def find(
        self,
        gallery: Gallery,
        queries: Floats,
        excluded: Exclusion | None = None,
        progress: Progress | None = None,
        threads: int = 1,
    ) -> Neighbours:
        """The first step of `search`."""
        return gallery.search(queries, excluded, progress, threads, self.nearest_rows)

    def weigh(self, gallery: Gallery, found: Neighbours, threads: int = 1) -> Neighbours:
        """For a rule that reads the vectors of the rows that it found."""
        return found

    def is_compiled(self) -> bool:
        """Whether `weigh` could start without waiting for the compiler."""
        return True

    def answers(self, found: Neighbours) -> Ints:
        """Each query's class, or `NONE`."""
        accepted = self.critical_thresholds(found) <= self.threshold
        return np.where(accepted, self.best_classes(found), NONE)

    def scores(self, found: Neighbours) -> Floats:
        """What the threshold is applied to. With one class, it is the distance."""
        return found.distance if self.single_class else self._score(found)

    def critical_thresholds(self, found: Neighbours) -> Floats:
        """The least threshold that would accept each query. It is infinite if none would."""
        if self.single_class:
            least = np.full(len(found.code), np.inf if self.max_distance is None else 0.0)
        else:
            least = self._critical_threshold(found)
        if self.negatives:
            is_stranger = (found.other_distance < found.distance) | (self.best_classes(found) == 0)
            least = np.where(is_stranger, np.inf, least)
        if self.max_distance is None:
            return least
        return np.where(found.distance <= self.max_distance, least, np.inf)

    def reasons(self, found: Neighbours, answers: Ints) -> NDArray[np.object_]:
        """For an unknown, whether it lies among the known classes or far from them; else None."""
        limit = min(self.far_distance, LARGEST if self.max_distance is None else self.max_distance)
        among = (found.distance <= limit) & (found.other_row != NONE)
        if self.negatives:
            among &= found.distance <= found.other_distance
        return _REASONS[np.where(answers == NONE, among, -1)]

    def decided_by(self, accepted: bool, score: float, distance: float) -> str:
        """The name of the test that settled one query's answer."""
        if self.single_class:
            is_limited = self.max_distance is not None and distance >= 0
            return "max_distance" if is_limited else "too_few_classes"
        if self.max_distance is not None and distance > self.max_distance:
            return "max_distance"
        if accepted == (score <= self.threshold):
            return "threshold"
        return "negative" if self.negatives and not accepted else self.overruled_by

    def stored(self) -> dict[str, Any]:
        """The rule as plain values, under the keys that model files and state folders use."""
        return {
            "rule": self.name,
            "threshold": self.threshold,
            "max_distance": self.max_distance,
            "far_distance": self.far_distance,
            "negatives": self.negatives,
            **{key: tuple(numbers.tolist()) for key, numbers in self.learnt.items()},
        }

    def check(self, classes: int) -> None:
        """Raise `ValueError` unless this rule could have been fitted to so many classes."""
        self.check_threshold(self.name, self.threshold)
        if any(len(self.learnt[key]) != classes for key in self.learns_per_class):
            raise ValueError("the rule's numbers do not match the classes")

    @classmethod
    def learnt_keys(cls) -> tuple[str, ...]:
        return *cls.learns_per_class, *cls.learns_overall

    @classmethod
    def largest_threshold(cls) -> float:
        return 1.0 if cls.is_ratio else math.nextafter(LARGEST, 0)

    @classmethod
    def check_threshold(cls, name: str, threshold: Any) -> None:
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= cls.largest_threshold()):
            span = "from 0 to 1" if cls.is_ratio else "at least 0"
            raise ValueError(f"Under the {name} rule a threshold is {span}; got {threshold!r}.")
