"""The space in which a model measures distances, and how far apart its rows lie there."""

import numpy as np

from osnnd.core.distance import measure, unit_vectors
from osnnd.core.types import Floats, Mask
from osnnd.model.model import Model

_SAMPLE_ROWS, _SAMPLE_PAIRS = 2_048, 128


def points_of(model: Model, vectors: Floats) -> Floats:
    """The vectors as the model measures them: scaled, and of unit length under cosine."""
    scaled = model.scaled(vectors)
    return unit_vectors(scaled) if model.about.metric == "cosine" else scaled


def are_usable(model: Model, vectors: Floats) -> Mask:
    """Whether each has a place in that space. `Model.why_unmatched` says why one has none."""
    return np.asarray(np.isfinite(points_of(model, vectors)).all(axis=1))


def class_spread(model: Model) -> float:
    """The median distance between two training rows of one class; 0 if no such pair is found."""
    count = len(model.rows)
    sample = np.random.default_rng(0).choice(count, min(count, _SAMPLE_ROWS), replace=False)
    sample = sample[np.argsort(model.codes[sample], kind="stable")]
    pairs = np.flatnonzero(np.diff(model.codes[sample]) == 0)
    pairs = pairs[:: len(pairs) // _SAMPLE_PAIRS + 1]
    if not len(pairs):
        return 0.0
    a, b = (points_of(model, model.rows[sample[pairs + side]]) for side in (0, 1))
    distances = np.sort(measure(a, b, model.about.metric).as_floats())
    apart = distances[distances > 0]  # copies say nothing of the spread
    return float(apart[len(apart) // 2]) if len(apart) else 0.0
