"""The stored samples of a classifier, searchable in bounded memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.core.distance import unit_vectors
from osnnd.core.neighbours import Hidden, Index, Neighbours
from osnnd.core.screened_index import ScreenedIndex
from osnnd.core.types import Floats, Ints, Metric, Progress

_CHUNK_CELLS = 1 << 18


class Gallery:
    """Labelled rows under a metric. It keeps `rows` without copying, so do not change them.

    `codes` number the classes from 0, with no gap.
    """

    def __init__(self, rows: Floats, codes: Ints, metric: Metric) -> None:
        require_finite(rows)
        self.rows = rows
        self.codes = codes
        self.metric = metric
        self.class_sizes = np.bincount(codes)
        if len(self.class_sizes) < 2:
            raise ValueError(
                "The rows have only 1 class, but the ratio compares two classes. "
                "Add rows of at least one other class."
            )
        self._index: Index = ScreenedIndex(_stored_points(rows, metric), codes, metric)

    def search(
        self, queries: NDArray[Any], hidden: Hidden | None = None, progress: Progress | None = None
    ) -> Neighbours:
        """The neighbours of each query; none if it is not finite, or is zero under cosine."""
        found = Neighbours.unmatched(len(queries))
        step = self._index.block_rows
        for start in range(0, len(queries), step):
            points: Floats = queries[start : start + step].astype(np.float64)
            if self.metric == "cosine":
                points = unit_vectors(points)
            usable = np.flatnonzero(np.isfinite(points).all(axis=1))
            if len(usable):
                at = start + usable
                unseen = None if hidden is None else Hidden(hidden.row[at], hidden.code[at])
                found.put(at, self._index.search(points[usable], unseen))
            if progress:
                progress(start + len(points), len(queries))
        return found


def compact_copy(rows: NDArray[Any]) -> Floats:
    """The same numbers in float32 if that loses nothing, otherwise in float64."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = rows.astype(np.float32, order="C")
        if np.can_cast(rows.dtype, np.float32) or np.array_equal(narrow, rows):
            return narrow
        return rows.astype(np.float64, order="C")


def require_finite(rows: NDArray[Any]) -> None:
    for part in _chunks(rows):
        with np.errstate(over="ignore"):
            finite = np.isfinite(rows[part].astype(np.float64, copy=False))
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            raise ValueError(
                f"Feature {column} of row {part.start + row} (counting from 0) is NaN or "
                "infinity. Remove the row or fill in the value."
            )


def _stored_points(rows: Floats, metric: Metric) -> Floats:
    if metric != "cosine":
        return rows
    points = np.empty(rows.shape)
    for part in _chunks(rows):
        points[part] = unit_vectors(rows[part])
    if len(zero := np.flatnonzero(np.isnan(points[:, 0]))):
        raise ValueError(
            f"The zero vector in row {zero[0]} (counting from 0) has no direction for the cosine "
            "metric. Remove the row or choose another metric."
        )
    return points


def _chunks(rows: NDArray[Any]) -> list[slice]:
    step = max(1, _CHUNK_CELLS // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]
