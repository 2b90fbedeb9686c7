"""Marks: 64-bit hashes by which a vector or a name is known again, but cannot be read back.

The state folder keeps some, so they must never change.
"""

import hashlib
import zlib
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import Floats

Fingerprints: TypeAlias = NDArray[np.uint64]

FINGERPRINT = np.dtype("<u8")
_CHUNK_CELLS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


@np.errstate(over="ignore", under="ignore")
def row_fingerprints(rows: Floats) -> Fingerprints:
    """The same for a vector whether it came as float32 or float64."""
    marks, step = np.empty(len(rows), np.uint64), max(1, _CHUNK_CELLS // rows.shape[1])
    columns = np.arange(1, rows.shape[1] + 1, dtype=np.uint64) << np.uint64(32)
    for start in range(0, len(rows), step):
        narrow = rows[start : start + step].astype(np.float32) + np.float32(0)  # -0 becomes 0
        cells = narrow.view(np.uint32) | columns
        for _ in range(2):
            cells *= _ODD
            cells ^= cells >> np.uint64(29)
        marks[start : start + step] = cells.sum(axis=1)
    return marks


def name_fingerprints(names: Iterable[str]) -> Fingerprints:
    digests = (hashlib.sha256(name.encode()).digest()[: FINGERPRINT.itemsize] for name in names)
    return np.frombuffer(b"".join(digests), FINGERPRINT)


class FingerprintedNames:
    """The names that are among some marks, as a container."""

    def __init__(self, marks: bytes = b"") -> None:
        self.marks = marks
        self.checksum = zlib.crc32(marks)
        self._sorted = np.sort(np.frombuffer(marks, FINGERPRINT))

    def __contains__(self, name: object) -> bool:
        if not (self.marks and isinstance(name, str)):
            return False
        mark = name_fingerprints([name])[0]
        return bool(self._sorted.take(self._sorted.searchsorted(mark), mode="clip") == mark)
