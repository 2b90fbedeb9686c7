"""What is done to a vector before it is measured: scaling, whitening and normalising."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.joined import Rows
from osnnd.core.rows import chunks
from osnnd.core.sampling import evenly
from osnnd.core.search.distance import unit_vectors
from osnnd.core.search.points import ScaledRows, scaled
from osnnd.core.search.prefilters import centre_and_spread
from osnnd.core.types import Floats, Ints, Metric
from osnnd.errors import Refused

Scale: TypeAlias = Literal["none", "minmax", "standard", "whiten"]

MOST_WHITENED_FEATURES = 4_096
_SHRINKAGE = 0.5  # towards a sphere
_LEARNING_CELLS = 1 << 24
_MATRIX_BITS, _VECTOR_BITS = 15, 30


class Transform(Protocol):
    """Maps each vector on its own, so a result has the same bits in a batch of any size."""

    def apply(self, vectors: NDArray[Any]) -> Floats: ...

    def arrays(self) -> tuple[Floats, ...]:
        """What it learnt, in the order of the model file."""
        return tuple(field for field in vars(self).values() if isinstance(field, np.ndarray))


@dataclass(frozen=True)
class Normalising(Transform):
    """Under cosine, gives each vector unit length, or NaN if it is zero. Else it does nothing."""

    metric: Metric

    def apply(self, vectors: NDArray[Any]) -> Floats:
        return unit_vectors(vectors) if self.metric == "cosine" else vectors


@dataclass(frozen=True, eq=False)
class Scaling(Transform):
    """`(x - offset) / divisor` in float64. A feature that was constant is only shifted."""

    offset: Floats
    divisor: Floats

    @classmethod
    def learn(cls, rows: Floats, scale: Scale, metric: Metric) -> Self | None:
        if not has_scaling(scale, metric):
            return None
        low, span = rows.min(axis=0).astype(np.float64), column_ranges(rows)
        if np.isinf(span).any():
            raise Refused(
                "bad_data",
                "A feature's range is beyond float64, so it cannot be scaled. Use --scale none.",
            )
        minmax = cls(low, np.where(span > 0, span, 1.0))
        if scale != "standard":
            return minmax
        # Between 0 and 1, squares can neither overflow nor vanish.
        mean = sum(minmax.apply(rows[part]).sum(axis=0) for part in chunks(rows)) / len(rows)
        squares = sum(np.square(minmax.apply(rows[part]) - mean).sum(0) for part in chunks(rows))
        deviation = np.sqrt(squares / len(rows)) * span
        return cls(low + mean * span, np.where(deviation > 0, deviation, 1.0))

    def apply(self, vectors: NDArray[Any]) -> Floats:
        return scaled(vectors, self.offset, self.divisor)


@dataclass(frozen=True, eq=False)
class Whitening(Transform):
    """`(x - centre) @ matrix`, which plays down the directions in which a class varies most.

    The result is the same under any BLAS. The matrix holds multiples of 2^-15, and each vector is
    rounded to 30 bits of its largest coordinate. A column's length is at most sqrt 2, so with 4,096
    features its magnitudes sum to under 2^7. Every partial sum is then a whole number of units
    below 2^52, which is exact in any order.
    """

    centre: Floats
    matrix: Floats

    @classmethod
    def learn(cls, rows: Rows, codes: Ints, metric: Metric, among: Ints | None = None) -> Self:
        """From the covariance within classes, of all rows or of those numbered in `among`."""
        dim = rows.shape[1]
        if dim > MOST_WHITENED_FEATURES:
            raise ValueError(
                f"Whitening takes at most {MOST_WHITENED_FEATURES:,} features, and the data has "
                f"{dim:,}. Reduce the dimension first."
            )
        among = np.arange(len(rows)) if among is None else among
        among = among[evenly(len(among), _LEARNING_CELLS // dim)]
        among = among[np.argsort(codes[among], kind="stable")]
        points = Normalising(metric).apply(rows[among]).astype(np.float64, copy=False)
        centre, spread = centre_and_spread(points)
        values, axes = np.linalg.eigh(
            _within_classes((points - centre) / (spread or 1), codes[among])
        )
        relative = np.maximum(values, 0) / values.mean() if values.mean() > 0 else np.ones(dim)
        matrix = axes / np.sqrt(_SHRINKAGE + (1 - _SHRINKAGE) * relative) @ axes.T
        rounded = np.ldexp(np.rint(np.ldexp(matrix, _MATRIX_BITS)), -_MATRIX_BITS) + 0.0  # no -0
        # Under cosine a vector's length must not matter, so nothing is taken off it.
        return cls(np.zeros(dim) if metric == "cosine" else centre, rounded)

    def apply(self, vectors: Rows) -> Floats:
        whitened = np.empty(vectors.shape)
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            for part in chunks(vectors):
                centred = np.subtract(vectors[part], self.centre, dtype=np.float64)
                shift = _VECTOR_BITS - np.frexp(np.abs(centred).max(axis=1, keepdims=True))[1]
                np.ldexp(np.rint(np.ldexp(centred, shift)) @ self.matrix, -shift, whitened[part])
        return whitened


def scaled_rows(rows: Floats, scaling: Scaling | None) -> Rows:
    """Without a copy: each is scaled when it is read."""
    return ScaledRows(rows, scaling.offset, scaling.divisor) if scaling else rows


def has_scaling(scale: Scale, metric: Metric) -> bool:
    """Whitening follows a min-max scaling, except under cosine, where a shift turns vectors."""
    return scale != "none" and (scale, metric) != ("whiten", "cosine")


def column_ranges(rows: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(np.subtract(rows.max(axis=0), rows.min(axis=0), dtype=np.float64))


def _within_classes(points: Floats, sorted_codes: Ints) -> Floats:
    _, starts, sizes = np.unique(sorted_codes, return_index=True, return_counts=True)
    points -= np.repeat(np.add.reduceat(points, starts) / sizes[:, None], sizes, axis=0)
    return points.T @ points
