"""Decoded input.

A batch's rows are read only when they are taken. So a queued message costs about its own size,
and a huge one is worked off in blocks like any other input.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.errors import Refused
from osnnd.wire.codec.arrays import RowSource
from osnnd.wire.codec.columns import ABSENT, Column, Faults
from osnnd.wire.fields import Id, Truth


class Fault(NamedTuple):
    id: Id | None
    reason: Refused


class Rows(NamedTuple):
    """Usable rows column by column, and what was wrong with the others."""

    x: NDArray[Any]
    ids: list[Id | None]
    truths: list[Truth | None]
    stamps: list[bytes | None]
    metas: list[bytes | None]
    faults: list[Fault]


@dataclass(eq=False, slots=True)
class Envelope:
    source: str
    size: int  # in bytes
    left: int = 1  # rows not yet taken
    seq: int | None = None
    ids: Column = ABSENT
    merged: int = 1  # how many messages, with consecutive `seq`, this stands for

    def rejected(self, reason: Refused) -> "Rejected":
        """What is left to do for this message once it is refused whole."""
        brief = Refused(reason.code, reason.message)  # a traceback would pin what was unpacked
        left, ids = (self.left, self.ids) if self.left else (1, ABSENT)
        return Rejected(self.source, self.size, left, self.seq, ids, self.merged, reason=brief)

    def refuse(self, count: int, reason: Refused) -> list[Fault]:
        """Give up the next rows, each under its id if that can be read."""
        self.left -= count
        return [Fault(row_id, reason) for row_id in self.ids.take(count, {})]


@dataclass(eq=False, slots=True, kw_only=True)
class Rejected(Envelope):
    """A message of which no row can be decoded."""

    reason: Refused


@dataclass(eq=False, slots=True, kw_only=True)
class Feedback(Envelope):
    """The truth about an earlier vector of the same source."""

    id: Id
    truth: Truth


@dataclass(eq=False, slots=True, kw_only=True)
class Vectors(Envelope):
    """A vector, a batch, or a burst of lone vectors from one source."""

    embedder: str | None
    x: RowSource
    truths: Column
    stamps: Column
    metas: Column

    def take(self, count: int, dim: int) -> Rows:
        """Read the next rows for a model of `dim` features."""
        self.left -= count
        faults: Faults = {}
        ids, truths = self.ids.take(count, faults), self.truths.take(count, faults)
        stamps, metas = self.stamps.take(count, faults), self.metas.take(count, faults)
        x = self.x.take(count, dim, faults)
        if not faults:
            return Rows(x, ids, truths, stamps, metas, [])
        usable = [place not in faults for place in range(count)]
        bad = [Fault(ids[place], faults[place]) for place in sorted(faults)]
        ids, truths, stamps, metas = (
            list(compress(c, usable)) for c in (ids, truths, stamps, metas)
        )
        return Rows(x[np.array(usable)], ids, truths, stamps, metas, bad)

    def skip(self, count: int, reason: Refused) -> list[Fault]:
        """Read past the next rows, refusing all of them."""
        self.x.take(count, 0, {})
        for column in (self.truths, self.stamps, self.metas):
            column.take(count, {})
        return self.refuse(count, reason)


Message: TypeAlias = Vectors | Feedback | Rejected
