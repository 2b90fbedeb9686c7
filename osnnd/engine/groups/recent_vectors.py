"""The latest vectors, known or not, so that an operator can enrol them by id."""

from collections import deque
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from osnnd.core.types import Floats
from osnnd.engine.input.block import Part
from osnnd.wire.events import each_rows_source
from osnnd.wire.fields import Id

MOST_ROWS = 10_000
_MOST_BYTES = 32 << 20


class _Chunk(NamedTuple):
    time: float
    runs: list[tuple[str, int]]
    ids: list[Id]
    x: Floats
    metas: list[bytes | None]
    episodes: list[int]
    size: int


class RecentVectors:
    """It holds on to the blocks' own arrays, so keeping a vector costs no copy."""

    def __init__(self, keep_seconds: float) -> None:
        self._keep_seconds = keep_seconds
        self._chunks: deque[_Chunk] = deque()
        self._rows = self._bytes = 0

    def __len__(self) -> int:
        return self._rows

    def add(self, part: Part, now: float) -> None:
        if not (part and self._keep_seconds):
            return
        size = part.x.nbytes + sum(map(len, filter(None, part.metas)))
        self._chunks.append(
            _Chunk(now, part.runs, part.ids, part.x, part.metas, part.episodes, size)
        )
        self._rows += len(part)
        self._bytes += size
        while self._rows - len(self._chunks[0].ids) >= MOST_ROWS or self._bytes > _MOST_BYTES:
            self._drop_oldest()
            if not self._chunks:
                return

    def expire(self, now: float) -> None:
        while self._chunks and self._chunks[0].time <= now - self._keep_seconds:
            self._drop_oldest()

    def clear(self) -> None:
        self.expire(float("inf"))

    def oldest_first(self) -> Iterator[tuple[str, Id, Floats, bytes | None]]:
        for chunk in self._chunks:
            sources = each_rows_source(chunk.runs)
            yield from zip(sources, chunk.ids, chunk.x, chunk.metas, strict=True)

    def newest_first(self) -> Iterator[tuple[str, Id, Floats, bytes | None]]:
        for chunk in reversed(self._chunks):
            columns = each_rows_source(chunk.runs), chunk.ids, chunk.x, chunk.metas
            yield from zip(*(column[::-1] for column in columns), strict=True)

    def of_track(self, first_number: int) -> Iterator[tuple[Id, Floats, bytes | None]]:
        for chunk in self._chunks:
            if first_number in chunk.episodes:
                its = [episode == first_number for episode in chunk.episodes]
                yield from compress(zip(chunk.ids, chunk.x, chunk.metas, strict=True), its)

    def _drop_oldest(self) -> None:
        chunk = self._chunks.popleft()
        self._rows -= len(chunk.ids)
        self._bytes -= chunk.size
