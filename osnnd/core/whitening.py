"""A linear map that plays down the directions in which a class varies most."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from osnnd.core.rows import chunks
from osnnd.core.sampling import evenly
from osnnd.core.search.distance import unit_vectors
from osnnd.core.search.prefilters import centre_and_spread
from osnnd.core.types import Floats, Ints, Metric

MOST_WHITENED_FEATURES = 4_096
_SHRINKAGE = 0.5  # towards a sphere
_LEARNING_CELLS = 1 << 24
_MATRIX_BITS, _VECTOR_BITS = 15, 30


@dataclass(frozen=True, eq=False)
class Whitening:
    """`(x - centre) @ matrix`, with the same result under any BLAS and batch size.

    The matrix holds multiples of 2^-15, and each vector is rounded to 30 bits of its largest
    coordinate. A column's length is at most sqrt 2, so with 4,096 features its magnitudes sum to
    under 2^7. Every partial sum is then a whole number of units below 2^52: exact, in any order.
    """

    centre: Floats
    matrix: Floats

    @classmethod
    def learn(cls, rows: Floats, codes: Ints, metric: Metric, among: Ints | None = None) -> Self:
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
        points = unit_vectors(rows[among]) if metric == "cosine" else rows[among].astype(np.float64)
        centre, spread = centre_and_spread(points)
        values, axes = np.linalg.eigh(
            _within_classes((points - centre) / (spread or 1), codes[among])
        )
        relative = np.maximum(values, 0) / values.mean() if values.mean() > 0 else np.ones(dim)
        matrix = axes / np.sqrt(_SHRINKAGE + (1 - _SHRINKAGE) * relative) @ axes.T
        rounded = np.ldexp(np.rint(np.ldexp(matrix, _MATRIX_BITS)), -_MATRIX_BITS) + 0.0  # no -0
        # Under cosine a vector's length must not matter, so nothing is taken off it.
        return cls(np.zeros(dim) if metric == "cosine" else centre, rounded)

    def apply(self, vectors: NDArray[Any]) -> Floats:
        whitened = np.empty(vectors.shape)
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            for part in chunks(vectors):
                centred = np.subtract(vectors[part], self.centre, dtype=np.float64)
                shift = _VECTOR_BITS - np.frexp(np.abs(centred).max(axis=1, keepdims=True))[1]
                np.ldexp(np.rint(np.ldexp(centred, shift)) @ self.matrix, -shift, whitened[part])
        return whitened


def _within_classes(points: Floats, sorted_codes: Ints) -> Floats:
    _, starts, sizes = np.unique(sorted_codes, return_index=True, return_counts=True)
    points -= np.repeat(np.add.reduceat(points, starts) / sizes[:, None], sizes, axis=0)
    return points.T @ points
