"""A segment: some training rows with all that is known of them. It never changes.

Models share their segments, so an edit costs only the rows that it adds.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgpack
import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery_part import GalleryPart
from osnnd.core.joined import Rows
from osnnd.core.rows import chunks
from osnnd.core.types import Ints
from osnnd.model.fingerprints import Fingerprints, mixed, row_digests, row_fingerprints

_NIL = b"\xc0"


class Origin(IntEnum):
    """How a row came into the model. The numbers are stored."""

    FITTED = 0
    ENROLLED = 1
    LEARNT = 2


class Note(NamedTuple):
    """What the user told of a row, so as to find the photo or the text behind it."""

    source: str | None = None
    id: Any = None
    meta: bytes | None = None  # as msgpack, which is never unpacked here

    def packed(self) -> bytes:
        """The source and the id as msgpack, then the meta. An empty note takes no room."""
        if self == (None, None, None):
            return b""
        return bytes(msgpack.packb(self.source) + msgpack.packb(self.id) + (self.meta or _NIL))

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        if not packed:
            return cls()
        (unpacker := msgpack.Unpacker()).feed(packed)
        source, row_id, meta = unpacker.unpack(), unpacker.unpack(), packed[unpacker.tell() :]
        return cls(source, row_id, None if meta == _NIL else meta)


@dataclass(frozen=True, eq=False)
class Segment:
    """Each array but `notes` has an entry for each row, and `row_ids` rise."""

    vectors: Rows  # as the user gave them, before scaling
    codes: Ints  # the classes when it was made; a model keeps only how it differs from them
    row_ids: Ints
    added: Ints  # Unix seconds
    origins: Ints
    groups: Ints | None  # rows with one number are held out together
    note_ends: Ints
    notes: NDArray[np.uint8]  # each row's `Note.packed`, one after another
    is_mapped: bool = False
    parts: dict[bytes, GalleryPart] = field(default_factory=dict, init=False)
    """The rows with their index, by the space that they are searched in."""
    usable_in: set[bytes] = field(default_factory=set, init=False)  # spaces that were checked

    @classmethod
    def of(
        cls,
        vectors: Rows,
        codes: Ints,
        added: int,
        groups: Ints | None = None,
        notes: Sequence[Note] = (),
        first_id: int = 0,
        origin: Origin = Origin.FITTED,
    ) -> Self:
        count, packed = len(codes), [note.packed() for note in notes]
        return cls(
            vectors,
            codes.astype(np.int32, copy=False),
            np.arange(first_id, first_id + count, dtype=np.int32),
            np.full(count, added, np.int64),
            np.full(count, origin, np.uint8),
            None if groups is None else groups.astype(np.int32, copy=False),
            np.cumsum(list(map(len, packed)), dtype=np.int64)
            if packed
            else np.zeros(count, np.int64),
            np.frombuffer(b"".join(packed), np.uint8),
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def nbytes(self) -> int:
        """Of the vectors and the notes."""
        row_bytes = self.vectors.shape[1] * self.vectors.dtype.itemsize
        return int(len(self) * row_bytes + len(self.notes))

    def note(self, place: int) -> Note:
        start = self.note_ends[place - 1] if place else 0
        return Note.unpacked(self.notes[start : self.note_ends[place]].tobytes())

    @cached_property
    def fingerprints(self) -> Fingerprints:
        found = np.empty(len(self), np.uint64)
        for part in chunks(self.vectors):
            found[part] = row_fingerprints(self.vectors[part])
        return found

    @cached_property
    def digests(self) -> Fingerprints:
        """A hash of each row's whole content, apart from its class and its time."""
        digests = self.fingerprints.copy()
        if self.vectors.dtype != np.float32:
            for part in chunks(self.vectors):
                digests[part] = row_digests(self.vectors[part])
        for column in (self.row_ids, self.origins, *[self.groups] * (self.groups is not None)):
            digests = mixed(digests) + np.asarray(column).astype(np.uint64)
        noted = np.flatnonzero(np.diff(self.note_ends, prepend=0))
        ends, notes = self.note_ends[noted].tolist(), self.notes.data
        hashes = (
            hashlib.blake2b(notes[start:end], digest_size=8).digest()
            for start, end in zip([0, *ends], ends, strict=False)
        )
        digests[noted] ^= np.frombuffer(b"".join(hashes), "<u8")
        return mixed(digests)

    @cached_property
    def name(self) -> str:
        """A hash of all that it holds."""
        digest = hashlib.sha256(f"{self.vectors.dtype.str} {self.vectors.shape}".encode())
        for column in (self.digests, self.codes, self.added):
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()[:32]
