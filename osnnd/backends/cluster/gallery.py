"""A gallery whose rows the workers hold. Whoever searches it needs to know nothing of them."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from osnnd.backends.cluster.layout import Layout
from osnnd.backends.cluster.searcher import Searcher
from osnnd.backends.cluster.shard import Search
from osnnd.core.gallery import Gallery
from osnnd.core.joined import LazyRows, Rows
from osnnd.core.rows import compact_copy
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.transforms import Normalising
from osnnd.core.types import Floats, Progress
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.model import Model
from osnnd.model.row_table import RowTable


class _Transformed(LazyRows):
    """Rows to which `apply` is done as they are read."""

    def __init__(self, rows: Rows, apply: Callable[[Floats], Floats]) -> None:
        self._rows, self._apply = rows, apply
        self.shape, self.dtype = rows.shape, apply(rows[:0]).dtype

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Floats:
        return self._apply(self._rows[chosen])


class ClusterGallery(Gallery):
    """It has no index, and reads single rows from the segments. Its first search sends it."""

    def __init__(self, searcher: Searcher, model: Model, table: RowTable) -> None:
        space = model.space  # and not the model, which would then be freed only by the collector
        self.codes, self.metric = table.codes, space.metric
        self.normalising = Normalising(self.metric)
        self.rows = _Transformed(table.vectors, lambda rows: space.scaled_rows(rows)[:])
        self.points = _Transformed(self.rows, self.normalising.apply)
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
