"""Search rows that have one class, or none."""

import numpy as np

from osnnd.core.search.neighbours import Exclusion, Index, Neighbours
from osnnd.core.types import NONE, Floats, Ints


def stand_in_classes(codes: Ints) -> tuple[int, Ints | None] | None:
    """The one class of these rows, and two classes to index them by. None if they have several.

    Indexes rule rows out by the nearest of a second class, so half of the rows stand in for one.
    """
    code = int(codes.max(initial=NONE))
    if code == NONE:
        return NONE, None
    if ((codes[:1_024] != code) & (codes[:1_024] != NONE)).any():  # which spares reading them all
        return None
    if ((codes != code) & (codes != NONE)).any():
        return None
    return code, np.where(codes == NONE, NONE, np.arange(len(codes)) >= len(codes) / 2)


class SingleClassIndex:
    """An `Index` for the class `code`, over an index by its `stand_in_classes`."""

    def __init__(self, index: Index | None, code: int) -> None:
        self._index, self._code = index, code
        self.block_rows = index.block_rows if index else 1_024

    def search(
        self, points: Floats, excluded: Exclusion | None = None, nearest: int = 0
    ) -> Neighbours:
        found = Neighbours.unmatched(len(points), nearest)
        if self._index:
            left_out = excluded and excluded._replace(code=np.full(len(points), NONE))
            near = self._index.search(points, left_out, nearest)
            seen = (near.row != NONE) & (excluded.code != self._code if excluded else True)
            near.code[:], near.ratio[:] = self._code, 1
            near.other_row[:], near.other_distance[:] = NONE, np.nan
            found.put(seen, near.take(seen))
        return found
