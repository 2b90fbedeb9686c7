"""The messages that arrive on the input socket, as values.

A batch's rows are read only when they are taken. So a queued message costs about its own size,
and a huge one is worked off in blocks like any other input.
"""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from osnnd.errors import Refused
from osnnd.wire.fields import Id, LateTruth, TrackEnd, TrackTruth, Truth

Faults: TypeAlias = dict[int, Refused]
"""What is wrong with each bad row, by its place among the rows taken."""


class Column(Protocol):
    """A field that has a value for each row. A codec reads the values as they are taken."""

    def take(self, count: int, faults: Faults) -> list[Any]:
        """The next values. An unreadable one is None, and its fault is added to `faults`."""


class RowSource(Protocol):
    """The vectors of a message. A codec reads them as they are taken."""

    def take(self, count: int, dim: int, faults: Faults) -> NDArray[Any]:
        """The next rows as a `count` x `dim` array. Adds the fault of each that is unusable."""

    def next_dim(self) -> int:
        """How many features the next row has; 1 if it is unusable anyway."""


class Repeated(NamedTuple):
    """A column with the same value in every row."""

    value: Any

    def take(self, count: int, faults: Faults) -> list[Any]:
        return [self.value] * count


ABSENT = Repeated(None)


class Fault(NamedTuple):
    """A row that cannot be classified, and the reason."""

    id: Id | None
    reason: Refused


class Rows(Struct):
    """Usable rows column by column, and what was wrong with the others."""

    x: NDArray[Any]
    ids: list[Id | None]
    truths: list[Truth | None]
    stamps: list[bytes | None]
    metas: list[bytes | None]
    faults: list[Fault]
    bad_places: Collection[int] = ()  # among the rows taken
    tracks: Sequence[Id | None] = ()  # empty if the message has none
    ends: Sequence[tuple[int, Id]] = ()  # each track that ends, after so many usable rows


class Envelope(Struct, eq=False):
    """What every message has, even one whose content cannot be read."""

    source: str
    size: int  # in bytes
    left: int = 1  # rows not yet taken
    seq: int | None = None
    ids: Column = ABSENT
    merged: int = 1  # how many messages, with consecutive `seq`, this stands for

    def rejected(self, reason: Refused) -> "Rejected":
        """This message as one that is refused whole. Its ids are kept for the error reports."""
        bare = Refused(reason.code, reason.message)  # A traceback would keep unpacked data alive.
        left, ids = (self.left, self.ids) if self.left else (1, ABSENT)
        return Rejected(self.source, self.size, left, self.seq, ids, self.merged, reason=bare)

    def refuse(self, count: int, reason: Refused) -> list[Fault]:
        """Refuse the next rows, each under its id if that can be read."""
        self.left -= count
        return [Fault(row_id, reason) for row_id in self.ids.take(count, {})]


class Rejected(Envelope, kw_only=True):
    """A message of which no row can be decoded."""

    reason: Refused


class Feedback(Envelope, kw_only=True):
    """What a source says of its earlier vectors: a truth, the end of a track, or both."""

    said: Sequence[LateTruth | TrackTruth | TrackEnd]


class Vectors(Envelope, kw_only=True):
    """A vector, a batch, or a coalesced batch of lone vectors from one source."""

    embedder: str | None
    x: RowSource
    truths: Column
    stamps: Column
    metas: Column
    tracks: Column = ABSENT
    ends: Column = ABSENT

    def take(self, count: int, dim: int) -> Rows:
        """Read the next rows for a model of `dim` features."""
        self.left -= count
        faults: Faults = {}
        ids, truths = self.ids.take(count, faults), self.truths.take(count, faults)
        stamps, metas = self.stamps.take(count, faults), self.metas.take(count, faults)
        x = self.x.take(count, dim, faults)
        tracks: list[Any] = []
        ends: list[tuple[int, Id]] = []
        if self.tracks is not ABSENT:
            tracks = self.tracks.take(count, faults)
            last = compress(range(count), self.ends.take(count, faults))
            ends = [(place + 1, tracks[place]) for place in last if tracks[place] is not None]
        if not faults:
            return Rows(x, ids, truths, stamps, metas, [], (), tracks, ends)
        usable = [place not in faults for place in range(count)]
        ends = [(sum(usable[:after]), track) for after, track in ends]
        bad = [Fault(ids[place], faults[place]) for place in sorted(faults)]
        ids, truths, stamps, metas, tracks = (
            list(compress(c, usable)) for c in (ids, truths, stamps, metas, tracks)
        )
        return Rows(
            x[np.array(usable)], ids, truths, stamps, metas, bad, faults.keys(), tracks, ends
        )

    def skip(self, count: int, reason: Refused) -> list[Fault]:
        """Read past the next rows, refusing all of them."""
        self.x.take(count, 0, {})
        for column in (self.truths, self.stamps, self.metas, self.tracks, self.ends):
            column.take(count, {})
        return self.refuse(count, reason)


Message: TypeAlias = Vectors | Feedback | Rejected
