"""Limits on the distance to the nearest row, found from how far known samples lie."""

import math

import numpy as np

from osnnd.core.calibration.holdout import HoldOut
from osnnd.core.gallery import Gallery
from osnnd.core.sampling import evenly
from osnnd.core.search.neighbours import Exclusion
from osnnd.core.types import LARGEST, NONE, Floats, Ints

FEWEST_ROWS_ALONE = 3
_PASSED_BESIDE_A_RATIO, _PASSED_ALONE = 0.99, 0.95
_NEAR_SHARE = 0.9
_GAPS_ALONE = 1 / 3  # a whole gap lets in too many unknowns when the class has few rows
_NEAR_SAMPLES = 256


def max_distance_for(known_distances: Floats, alone: bool) -> float:
    """A distance that nearly all known samples are within; tighter where it alone decides."""
    if alone:
        return _covering(known_distances, _PASSED_ALONE, _GAPS_ALONE)
    return _covering(known_distances, _PASSED_BESIDE_A_RATIO)


def single_class_limit(held: HoldOut) -> float | None:
    """The distance within which a single class accepts a vector, if it has rows enough."""
    distances = held.known.found.distance
    apart = distances[distances > 0]  # copies say nothing of the spread
    return max_distance_for(apart, alone=True) if len(apart) >= FEWEST_ROWS_ALONE else None


def far_distance(gallery: Gallery, groups: Ints | None, threads: int = 1) -> float:
    """The distance within which nine in ten rows have a neighbour outside their group."""
    rows = evenly(len(gallery.rows), _NEAR_SAMPLES)
    excluded = Exclusion(
        rows, np.full(len(rows), NONE), None if groups is None else groups[rows], groups
    )
    distances = gallery.search(gallery.rows[rows], excluded, threads=threads).distance
    return _covering(distances[~np.isnan(distances)], _NEAR_SHARE)


def _covering(distances: Floats, share: float, gaps: float = 1.0) -> float:
    """A distance that a new sample falls within, `share` of the time."""
    count = len(distances)
    if (rank := math.ceil((count + 1) * share)) <= count:
        return float(np.sort(distances)[rank - 1])
    # So few samples fall short of the true extent, on average by one gap between them.
    return min(float(distances.max()) * (1 + gaps / count), LARGEST) if count else 0.0
