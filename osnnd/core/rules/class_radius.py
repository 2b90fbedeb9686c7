"""Rules that learn a radius for each class: how far its members usually lie from each other."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.rules.base import Rule
from osnnd.core.sampling import evenly
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.training import Training
from osnnd.core.types import LARGEST, NONE, Floats, Ints, Metric

_RADII = "typical"  # their key in stored files
_STATISTICS: dict[str, Callable[[Floats], Any]] = {"max": np.max, "mean": np.mean, "med": np.median}
_MOST_PAIRED_ROWS = 5_000  # of one class; their distances take 100 MB
_BORROWED_ROWS = 5


class _RadiusRule(Rule):
    learns_per_class = (_RADII,)

    def check(self, classes: int) -> None:
        super().check(classes)
        if (self.learnt[_RADII] < 0).any():
            raise ValueError("a class radius is negative")


class RelativeRule(_RadiusRule):
    """The score is (d1 / d2)^2 d1 / r, where r is the radius of the nearest class."""

    def _score(self, found: Neighbours) -> Floats:
        with np.errstate(over="ignore"):
            scores = np.square(found.ratio) * found.distance / self.learnt[_RADII][found.code]
        return np.where(found.other_distance > 0, np.minimum(scores, LARGEST), LARGEST)

    def fit(self, training: Training, recognised: Callable[[], Neighbours]) -> Self:
        """A radius is the mean distance of the class's recognised rows.

        A few made-up rows at the mean of all classes steady the radius of a small class.
        """
        found, classes = recognised(), training.classes
        unit = found.distance.max(initial=0)  # taken out, so that no sum overflows
        if not unit:
            return replace(self, learnt={_RADII: np.ones(classes)})
        sums = np.bincount(found.code, found.distance / unit, classes)
        sums += _BORROWED_ROWS * sums.sum() / len(found.code)
        radii = sums / (np.bincount(found.code, minlength=classes) + _BORROWED_ROWS) * unit
        return replace(self, learnt={_RADII: np.maximum(radii, math.ulp(0))})


class RescueRule(_RadiusRule):
    """The paper's six variants, which accept any query within the radius of its nearest class.

    The name says how the radius is found: as the maximum, mean or median of the distances between
    all rows of the class or, if it ends in "min", from each row to its nearest.
    """

    is_ratio, overruled_by = True, "typical_distance"

    def _score(self, found: Neighbours) -> Floats:
        return found.ratio

    def _critical_threshold(self, found: Neighbours) -> Floats:
        return np.where(found.distance <= self.learnt[_RADII][found.code], 0.0, found.ratio)

    def fit(self, training: Training, recognised: Callable[[], Neighbours]) -> Self:
        count = training.classes
        return self._measured(training.gallery, np.zeros(count), np.arange(count))

    def after_edit(self, gallery: Gallery, successors: Ints, changed: Ints) -> Self:
        radii = super().after_edit(gallery, successors, changed).learnt[_RADII]
        return self._measured(gallery, radii, changed)

    def _measured(self, gallery: Gallery, radii: Floats, codes: Ints) -> Self:
        """A copy with these radii, in which those of the classes `codes` are measured."""
        statistic, sizes = _STATISTICS[self.name.removesuffix("min")], gallery.class_sizes
        distances = _to_nearest if self.name.endswith("min") else _between_all
        metric: Metric = "manhattan" if gallery.metric == "manhattan" else "euclidean"
        rows = np.flatnonzero(np.isin(gallery.codes, codes))
        rows = rows[np.argsort(gallery.codes[rows], kind="stable")]
        for code, own in zip(codes, np.split(rows, np.cumsum(sizes[codes])), strict=False):
            with np.errstate(over="ignore"):
                radii[code] = len(own) > 1 and statistic(distances(gallery.points[own], metric))
        return replace(self, learnt={_RADII: np.minimum(radii, LARGEST)})


def _to_nearest(points: Floats, metric: Metric) -> Floats:
    itself = Exclusion(np.arange(len(points)), np.full(len(points), NONE))
    one_class = Gallery(points, np.zeros(len(points), np.intp), metric)
    one_class.expect_only(len(points))
    return one_class.search(points, itself).distance


def _between_all(points: Floats, metric: Metric) -> Floats:
    from scipy.spatial.distance import pdist  # slow to import

    sample = points[evenly(len(points), _MOST_PAIRED_ROWS)].astype(np.float64)
    _, shift = math.frexp(np.abs(sample).max())  # taken out, so that no square overflows
    pairs = pdist(np.ldexp(sample, -shift), "cityblock" if metric == "manhattan" else "euclidean")
    return np.asarray(np.ldexp(pairs, shift, out=pairs))
