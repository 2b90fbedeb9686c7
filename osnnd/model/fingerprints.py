"""64-bit hashes by which a vector or a name can be recognised, but not read back.

The state folder keeps some, so they must never change.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable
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
    return _hashed(rows, lambda part: part.astype(np.float32) + np.float32(0))  # -0 becomes 0


def row_digests(rows: Floats) -> Fingerprints:
    """Like fingerprints, but of every bit."""
    return _hashed(rows, np.ascontiguousarray)


def mixed(numbers: Fingerprints) -> Fingerprints:
    """Each number with its bits stirred, in place. No two numbers give the same."""
    for _ in range(2):
        numbers *= _ODD
        numbers ^= numbers >> np.uint64(29)
    return numbers


def _hashed(rows: Floats, prepared: Callable[[Floats], Floats]) -> Fingerprints:
    hashes, step = np.empty(len(rows), np.uint64), max(1, _CHUNK_CELLS // rows.shape[1])
    for start in range(0, len(rows), step):
        words = prepared(rows[start : start + step]).view(np.uint32)
        columns = np.arange(1, words.shape[1] + 1, dtype=np.uint64) << np.uint64(32)
        hashes[start : start + step] = mixed(words | columns).sum(axis=1)
    return hashes


def name_fingerprints(names: Iterable[str]) -> Fingerprints:
    digests = (hashlib.sha256(name.encode()).digest()[: FINGERPRINT.itemsize] for name in names)
    return np.frombuffer(b"".join(digests), FINGERPRINT)


class FingerprintedNames:
    """The names that are among some fingerprints, as a container."""

    def __init__(self, fingerprints: bytes = b"") -> None:
        self.fingerprints = fingerprints
        self.checksum = zlib.crc32(fingerprints)
        self._sorted = np.sort(np.frombuffer(fingerprints, FINGERPRINT))

    def __contains__(self, name: object) -> bool:
        if not (self.fingerprints and isinstance(name, str)):
            return False
        fingerprint = name_fingerprints([name])[0]
        return bool(
            self._sorted.take(self._sorted.searchsorted(fingerprint), mode="clip") == fingerprint
        )
