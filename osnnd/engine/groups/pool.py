"""The kept unknown vectors, each in a slot, with what the active model makes of it."""

from typing import NamedTuple

import numpy as np

from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Floats, Ints
from osnnd.model import Model
from osnnd.wire.fields import Id, Sighting
from osnnd.wire.pictures import stored_key, without_picture

LOOSE = 0
"""The group number of a vector that is in no group."""

_MOST_VECTOR_BYTES = 64 << 20
_BYTES_A_FEATURE = 12  # as it was sent, and as a point for `Closeness`
_MOST_ECHO_BYTES = 16 << 20

_FACTS = np.dtype(
    [
        ("serial", "<i8"),  # rises with each arrival; 0 in a free slot
        ("time", "<f8"),
        ("group", "<i8"),
        ("echo_bytes", "<i8"),
        ("reach", "<f8"),  # the distance to the nearest training row
        ("nearest", "<i4"),  # that row's class
        ("accepted", "?"),  # by a model that came after it
        ("stale", "?"),  # the three above are an earlier model's
    ],
    align=True,
)


class Member(NamedTuple):
    """How a vector was sent. `ts` and `meta` are still packed."""

    source: str
    id: Id
    ts: bytes | None
    meta: bytes | None
    track: Id | None = None  # that it stands for

    @property
    def sighting(self) -> Sighting:
        return Sighting.of(self.source, self.id, self.track)

    @property
    def echo_bytes(self) -> int:
        return len(self.ts or b"") + len(self.meta or b"")


class Pool:
    """A fixed number of slots, bounded in vectors and in the bytes of their `meta`."""

    def __init__(self, dim: int, most_vectors: int) -> None:
        self.capacity = min(most_vectors, _MOST_VECTOR_BYTES // (_BYTES_A_FEATURE * dim))
        # Zeroed memory costs nothing until it is used.
        self.vectors = np.zeros((self.capacity, dim))
        self.facts = np.zeros(self.capacity, _FACTS)
        self.members: dict[int, Member] = {}  # by slot, oldest first
        self.end = 0  # no later slot has been used
        self._free = list(range(self.capacity))[::-1]
        self._echo_bytes = 0
        self._serial = 0

    def __len__(self) -> int:
        return len(self.members)

    def slots(self) -> Ints:
        """Those in use, oldest first."""
        return np.fromiter(self.members, np.int64, len(self.members))

    def has_room(self, members: list[Member]) -> bool:
        echo_bytes = self._echo_bytes + sum(member.echo_bytes for member in members)
        return len(members) <= len(self._free) and echo_bytes <= _MOST_ECHO_BYTES

    def add(self, members: list[Member], vectors: Floats, now: float | Floats) -> Ints:
        taken = [self._free.pop() for _ in members]
        slots, sizes = np.array(taken), [member.echo_bytes for member in members]
        self.members.update(zip(taken, members, strict=True))
        self.vectors[slots] = vectors
        self.facts["serial"][slots] = self._serial + 1 + np.arange(len(slots))
        self.facts["time"][slots], self.facts["echo_bytes"][slots] = now, sizes
        self._serial += len(slots)
        self._echo_bytes += sum(sizes)
        self.end = max(self.end, max(taken) + 1)
        return slots

    def give_up_pictures(self, members: list[Member]) -> list[bytes]:
        """Make room for these, if pictures fill it. Returns the `meta`s to store, oldest first."""
        excess = self._echo_bytes + sum(member.echo_bytes for member in members) - _MOST_ECHO_BYTES
        wanted, moved = excess + _MOST_ECHO_BYTES // 16, list[bytes]()  # so that this is rare
        for slot, member in self.members.items() if excess > 0 else ():
            if (
                wanted > 0
                and member.meta
                and (rest := without_picture(member.meta, is_stored=True))
            ):
                moved.append(member.meta)
                self.members[slot] = member._replace(meta=rest)
                freed = len(member.meta) - len(rest)
                self.facts["echo_bytes"][slot] -= freed
                self._echo_bytes, wanted = self._echo_bytes - freed, wanted - freed
        return moved

    def stored_pictures(self) -> set[str]:
        return set(filter(None, (stored_key(member.meta) for member in self.members.values())))

    def judge(self, slots: Ints, model: Model, found: Neighbours) -> None:
        facts = self.facts
        facts["reach"][slots] = found.distance
        facts["nearest"][slots], facts["stale"][slots] = found.code, False
        facts["accepted"][slots] = model.decide(found) != NONE

    def release(self, slots: Ints) -> None:
        self._echo_bytes -= int(self.facts["echo_bytes"][slots].sum())
        self.facts[slots], self.vectors[slots] = 0, 0
        for slot in slots.tolist():
            del self.members[slot]
            self._free.append(slot)
