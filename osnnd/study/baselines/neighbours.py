"""Nearest neighbour, plain and with a threshold on the distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from osnnd.core.types import Floats, Ints
from osnnd.study.baselines.base import Baseline, Choices, Scorer
from osnnd.study.baselines.training_set import Queries, TrainingSet

_CANDIDATES = 100


class NN(Baseline):
    """The nearest row's class, and never unknown. With one vector a sample, NBNN is this too."""

    def _thresholds(self, sample: TrainingSet) -> Choices:
        return float(np.finfo(float).min)

    def _learn(self, sample: TrainingSet, **setting: Any) -> Scorer:
        return _Similarity(sample.members)


@dataclass(eq=False, repr=False, kw_only=True)
class TNN(NN):
    """The nearest row's class if that row is within `radius`.

    By default 100 radii are tried, from 0 to the diagonal of the unit cube, or of the rows' own
    box if they lie outside it. With `per_class`, each class has its own.
    """

    radius: Choices | None = None
    per_class: bool = True

    def _thresholds(self, sample: TrainingSet) -> Choices:
        return [-float(radius) for radius in self._radii(sample)]

    def _choose(self, sample: TrainingSet) -> tuple[Any, float]:
        if not self.per_class:
            return super()._choose(sample)
        radii = self._radii(sample)
        qualities = np.zeros((len(sample.classes), len(radii)))
        for fold in self._folds(sample) if len(radii) > 1 else ():
            similarity = self._learn(fold.sample)(fold.queries)
            for code, code_in_whole in enumerate(fold.codes_in_whole):
                is_own = fold.truth == code
                is_right = (-similarity[:, [code]] <= radii) == is_own[:, None]
                qualities[code_in_whole] += self._weights(is_own) @ is_right
        return [{"radius": float(radii[best])} for best in qualities.round(9).argmax(axis=1)], 0.0

    def _assemble(self, sample: TrainingSet, settings: Any) -> Scorer:
        similarity = self._learn(sample)
        if not self.per_class:
            return similarity
        return _Margin(similarity, np.array([own["radius"] for own in settings]))

    def _radii(self, sample: TrainingSet) -> Floats:
        if self.radius is not None:
            return np.sort(np.ravel(self.radius).astype(float))
        if sample.space.metric == "cosine":
            return np.linspace(0, 2, _CANDIDATES)
        rows = sample.points + sample.space.centre
        in_unit_cube = np.abs(rows - 0.5).max() <= 0.5 + 1e-9
        sides = np.ones(rows.shape[1]) if in_unit_cube else np.ptp(rows, axis=0)
        diagonal = np.linalg.norm(sides, 1 if sample.space.metric == "manhattan" else 2)
        return np.linspace(0, diagonal, _CANDIDATES)


@dataclass(frozen=True)
class _Similarity:
    """Minus the distance to each class's nearest row."""

    members: Sequence[Ints]

    def __call__(self, queries: Queries) -> Floats:
        return -np.column_stack([queries.distances[rows].min(axis=0) for rows in self.members])


@dataclass(frozen=True)
class _Margin:
    """How far inside its radius the nearest class is. Other classes score minus infinity."""

    similarity: Scorer
    radii: Floats

    def __call__(self, queries: Queries) -> Floats:
        similarity = self.similarity(queries)
        is_nearest = similarity.argmax(axis=1)[:, None] == np.arange(len(self.radii))
        return np.where(is_nearest, similarity + self.radii, -np.inf)
