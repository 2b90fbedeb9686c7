"""A gallery whose rows the workers hold. Whoever searches it needs to know nothing of them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from osnnd.backends.cluster.layout import Layout
from osnnd.backends.cluster.searcher import Searcher
from osnnd.backends.cluster.shard import Search, Space
from osnnd.core.gallery import Gallery
from osnnd.core.joined import Gaps, Joined, Rows
from osnnd.core.rows import compact_copy
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.transforms import Normalising
from osnnd.core.types import Floats, Progress
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.model import Model
from osnnd.model.row_table import RowTable


class _Lazy:
    def __init__(self, rows: Rows, apply: Callable[[Floats], Floats]) -> None:
        self._rows, self._apply = rows, apply
        self.shape, self.dtype = rows.shape, apply(rows[:0]).dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, chosen: Any) -> Floats:
        return self._apply(self._rows[chosen])


def _lazy(rows: Rows, apply: Callable[[Floats], Floats]) -> Rows:
    if not len(rows):
        return apply(rows[:])
    return Joined([cast(Rows, _Lazy(rows, apply))], Gaps(np.zeros(0, int)))


class ClusterGallery(Gallery):
    """It has no index, and reads single rows from the segments. Its first search sends it."""

    def __init__(self, searcher: Searcher, model: Model, table: RowTable) -> None:
        space = Space(model.transforms, model.header.metric, model.space)
        self.codes, self.metric = table.codes, space.metric
        self.normalising = Normalising(self.metric)
        self.rows = _lazy(table.vectors, space.scaled)
        self.points = _lazy(self.rows, self.normalising.apply)
        self.work_a_query = len(self.codes) * (self.rows.shape[1] + 32)
        self.layout = Layout(table, space, model.rule.nearest_rows, searcher.shards)
        self._searcher, self._is_sent = searcher, False

    def send(self) -> None:
        """Wait until the workers that answer hold it, or refuse."""
        self._searcher.send(self.layout)
        self._is_sent = True

    def search(
        self,
        queries: NDArray[Any],
        excluded: Exclusion | None = None,
        progress: Progress | None = None,
        threads: int = 1,
        nearest: int = 0,
    ) -> Neighbours:
        if not self._is_sent:
            self.send()
        parts = [Neighbours.unmatched(0, nearest)]
        for start in range(0, len(queries), MAX_BLOCK_ROWS):
            block = slice(start, start + MAX_BLOCK_ROWS)
            vectors, skipped = compact_copy(queries[block]), excluded and excluded.take(block)
            search = Search.of(vectors, nearest, skipped, self.layout.table.gaps)
            parts.append(self._searcher.search(self.layout, search))
        return Neighbours.joined(parts)

    def reuse_plan_of(self, other: Gallery) -> None:
        """The workers see to their own indexes, here and below."""

    def expect_only(self, queries: int, nearest: int = 0) -> None:
        pass

    def settle(self, compiled: bool, nearest: int = 0) -> Any:
        pass
