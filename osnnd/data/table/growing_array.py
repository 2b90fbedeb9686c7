"""Append blocks of rows to one array, without holding them twice."""

from concurrent.futures import Executor, Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.limits import MAX_BYTES, check_forecast
from osnnd.errors import Refused

_HEADROOM = 1.25  # costs nothing: pages that are never written take no memory


class GrowingArray:
    """An array of rows that is sized by a forecast of its length, so that it is seldom moved."""

    def __init__(self, pool: Executor) -> None:
        self._pool = pool
        self._array: NDArray[Any] = np.empty((0, 0), np.float32)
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
        dtype = np.result_type(self._array, matrix)
        row_bytes = dim * dtype.itemsize
        check_forecast("Its vectors would take", end * row_bytes, share_done)
        if end > len(self._array) or dtype != self._array.dtype:
            forecast = end if share_done == 1 else int(_HEADROOM * end / share_done)
            larger = np.empty((min(forecast, MAX_BYTES // row_bytes), dim), dtype)
            if self._count:
                larger[: self._count] = self.rows()
            self._array = larger
        # Another thread copies, since touching new memory takes as long as decoding Parquet.
        self._copies.append(self._pool.submit(np.copyto, self._array[self._count : end], matrix))
        self._count = end
