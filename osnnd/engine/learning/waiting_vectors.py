"""The latest vectors, by the numbers of their results, until their truth comes."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack

from osnnd.core.types import Floats, Ints
from osnnd.engine.input.block import Part
from osnnd.model.fingerprints import mixed
from osnnd.wire.events import each_rows_source

_CHUNK_BYTES = 500  # that Python takes for a chunk, beside its content
_FIRST = attrgetter("first")


class _Chunk(NamedTuple):
    first: int
    time: float
    vectors: Floats
    notes: bytes  # the runs of sources, the ids and the metas, as msgpack

    @property
    def end(self) -> int:
        return self.first + len(self.vectors)

    @property
    def size(self) -> int:
        return self.vectors.nbytes + len(self.notes) + _CHUNK_BYTES


class Found(NamedTuple):
    """The vectors that were asked for and are still here."""

    places: Ints  # among those asked for
    vectors: Floats
    notes: list[Sequence[Any]]  # each one's source, id and packed meta


class WaitingVectors:
    """Bounded in bytes. The oldest go first."""

    def __init__(self, most_bytes: int) -> None:
        self.count = 0
        self.pushed_out = 0
        self.dim: int | None = None  # of the latest vectors, even if they have gone
        self._most_bytes = most_bytes
        self._chunks: list[_Chunk] = []
        self._bytes = 0

    @property
    def end(self) -> int:
        return self._chunks[-1].end if self._chunks else 0

    @np.errstate(over="ignore", under="ignore")
    def add(self, first: int, part: Part, dtype: Any, now: float) -> None:
        notes = msgpack.encode([part.runs, part.ids, part.metas])
        self._append(_Chunk(first, now, part.x.astype(dtype), notes))

    def clear(self) -> None:
        self._drop(slice(None))
        self.dim = None

    def expire(self, before: float) -> bool:
        """Returns whether any vector went."""
        old = bisect_right(self._chunks, before, key=attrgetter("time"))
        self._drop(slice(old))
        return old > 0

    def find(self, numbers: Ints) -> Found:
        places, vectors, notes = [], [], list[Sequence[Any]]()
        for its_places, chunk, rows in self._located(numbers):
            runs, ids, metas = msgpack.decode(chunk.notes)
            sources = each_rows_source(runs)
            places.append(its_places)
            vectors.append(chunk.vectors[rows])
            notes += [(sources[row], ids[row], metas[row]) for row in rows.tolist()]
        if not places:
            return Found(numbers[:0], np.zeros((0, 1)), [])
        return Found(np.concatenate(places), np.concatenate(vectors), notes)

    def sample(self, since: int, most: int) -> tuple[Ints, Floats]:
        """The numbers and vectors of those from this number on, or of so many of them."""
        numbers = np.arange(max(since, self._chunks[0].first if self._chunks else 0), self.end)
        if len(numbers) > most:
            numbers = numbers[np.argpartition(mixed(numbers.astype(np.uint64)), most)[:most]]
        parts = [
            (numbers[places], chunk.vectors[rows]) for places, chunk, rows in self._located(numbers)
        ]
        if not parts:
            return numbers[:0], np.zeros((0, 1))
        numbers, vectors = map(np.concatenate, zip(*parts, strict=True))
        return numbers, vectors

    def stored(self, since: int = 0) -> dict[str, Any]:
        """The chunks from this number on. Empty if there is none."""
        if not (chunks := self._chunks[bisect_right(self._chunks, since - 1, key=_FIRST) :]):
            return {}
        firsts, times, vectors, notes = zip(*chunks, strict=True)
        return {
            "chunks": np.array([firsts, list(map(len, vectors)), list(map(len, notes))]),
            "times": np.array(times),
            "vectors": np.concatenate(vectors),
            "notes": np.frombuffer(b"".join(notes), np.uint8),
        }

    def restore(self, stored: dict[str, Any]) -> None:
        row = byte = 0
        for (first, rows, size), time in zip(stored["chunks"].T, stored["times"], strict=True):
            vectors = stored["vectors"][row : row + rows].copy()
            notes = stored["notes"][byte : byte + size].tobytes()
            self._append(_Chunk(int(first), float(time), vectors, notes))
            row, byte = row + rows, byte + size

    def _located(self, numbers: Ints) -> Iterator[tuple[Ints, _Chunk, Ints]]:
        """Each chunk that has some, with their places among the numbers and their rows in it."""
        order = np.argsort(numbers, kind="stable")
        rising, start = numbers[order], 0
        while start < len(rising):
            at = bisect_right(self._chunks, rising[start], key=_FIRST)
            if not at or rising[start] >= (chunk := self._chunks[at - 1]).end:
                start += 1
                continue
            stop = int(np.searchsorted(rising, chunk.end))
            yield order[start:stop], chunk, rising[start:stop] - chunk.first
            start = stop

    def _append(self, chunk: _Chunk) -> None:
        while self.end > chunk.first:  # a crash lost their results, so the numbers are used again
            self._drop(slice(-1, None))
        self._chunks.append(chunk)
        self.dim = chunk.vectors.shape[1]
        self.count, self._bytes = self.count + len(chunk.vectors), self._bytes + chunk.size
        while self._bytes > self._most_bytes:
            self.pushed_out += len(self._chunks[0].vectors)
            self._drop(slice(1))

    def _drop(self, places: slice) -> None:
        for chunk in self._chunks[places]:
            self.count, self._bytes = self.count - len(chunk.vectors), self._bytes - chunk.size
        del self._chunks[places]
