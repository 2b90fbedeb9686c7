"""Search a gallery that has one class, or none."""

import numpy as np

from osnnd.core.search.neighbours import Exclusion, IndexKind, Neighbours
from osnnd.core.types import NONE, Floats, Metric


class SingleClassIndex:
    """An `Index` for one class.

    Indexes rule rows out by the nearest of a second class, so half of the rows stand in for one.
    """

    def __init__(self, kind: IndexKind, points: Floats, metric: Metric) -> None:
        halves = (np.arange(len(points)) >= len(points) / 2).astype(np.intp)
        self._index = kind(points, halves, metric) if len(points) else None
        self.block_rows = self._index.block_rows if self._index else 1_024

    def search(self, points: Floats, excluded: Exclusion | None = None) -> Neighbours:
        found = Neighbours.unmatched(len(points))
        if self._index:
            left_out = excluded and excluded._replace(code=np.full(len(points), NONE))
            near = self._index.search(points, left_out)
            seen = (near.row != NONE) & (excluded.code != 0 if excluded else True)
            found.code[seen], found.row[seen] = 0, near.row[seen]
            found.distance[seen] = near.distance[seen]
        return found
