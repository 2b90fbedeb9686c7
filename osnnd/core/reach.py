"""How far from its class a known sample lies: for the distance gate, and an unknown's reason."""

import math

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.neighbours import Hidden
from osnnd.core.rules import LARGEST
from osnnd.core.sampling import evenly
from osnnd.core.types import NONE, Floats, Ints

_PASSED_BESIDE_A_RATIO, _PASSED_ALONE = 0.99, 0.95
_NEAR_SHARE = 0.9
_NEAR_SAMPLES = 256


def gate(known_distances: Floats, alone: bool) -> float:
    """A distance that nearly all known samples are within; tighter where it alone decides."""
    return _covering(known_distances, _PASSED_ALONE if alone else _PASSED_BESIDE_A_RATIO)


def far_distance(gallery: Gallery, groups: Ints | None, threads: int = 1) -> float:
    """Nine in ten rows have a neighbour nearer than this, outside their group."""
    rows = evenly(len(gallery.rows), _NEAR_SAMPLES)
    hidden = Hidden(
        rows, np.full(len(rows), NONE), None if groups is None else groups[rows], groups
    )
    distances = gallery.search(gallery.rows[rows], hidden, threads=threads).distance
    return _covering(distances[~np.isnan(distances)], _NEAR_SHARE)


def _covering(distances: Floats, share: float) -> float:
    """What a further sample is within, `share` of the time."""
    count = len(distances)
    if (rank := math.ceil((count + 1) * share)) <= count:
        return float(np.sort(distances)[rank - 1])
    # So few samples fall short of the true extent, on average by one gap between them.
    return min(float(distances.max()) * (1 + 1 / count), LARGEST) if count else 0.0
