"""Cut a gallery's segments into pieces, and give each piece to a shard.

A piece's name and shard follow from its segment alone. So after an edit the workers already hold
all but the new segment's pieces.
"""

import hashlib
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osnnd.backends.cluster.shard import Shard
from osnnd.core.types import Floats, Ints
from osnnd.model.class_changes import ClassChanges
from osnnd.model.indexing import Space
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Segment

_FEWEST_CUT_ROWS = 256
_SENT_BYTES = 8 << 20
_SCANNED_CELLS, _SCANNED_ROWS = 1 << 20, 4_096  # the rows bound a block's table of scores


class Piece(NamedTuple):
    """Consecutive rows of one segment."""

    name: str
    first: int  # the place of its first row in the gallery
    rows: int
    changes: ClassChanges


class ShardPlan(NamedTuple):
    """What a worker needs to make its shard of a gallery, once it has the pieces."""

    space: Space
    nearest: int  # how many nearest rows the rule asks for
    pieces: list[Piece]


class Chunk(NamedTuple):
    """Some rows of a piece, on their way to a worker."""

    piece: str
    rows: int  # of the whole piece
    start: int
    vectors: Floats
    codes: Ints


class Layout:
    """A gallery's shards. One that has no piece has no plan."""

    def __init__(self, table: RowTable, space: Space, nearest: int, shards: int) -> None:
        self.table, self._space = table, space
        self.plans: dict[int, ShardPlan] = {}
        self._sources: dict[str, tuple[Segment, int]] = {}  # with the piece's start in it
        digest = hashlib.sha256(b"%b %d" % (space.key, nearest))
        for (segment, classes), place in zip(table.by_segment(), table.starts, strict=False):
            count = min(shards, math.ceil(len(segment) / _FEWEST_CUT_ROWS))
            cuts = np.linspace(0, len(segment), count + 1).astype(int).tolist()
            for turn, (start, stop) in enumerate(pairwise(cuts), int(segment.name, 16)):
                changes = ClassChanges.between(segment.codes[start:stop], classes[start:stop])
                piece = Piece(f"{segment.name}:{start}", place + start, stop - start, changes)
                plan = self.plans.setdefault(turn % shards, ShardPlan(space, nearest, []))
                plan.pieces.append(piece)
                self._sources[piece.name] = segment, start
                digest.update(f"{piece.name} {len(changes.odd)} ".encode())
                for array in changes:
                    digest.update(array.data)
        self.key = digest.hexdigest()[:32]

    def chunk(self, piece: Piece, start: int) -> Chunk:
        segment, _ = self._sources[piece.name]
        row_bytes = segment.vectors.shape[1] * segment.vectors.dtype.itemsize
        rows = self._rows(piece, start, max(1, _SENT_BYTES // row_bytes))
        return Chunk(piece.name, piece.rows, start, *rows)

    def small_shards(self, shard: int) -> Iterator[Shard]:
        """A shard's rows, a few at a time, for a search that keeps no index."""
        step = min(_SCANNED_ROWS, _SCANNED_CELLS // self.table.vectors.shape[1])
        for piece in self.plans[shard].pieces:
            for start in range(0, piece.rows, step):
                segment, first = Segment.of(*self._rows(piece, start, step), 0), piece.first + start
                table = RowTable((segment,), self.table.classes[first : first + len(segment)])
                small = Shard(table, [first], self._space)
                small.gallery.settle(compiled=False)
                yield small

    def _rows(self, piece: Piece, start: int, most: int) -> tuple[Floats, Ints]:
        segment, offset = self._sources[piece.name]
        part = slice(offset + start, offset + min(start + most, piece.rows))
        return segment.vectors[part], segment.codes[part]
