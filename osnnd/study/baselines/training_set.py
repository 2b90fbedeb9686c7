"""Training rows with a cache of what was computed from them, so that methods share the work."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances

from osnnd.core.rows import require_directions
from osnnd.core.search.distance import unit_vectors
from osnnd.core.transforms import Whitening
from osnnd.core.types import NONE, Floats, Ints, Mask, Metric
from osnnd.study.splits import Search, Split, closed_set_splits, open_set_splits

P = ParamSpec("P")
R = TypeVar("R")

_LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class Expansion:
    """A weighted sum of kernel values at some training rows. No gamma means the linear kernel."""

    gamma: float | None
    support: Ints
    weights: Floats
    bias: float

    def __call__(self, queries: "Queries") -> Floats:
        return queries.evaluate(self)


class Queries:
    """Points to compare with training points. Matrices have a row for each training point."""

    def __init__(self, points: Floats, training: Floats, metric: Metric) -> None:
        self.points = points
        self.training = training
        self.metric = metric

    @cached_property
    def distances(self) -> Floats:
        if self.metric == "manhattan":
            return np.asarray(pairwise_distances(self.training, self.points, metric="manhattan"))
        return np.sqrt(_squared_distances(self.training, self.points))

    def kernel(self, gamma: float | None, rows: Ints | slice = slice(None)) -> Floats:
        if gamma is None:
            return self.training[rows] @ self.points.T
        return _rbf(_squared_distances(self.training[rows], self.points), gamma)

    def evaluate(self, expansion: Expansion) -> Floats:
        return expansion.weights @ self.kernel(expansion.gamma, expansion.support) + expansion.bias


class ReusedQueries(Queries):
    """Queries that a search asks about many times. They keep every score, and the last kernel."""

    def __init__(self, points: Floats, training: Floats, metric: Metric) -> None:
        super().__init__(points, training, metric)
        self._kernels: dict[float | None, Floats] = {}
        self._scores: dict[Expansion, Floats] = {}

    def kernel(self, gamma: float | None, rows: Ints | slice = slice(None)) -> Floats:
        if gamma not in self._kernels:
            self._kernels.clear()
            whole = super().kernel(None) if gamma is None else _rbf(self._squares, gamma)
            self._kernels[gamma] = whole
        return self._kernels[gamma][rows]

    def evaluate(self, expansion: Expansion) -> Floats:
        if expansion not in self._scores:
            self._scores[expansion] = super().evaluate(expansion)
        return self._scores[expansion]

    def drop_matrices(self) -> None:
        self._kernels.clear()
        for name in ("distances", "_squares"):
            vars(self).pop(name, None)

    @cached_property
    def _squares(self) -> Floats:
        return _squared_distances(self.training, self.points)


@dataclass(frozen=True, eq=False)
class Space:
    """The space in which rows are compared. It is centred, since a large offset loses digits."""

    metric: Metric
    whitening: Whitening | None = None
    centre: Floats | float = 0.0

    def place(self, rows: Floats) -> Floats:
        """Under cosine, a zero row becomes NaN."""
        points = self.whitening.apply(rows) if self.whitening else rows
        points = unit_vectors(points) if self.metric == "cosine" else points
        return np.subtract(points, self.centre, dtype=np.float64)


class TrainingSet:
    """Labelled points. Methods fitted to one set share its folds, kernels and machines."""

    def __init__(
        self,
        points: Floats,
        labels: NDArray[Any],
        space: Space,
        groups: Ints | None = None,
        is_fold: bool = False,
    ) -> None:
        self.points = points
        self.classes, self.codes = np.unique(labels, return_inverse=True)
        self.space = space
        self.groups = groups
        self.is_fold = is_fold
        self.members = [np.flatnonzero(self.codes == code) for code in range(len(self.classes))]
        self.own_queries = ReusedQueries(points, points, space.metric)
        self.cache: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, rows: Floats, labels: NDArray[Any], space: Space, groups: Ints | None) -> Self:
        points = space.place(rows)
        require_directions(points)
        if not comparable(points).all():
            raise ValueError("Some features are too large to square. Scale them first.")
        space = replace(space, centre=points.mean(axis=0))
        return cls(space.place(rows), labels, space, groups)


class Fold:
    """A part of a training set to train on, and the rest to test on."""

    def __init__(self, whole: TrainingSet, split: Split) -> None:
        train, test = split
        labels = whole.classes[whole.codes[train]]
        self.sample = TrainingSet(whole.points[train], labels, whole.space, is_fold=True)
        self.queries = ReusedQueries(whole.points[test], self.sample.points, whole.space.metric)
        self.codes_in_whole = np.unique(whole.codes[train])
        code_in_fold = np.full(len(whole.classes), NONE)
        code_in_fold[self.codes_in_whole] = np.arange(len(self.codes_in_whole))
        self.truth = code_in_fold[whole.codes[test]]

    def drop_matrices(self) -> None:
        self.sample.own_queries.drop_matrices()
        self.queries.drop_matrices()


def memoised(
    work: Callable[Concatenate[TrainingSet, P], R],
) -> Callable[Concatenate[TrainingSet, P], R]:
    """Cache a function's results for as long as its training set lives."""

    @wraps(work)
    def once(sample: TrainingSet, /, *arguments: P.args, **named: P.kwargs) -> R:
        key = (work.__name__, *arguments, *named.items())
        if key not in sample.cache:
            sample.cache[key] = work(sample, *arguments, **named)
        result: R = sample.cache[key]
        return result

    return once


@memoised
def folds(sample: TrainingSet, search: Search, seed: int | None) -> list[Fold]:
    divide = open_set_splits if search == "open" else closed_set_splits
    return [Fold(sample, split) for split in divide(sample.codes, sample.groups, seed)]


def comparable(points: Floats) -> Mask:
    """Whether distances from each point can be computed."""
    return np.asarray((np.abs(points) < _LARGEST).all(axis=1))


def _squared_distances(a: Floats, b: Floats) -> Floats:
    squares: Floats = (-2 * a) @ b.T
    squares += np.square(a).sum(axis=1)[:, None]
    squares += np.square(b).sum(axis=1)
    np.maximum(squares, 0, out=squares)
    return squares


def _rbf(squares: Floats, gamma: float) -> Floats:
    kernel: Floats = squares * -gamma
    np.exp(kernel, out=kernel)
    return kernel
