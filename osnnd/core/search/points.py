"""Rows that are scaled or normalised as they are read, so that no float64 copy of them is kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.core.joined import LazyRows, Rows
from osnnd.core.rows import chunks, require_directions
from osnnd.core.search.distance import SMALLEST_SAFE, lengths_of, unit_vectors
from osnnd.core.types import Floats


def scaled(vectors: NDArray[Any], offset: Floats, divisor: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        result: Floats = np.subtract(vectors, offset, dtype=np.float64)
        result /= divisor
    return result


class ScaledRows(LazyRows):
    """What `scaled` makes of the rows."""

    def __init__(self, rows: Floats, offset: Floats, divisor: Floats) -> None:
        self.rows, self.offset, self.divisor = rows, offset, divisor
        self.shape, self.dtype = rows.shape, np.dtype(np.float64)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Floats:
        return scaled(self.rows[chosen], self.offset, self.divisor)


class UnitRows(LazyRows):
    """What `unit_vectors` makes of the rows. Raises `ValueError` if one is zero."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.shape, self.dtype = rows.shape, np.dtype(np.float64)
        self.lengths = np.empty(len(rows))
        with np.errstate(over="ignore", under="ignore"):
            for part in chunks(rows):
                self.lengths[part] = lengths_of(rows[part].astype(np.float64), "euclidean")
        extreme = np.flatnonzero((self.lengths < SMALLEST_SAFE) | np.isinf(self.lengths))
        self.has_extremes = len(extreme) > 0  # which a plain division would get wrong
        require_directions(unit_vectors(rows[extreme]), extreme)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Floats:
        if self.has_extremes:
            return unit_vectors(self.rows[chosen])
        with np.errstate(under="ignore"):
            return np.asarray(self.rows[chosen] / self.lengths[chosen][:, None])
