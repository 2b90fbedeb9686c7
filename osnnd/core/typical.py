"""Each class's typical distance, for the paper's six variants that rescue doubtful samples."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.rules import LARGEST, RuleName
from osnnd.core.sampling import evenly
from osnnd.core.search.neighbours import Hidden
from osnnd.core.types import NONE, Floats, Metric

_STATISTICS: dict[str, Callable[[Floats], Any]] = {"max": np.max, "mean": np.mean, "med": np.median}
_MOST_PAIRED_ROWS = 5_000  # of one class; their distances take 100 MB


def typical_distances(gallery: Gallery, rule: RuleName) -> Floats | None:
    """None for a rule that has none. A class of one row has 0."""
    statistic = _STATISTICS.get(rule.removesuffix("min"))
    if statistic is None:
        return None
    distances = _to_nearest if rule.endswith("min") else _between_all
    metric: Metric = "manhattan" if gallery.metric == "manhattan" else "euclidean"
    by_class = np.split(np.argsort(gallery.codes, kind="stable"), np.cumsum(gallery.class_sizes))
    typical = np.zeros(len(gallery.class_sizes))
    for code in np.flatnonzero(gallery.class_sizes > 1):
        with np.errstate(over="ignore"):
            typical[code] = statistic(distances(gallery.points[by_class[code]], metric))
    return np.minimum(typical, LARGEST)


def _to_nearest(points: Floats, metric: Metric) -> Floats:
    itself = Hidden(np.arange(len(points)), np.full(len(points), NONE))
    one_class = Gallery(points, np.zeros(len(points), np.intp), metric)
    one_class.expect_only(len(points))
    return one_class.search(points, itself).distance


def _between_all(points: Floats, metric: Metric) -> Floats:
    from scipy.spatial.distance import pdist  # slow to import

    sample = points[evenly(len(points), _MOST_PAIRED_ROWS)].astype(np.float64)
    _, shift = math.frexp(np.abs(sample).max())  # taken out, so that no square overflows
    pairs = pdist(np.ldexp(sample, -shift), "cityblock" if metric == "manhattan" else "euclidean")
    return np.asarray(np.ldexp(pairs, shift, out=pairs))
