"""The space in which a model measures distances, and how far apart its rows lie there."""

import numpy as np

from osnnd.core.search.distance import measure
from osnnd.core.transforms import Normalising
from osnnd.core.types import LARGEST, Floats, Mask
from osnnd.model.model import Model

_SAMPLE_ROWS, _SAMPLE_PAIRS = 2_048, 128


def points_of(model: Model, vectors: Floats) -> Floats:
    """The vectors as the model measures them: scaled, and of unit length under cosine."""
    return Normalising(model.header.metric).apply(model.scaled(vectors))


def are_usable(model: Model, vectors: Floats) -> Mask:
    """Whether each has a place in that space. `Model.why_unmatched` says why one has none."""
    return np.asarray(np.isfinite(points_of(model, vectors)).all(axis=1))


@np.errstate(over="ignore", invalid="ignore")
def distance_table(model: Model, a: Floats, b: Floats) -> Floats:
    """From each of the vectors `a` to each of `b`. It is quick, and not exact.

    One of `a` that cannot be measured is as far as can be from all.
    """
    a, b = (points_of(model, vectors).astype(np.float64) for vectors in (a, b))
    unit = np.abs(b).max() or 1.0  # taken out, so that no square overflows
    a, b = a / unit - b[0] / unit, b / unit - b[0] / unit
    if model.header.metric == "manhattan":
        from scipy.spatial.distance import cdist  # slow to import

        table = cdist(a, b, "cityblock")
    else:
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        table = np.sqrt(np.maximum(squares, 0))
    return np.asarray(np.fmin(table * unit, LARGEST))


@np.errstate(over="ignore", invalid="ignore")
def most_typical(model: Model, vectors: Floats) -> int:
    """The place of the vector that is nearest to their mean."""
    points = points_of(model, vectors)
    gaps = points - points.sum(axis=0) / len(points)
    return int((gaps * gaps).sum(axis=1).argmin())


def class_spread(model: Model) -> float:
    """The median distance between two training rows of one class; 0 if no such pair is found."""
    distances = class_distances(model)
    return float(distances[len(distances) // 2]) if len(distances) else 0.0


def class_distances(model: Model) -> Floats:
    """A sample of the distances between two training rows of one class, in rising order."""
    count = len(model.rows)
    sample = np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    sample = sample[np.argsort(model.codes[sample], kind="stable")]
    sample = sample[model.codes[sample] >= model.header.negatives]
    pairs = np.flatnonzero(np.diff(model.codes[sample]) == 0)
    pairs = pairs[:: len(pairs) // _SAMPLE_PAIRS + 1]
    if not len(pairs):
        return np.empty(0)
    a, b = (points_of(model, model.rows[sample[pairs + side]]) for side in (0, 1))
    distances = np.sort(measure(a, b, model.header.metric).as_floats())
    return np.asarray(distances[distances > 0])  # copies say nothing of the spread
