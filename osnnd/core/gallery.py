"""The stored samples of a classifier, searchable in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery_part import GalleryPart
from osnnd.core.joined import Gaps, Rows, joined
from osnnd.core.search.choice import kernel_pays
from osnnd.core.search.merge import MergedIndex
from osnnd.core.search.neighbours import Exclusion, Index, Neighbours
from osnnd.core.threads import in_threads
from osnnd.core.transforms import Normalising
from osnnd.core.types import NONE, Floats, Ints, Metric, Progress

# Work is counted in multiplications.
_ROW_WORK = 32  # for each row, beside its features
_FEWEST_QUERIES = 16  # fewer cost as much, since the gallery must be read all the same
_WORTH_THREADS = 1e8
_LEAST_BLOCK = 32
_LEAST_BLOCK_WORK = 5e7  # multiplications; each block costs its thread a wait for the GIL
_PLANNED_ROWS, _PLANNED_WIDTH, _PLAN_PASSES = 4_096, 512, 20  # roughly what choosing a sketch takes


class Gallery:
    """Labelled rows under a metric. It keeps `rows` without copying, so do not change them.

    `codes` number the classes from 0, with no gap. Small jobs are searched through BLAS. Once
    enough work has been asked for, the compiled kernel takes over, with the same answers.
    """

    def __init__(self, rows: Rows, codes: Ints, metric: Metric) -> None:
        self._take([GalleryPart(rows, metric)], codes, codes)

    @classmethod
    def of_parts(cls, parts: Sequence[GalleryPart], classes: Ints, codes: Ints) -> Self:
        """`classes` has a code for each row of the parts, or `NONE` to leave it out.

        `codes` is the same without those rows.
        """
        gallery = cls.__new__(cls)
        gallery._take(parts, classes, codes)
        return gallery

    def _take(self, parts: Sequence[GalleryPart], classes: Ints, codes: Ints) -> None:
        self.parts, self._classes = parts, classes
        self._gaps = Gaps(np.flatnonzero(classes == NONE))
        self.rows = joined([part.rows for part in parts], self._gaps)
        self.points = joined([part.points for part in parts], self._gaps)
        self.codes = codes
        self.metric = parts[0].metric
        self.normalising = Normalising(self.metric)
        self._indexes: dict[tuple[bool, bool], Index] = {}  # by the arguments of `_indexed`
        self._compiled: bool | None = None  # until it is settled
        self._work = 0.0

    def __getstate__(self) -> dict[str, Any]:
        """An index suits only the CPU that it was made on."""
        return {**vars(self), "_indexes": {}, "_compiled": None}

    @cached_property
    def work_a_query(self) -> int:
        return len(self.codes) * (int(self.rows.shape[1]) + _ROW_WORK)

    @cached_property
    def class_sizes(self) -> Ints:
        return np.bincount(self.codes)

    def under_classes(self, codes: Ints) -> Self:
        """The rows whose new code is not `NONE`, searched as these are, and with the same index."""
        classes = np.full(len(self._classes), NONE, np.int32)
        classes[self._classes != NONE] = codes
        other = self.of_parts(self.parts, classes, codes[codes != NONE])
        other._compiled = bool(self._compiled)
        return other

    def reuse_plan_of(self, other: "Gallery") -> None:
        self.parts[0].reuse_plan_of(other.parts[0])

    def expect(self, queries: int, nearest: int = 0) -> Index:
        """Get ready for so many more queries, each for so many nearest rows."""
        if self._compiled is None:
            self._work += (job := max(queries, _FEWEST_QUERIES) * self.work_a_query)
            if kernel_pays(self.work_a_query, job, self._work, bool(nearest)):
                self._compiled = True
        kind = bool(self._compiled), bool(self._compiled and nearest)
        if kind not in self._indexes:
            kept = {other: index for other, index in self._indexes.items() if other[0] == kind[0]}
            self._indexes = kept | {kind: self._indexed(*kind)}
        return self._indexes[kind]

    def expect_only(self, queries: int, nearest: int = 0) -> None:
        """Get ready for one job only. No sketch is chosen if that would take longer than it."""
        rows, dim = self.rows.shape
        width = 1 if nearest else min(dim, _PLANNED_WIDTH)
        if queries * self.work_a_query < min(rows, _PLANNED_ROWS) * dim * width * _PLAN_PASSES:
            self.settle(compiled=False)
        self.expect(queries, nearest)

    def settle(self, compiled: bool, nearest: int = 0) -> Index:
        """Choose the search for good, so that no later query waits for an index."""
        if self._compiled is None:
            self._compiled = compiled
        return self.expect(0, nearest)

    def search(
        self,
        queries: NDArray[Any],
        excluded: Exclusion | None = None,
        progress: Progress | None = None,
        threads: int = 1,
        nearest: int = 0,
    ) -> Neighbours:
        """The neighbours of each query; none if it is not finite, or is zero under cosine.

        With `nearest`, the answer is `NearestRows`, which also has so many rows of whatever class.
        """
        index, count = self.expect(len(queries), nearest), len(queries)
        threads = threads if count * self.work_a_query >= _WORTH_THREADS else 1
        if threads == 1 and 0 < count <= index.block_rows:
            return index.search(self._points_of(queries), excluded, nearest)

        if count <= threads * index.block_rows:  # in a thread, each step costs a wait for the GIL
            queries = queries.astype(np.float64, copy=False)

        def search_block(block: slice) -> Neighbours:
            found = index.search(
                self._points_of(queries[block]), excluded and excluded.take(block), nearest
            )
            if progress:
                progress(block.stop, count)
            return found

        fewest = max(_LEAST_BLOCK, int(_LEAST_BLOCK_WORK / max(1, self.work_a_query)))
        blocks = list(_blocks(count, fewest, index.block_rows, threads))
        parts = in_threads(search_block, blocks, threads)
        return Neighbours.joined(parts) if parts else Neighbours.unmatched(0, nearest)

    def _points_of(self, queries: NDArray[Any]) -> Floats:
        return self.normalising.apply(queries.astype(np.float64, copy=False))

    def _indexed(self, compiled: bool, for_nearest: bool) -> Index:
        sizes = [len(part.rows) for part in self.parts]
        classes = np.split(self._classes, np.cumsum(sizes[:-1], dtype=int))
        indexes = [
            _index(*pair, compiled, for_nearest) for pair in zip(self.parts, classes, strict=True)
        ]
        if len(indexes) == 1 and not self._gaps:
            return indexes[0]
        return MergedIndex(indexes, sizes, self._gaps, self.points, self.codes, self.metric)


def _index(part: GalleryPart, classes: Ints, compiled: bool, for_nearest: bool) -> Index:
    if compiled:
        with suppress(ImportError, OverflowError):  # numba is optional, and some scales extreme
            return part.index(classes, True, for_nearest)
    return part.index(classes, compiled=False)


def _blocks(count: int, fewest: int, most: int, threads: int) -> Iterator[slice]:
    """Slices of the queries. For several threads they shrink, so that all finish together."""
    least = most if threads == 1 else min(fewest, math.ceil(count / threads))
    start = 0
    while start < count:
        size = min(most, max(least, (count - start) // (threads + 1)))
        yield slice(start, start := min(count, start + size))
