"""The stored samples of a classifier, searchable in bounded memory."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.core.rows import chunks, require_directions, require_finite
from osnnd.core.search.blas_index import BlasIndex
from osnnd.core.search.neighbours import Exclusion, Index, IndexKind, Neighbours
from osnnd.core.search.single_class import SingleClassIndex
from osnnd.core.threads import in_threads
from osnnd.core.transforms import Normalising
from osnnd.core.types import Floats, Ints, Metric, Progress

# Work is counted in multiplications, of which the BLAS search does about 2e10 a second.
_ROW_WORK = 32  # for each row, beside its features
_FEWEST_QUERIES = 16  # fewer cost as much, since the gallery must be read all the same
_WORTH_A_SKETCH = 2e7
_WORTH_LOADING = 2e9
_WORTH_COMPILING = 3e10
_WORTH_THREADS = 1e8
_LEAST_BLOCK = 32
_PLANNED_ROWS, _PLANNED_WIDTH, _PLAN_PASSES = 4_096, 512, 20  # roughly what choosing a sketch takes


class Gallery:
    """Labelled rows under a metric. It keeps `rows` without copying, so do not change them.

    `codes` number the classes from 0, with no gap. Small jobs are searched through BLAS. Once
    enough work has been asked for, the compiled kernel takes over, with the same answers.
    """

    def __init__(self, rows: Floats, codes: Ints, metric: Metric) -> None:
        require_finite(rows)
        self.rows = rows
        self.codes = codes
        self.metric = metric
        self.class_sizes = np.bincount(codes)
        self.normalising = Normalising(metric)
        self.points = self._stored_points()  # what distances are measured to
        self._index: Index | None = None
        self._settled = False
        self._plan: Any = None  # the kernel's kind of sketch, once chosen
        self._planned_rows = len(rows)
        self._work = 0.0
        self.work_a_query = len(rows) * (int(rows.shape[1]) + _ROW_WORK)

    def __getstate__(self) -> dict[str, Any]:
        """An index suits only the CPU that it was made on."""
        return {**vars(self), "_index": None, "_plan": None, "_settled": False}

    def reuse_plan_of(self, other: "Gallery") -> None:
        """Skip the slow choice of a sketch, if the rows are mostly those of `other`."""
        if abs(len(self.rows) - other._planned_rows) <= other._planned_rows / 4:
            self._plan, self._planned_rows = other._plan, other._planned_rows

    def expect(self, queries: int) -> Index:
        """Get ready for so many more queries."""
        if self._index and self._settled:
            return self._index
        self._work += max(queries, _FEWEST_QUERIES) * self.work_a_query
        if self._kernel_pays():
            return self.settle(compiled=True)
        self._index = self._index or self._indexed(BlasIndex)
        return self._index

    def expect_only(self, queries: int) -> None:
        """Get ready for one job only. No sketch is chosen if that would take longer than it."""
        rows, dim = self.rows.shape
        choosing = min(rows, _PLANNED_ROWS) * dim * min(dim, _PLANNED_WIDTH) * _PLAN_PASSES
        if queries * self.work_a_query < choosing:
            self.settle(compiled=False)
        self.expect(queries)

    def settle(self, compiled: bool) -> Index:
        """Choose the search for good, so that no later query waits for an index."""
        if compiled and not self._settled:
            with suppress(ImportError, OverflowError):  # numba is optional, and some scales extreme
                from osnnd.core.search.kernel import KernelIndex

                self._index = self._indexed(partial(KernelIndex, plan=self._plan))
                self._plan = getattr(self._index, "plan", None)
        self._index = self._index or self._indexed(BlasIndex)
        self._settled = True
        return self._index

    def search(
        self,
        queries: NDArray[Any],
        excluded: Exclusion | None = None,
        progress: Progress | None = None,
        threads: int = 1,
    ) -> Neighbours:
        """The neighbours of each query; none if it is not finite, or is zero under cosine."""
        index, count = self.expect(len(queries)), len(queries)
        threads = threads if count * self.work_a_query >= _WORTH_THREADS else 1
        if threads == 1 and 0 < count <= index.block_rows:
            return index.search(self._points_of(queries), excluded)

        if count <= threads * index.block_rows:  # in a thread, each step costs a wait for the GIL
            queries = queries.astype(np.float64, copy=False)

        def search_block(block: slice) -> Neighbours:
            found = index.search(self._points_of(queries[block]), excluded and excluded.take(block))
            if progress:
                progress(block.stop, count)
            return found

        parts = in_threads(search_block, list(_blocks(count, index.block_rows, threads)), threads)
        return Neighbours.joined(parts) if parts else Neighbours.unmatched(0)

    def _points_of(self, queries: NDArray[Any]) -> Floats:
        return self.normalising.apply(queries.astype(np.float64, copy=False))

    def _stored_points(self) -> Floats:
        if self.metric != "cosine":
            return self.rows
        points = np.empty(self.rows.shape)
        for part in chunks(self.rows):
            points[part] = self.normalising.apply(self.rows[part])
        require_directions(points)
        return points

    def _indexed(self, kind: IndexKind) -> Index:
        if len(self.class_sizes) < 2:
            return SingleClassIndex(kind, self.points, self.metric)
        return kind(self.points, self.codes, self.metric)

    def _kernel_pays(self) -> bool:
        loaded = "osnnd.core.search.kernel" in sys.modules
        if self._work < (_WORTH_A_SKETCH if loaded else _WORTH_LOADING):
            return False
        try:
            from osnnd.core.search.kernel import is_ready
        except ImportError:
            return True  # so that `expect` settles on what there is
        return self._work >= _WORTH_COMPILING or is_ready()


def _blocks(count: int, most: int, threads: int) -> Iterator[slice]:
    """Slices of the queries. For several threads they shrink, so that all finish together."""
    least = most if threads == 1 else min(_LEAST_BLOCK, math.ceil(count / threads))
    start = 0
    while start < count:
        size = min(most, max(least, (count - start) // (threads + 1)))
        yield slice(start, start := min(count, start + size))
