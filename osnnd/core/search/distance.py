"""The definition of distance, which every way of searching must reproduce bit for bit.

A distance is computed in float64 from coordinate differences, summed as `numpy.sum` sums a row.
Where that would overflow or underflow, the differences are first scaled by a power of two, which
changes no digit. So any finite input has a distance, an order and a ratio.
"""

from typing import NamedTuple

import numpy as np

from osnnd.core.joined import Rows
from osnnd.core.types import METRICS, Floats, Ints, Metric

SMALLEST_SAFE = 2.0**-450  # below this, squares that matter to the sum may have underflowed
_PAIR_CELLS = 1 << 17  # coordinate differences held at once
_EXPONENT_OF_ZERO = -10_000  # sorts before every real exponent


class Distances(NamedTuple):
    """Distances as `fraction * 2**exponent`, since float64 cannot hold the extreme ones."""

    fraction: Floats
    exponent: Ints

    def take(self, positions: Ints) -> "Distances":
        return Distances(self.fraction[positions], self.exponent[positions])

    def as_floats(self) -> Floats:
        """The nearest float64 of each; the largest finite one for those beyond it."""
        with np.errstate(over="ignore", under="ignore"):
            return np.minimum(np.ldexp(self.fraction, self.exponent), np.finfo(np.float64).max)

    def over(self, farther: "Distances") -> Floats:
        """The ratio to distances that are at least as large; 0/0 is 1."""
        with np.errstate(invalid="ignore", under="ignore"):
            ratio = np.ldexp(self.fraction / farther.fraction, self.exponent - farther.exponent)
        return np.where(farther.fraction == 0, 1.0, ratio)


def require_metric(metric: object) -> None:
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}; got {metric!r}.")


def measure(a: Floats, b: Floats, metric: Metric) -> Distances:
    """The distance from each row of `a` to the same row of `b`. Cosine expects unit vectors."""
    with np.errstate(over="ignore", under="ignore"):
        lengths = lengths_of(np.subtract(a, b, dtype=np.float64, order="C"), metric)
        fraction, exponent = np.frexp(lengths)
        extreme = np.flatnonzero((lengths < SMALLEST_SAFE) | np.isinf(lengths))
        if len(extreme):
            fraction[extreme], exponent[extreme] = _measure_rescaled(a[extreme], b[extreme], metric)
    return Distances(fraction, exponent)


def measure_pairs(a: Floats, a_rows: Ints, b: Rows, b_rows: Ints, metric: Metric) -> Distances:
    """`measure` for chosen rows of each, in bounded memory."""
    distances = Distances(np.empty(len(a_rows)), np.empty(len(a_rows), np.int32))
    step = max(1, _PAIR_CELLS // a.shape[1])
    for start in range(0, len(a_rows), step):
        part = slice(start, start + step)
        distances.fraction[part], distances.exponent[part] = measure(
            a[a_rows[part]], b[b_rows[part]], metric
        )
    return distances


def unit_vectors(rows: Floats) -> Floats:
    """Each row divided by its length, in float64. A zero row, having no direction, becomes NaN."""
    with np.errstate(invalid="ignore", under="ignore", over="ignore"):
        units: Floats = rows.astype(np.float64, order="C")
        lengths = lengths_of(units.copy(), "euclidean")
        if len(extreme := np.flatnonzero((lengths < SMALLEST_SAFE) | np.isinf(lengths))):
            units[extreme], _ = _rescaled(units[extreme])
            lengths[extreme] = lengths_of(units[extreme], "euclidean")
        units /= lengths[:, None]
    return units


def _measure_rescaled(a: Floats, b: Floats, metric: Metric) -> Distances:
    differences = np.subtract(a, b, dtype=np.float64, order="C")
    halved = np.isinf(differences).any(axis=1)
    differences[halved] = a[halved] / np.float64(2) - b[halved] / np.float64(2)
    scaled, shift = _rescaled(differences)
    fraction, exponent = np.frexp(lengths_of(scaled, metric))
    exponent += shift + halved
    return Distances(fraction, np.where(fraction == 0, _EXPONENT_OF_ZERO, exponent))


def _rescaled(rows: Floats) -> tuple[Floats, Ints]:
    """Rows whose largest magnitude is in [0.5, 1), and the power of two taken out of each."""
    _, shift = np.frexp(np.abs(rows).max(axis=1))
    return np.ldexp(rows, -shift[:, None]), shift


def lengths_of(scratch: Floats, metric: Metric) -> Floats:
    """The norm of each row. Overwrites its argument."""
    if metric == "manhattan":
        return np.asarray(np.abs(scratch, out=scratch).sum(axis=1))
    return np.asarray(np.sqrt(np.square(scratch, out=scratch).sum(axis=1)))
