"""What runs in a Ray actor. It starts empty, so a restart cannot bring back an old model."""

import copy
import mmap
import secrets
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from osnnd import __version__
from osnnd.backends.cluster.layout import Chunk, ShardPlan
from osnnd.backends.cluster.shard import Search, Shard
from osnnd.backends.cluster.status import Holdings, Wanted
from osnnd.core.search.merge import Candidates
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Segment


@dataclass
class _HeldPiece:
    segment: Segment  # which keeps its index from one gallery to the next
    received: int = 0


class SearchWorker:
    """Searches its shards. Loading and `keep_only` have their own threads, so they never wait.

    A step of loading that comes out of turn, as after a restart, does nothing. It is sent again.
    """

    def __init__(self, daemon_version: str, threads: int) -> None:
        if daemon_version != __version__:
            raise RuntimeError(f"it has osnnd {__version__}, but the daemon has {daemon_version}")
        self._threads, self._run = threads, secrets.token_hex(8)
        self._pieces: dict[str, _HeldPiece] = {}
        self._shards: dict[str, Shard] = {}
        threadpool_limits(1)

    def receive(self, chunk: Chunk) -> None:
        """The rows are copied, so Ray's object store holds each chunk only for this call."""
        if chunk.piece not in self._pieces:
            # Mapped, since erased rows would linger in memory that is only freed.
            memory = mmap.mmap(-1, chunk.rows * chunk.vectors[0].nbytes, mmap.MAP_PRIVATE)
            vectors = np.frombuffer(memory, chunk.vectors.dtype).reshape(chunk.rows, -1)
            codes = np.empty(chunk.rows, np.int32)
            self._pieces[chunk.piece] = _HeldPiece(Segment.of(vectors, codes, 0))
        if (piece := self._pieces.get(chunk.piece)) and piece.received == chunk.start:
            part = slice(chunk.start, chunk.start + len(chunk.codes))
            np.copyto(piece.segment.vectors[part], chunk.vectors)
            piece.segment.codes[part], piece.received = chunk.codes, part.stop

    def load(self, gallery: str, plan: ShardPlan) -> None:
        from osnnd.backends.local import should_use_kernel  # keeps numba out of the driver

        segments, classes = [], []
        for piece in plan.pieces:
            if not (held := self._pieces.get(piece.name)) or held.received < piece.rows:
                return
            segments.append(held.segment)
            classes.append(piece.changes.applied_to(held.segment.codes))
        table, firsts = (
            RowTable(tuple(segments), np.concatenate(classes)),
            [p.first for p in plan.pieces],
        )
        shard = Shard(table, firsts, copy.deepcopy(plan.space))  # or it would pin the object store
        for other in list(self._shards.values()):
            if other.space.key == plan.space.key:
                shard.gallery.reuse_plan_of(other.gallery)
        shard.gallery.settle(should_use_kernel(shard.gallery), plan.nearest)
        shard.search(Search(np.ones((1, table.vectors.shape[1])), plan.nearest))
        self._shards[gallery] = shard

    def keep_only(self, wanted: Wanted) -> Holdings:
        """Drop everything else, and tell what is left."""
        for gallery in set(self._shards) - wanted.galleries:
            del self._shards[gallery]
        for name in set(self._pieces) - wanted.pieces:
            del self._pieces[name]
        received = {name: piece.received for name, piece in list(self._pieces.items())}
        return Holdings(self._run, set(self._shards), received)

    def search(self, gallery: str, search: Search) -> Candidates:
        return self._shards[gallery].search(search, self._threads)
