"""Append blocks of rows to one array, without holding them twice."""

from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.core.rows import compact_copy
from osnnd.data import limits
from osnnd.errors import Refused
from osnnd.files import scratch_map

_HEADROOM = 1.25  # costs nothing: pages that are never written take no memory


class GrowingArray:
    """An array of rows that is sized by a forecast of its length, so that it is seldom moved.

    A large one lies on disk in `scratch`. While the rows are those of `source`, none is copied.
    """

    def __init__(self, pool: Executor, scratch: Path | None, source: NDArray[Any] | None) -> None:
        self._pool, self._scratch, self._limit = pool, scratch, limits.most_bytes(scratch)
        self._array: NDArray[Any] = np.empty((0, 0), np.float32)
        self._is_source = False
        if source is not None and source.flags.c_contiguous and source.dtype in ("f4", "f8"):
            self._array, self._is_source = source, True
        self._count = 0
        self._copies: list[Future[None]] = []

    def rows(self) -> NDArray[Any]:
        while self._copies:
            self._copies.pop().result()
        return self._array[: self._count]

    def add(self, matrix: NDArray[Any], share_done: float) -> None:
        if not len(matrix):
            return
        dim, end = matrix.shape[1], self._count + len(matrix)
        if self._count and dim != self._array.shape[1]:
            raise Refused("bad_data", "Its lists differ in length. Save vectors of one size.")
        if self._scratch and 4 * end * dim >= limits.MAPPED_BYTES * share_done:
            matrix = compact_copy(matrix, copy=False)  # or a fit would narrow it, in memory
        here = self._array[self._count : end]
        if self._is_source and here.dtype == matrix.dtype and np.array_equal(here, matrix):
            self._count = end
            return
        dtype = np.result_type(self._array, matrix) if self._count else np.result_type("f4", matrix)
        row_bytes = dim * dtype.itemsize
        limits.check_forecast("Its vectors would take", end * row_bytes, share_done, self._limit)
        if self._is_source or end > len(self._array) or dtype != self._array.dtype:
            forecast = end if share_done == 1 else int(_HEADROOM * end / share_done)
            larger = empty_rows(min(forecast, self._limit // row_bytes), dim, dtype, self._scratch)
            if self._count:
                larger[: self._count] = self.rows()
            self._array, self._is_source = larger, False
        # Another thread copies, since touching new memory takes as long as decoding Parquet.
        self._copies.append(self._pool.submit(np.copyto, self._array[self._count : end], matrix))
        self._count = end


def empty_rows(count: int, dim: int, dtype: np.dtype[Any], scratch: Path | None) -> NDArray[Any]:
    """In memory if they are few, or if `scratch` has no room and memory may have."""
    if scratch and (size := count * dim * dtype.itemsize) >= limits.MAPPED_BYTES:
        try:
            return np.frombuffer(scratch_map(scratch, size), dtype).reshape(count, dim)
        except OSError as error:
            if size > limits.MAX_BYTES:
                raise Refused(
                    "unwritable",
                    f"Its vectors need {size:,} bytes in {scratch}: {error.strerror}. "
                    "Write the output to a folder with room.",
                ) from error
    return np.empty((count, dim), dtype)
