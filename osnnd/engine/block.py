"""Rows from many messages, gathered to be searched at once under one lineup of models."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import Floats, Ints
from osnnd.engine.lineup import Lineup
from osnnd.wire.events import BadInput
from osnnd.wire.fields import Id, Truth
from osnnd.wire.inbound import Rows, Vectors


@dataclass(eq=False)
class Part:
    """The rows that go to one model, column by column."""

    ids: list[Id] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    truths: list[Truth | None] = field(default_factory=list)
    stamps: list[bytes | None] = field(default_factory=list)
    metas: list[bytes | None] = field(default_factory=list)
    pieces: list[NDArray[Any]] = field(default_factory=list, kw_only=True)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def x(self) -> Floats:
        with np.errstate(invalid="ignore"):  # a signalling NaN is refused later, like any NaN
            return np.concatenate(self.pieces, dtype=np.float64)

    def add(self, message: Vectors, rows: Rows, ids: list[Id]) -> None:
        self.ids += ids
        self.sources += [message.source] * len(ids)
        self.truths += rows.truths
        self.stamps += [message.ts] * len(ids)
        self.metas += rows.metas
        self.pieces.append(rows.x)

    def take(self, positions: Ints) -> Self:
        columns: list[Any] = [self.ids, self.sources, self.truths, self.stamps, self.metas]
        kept = [[column[i] for i in positions.tolist()] for column in columns]
        return type(self)(*kept, pieces=[self.x[positions]])


@dataclass(eq=False)
class Block:
    lineup: Lineup
    live: Part = field(default_factory=Part)
    shadow_only: Part = field(default_factory=Part)
    errors: list[BadInput] = field(default_factory=list)
    rows: int = 0  # taken from the backlog, bad ones too

    @property
    def for_shadow(self) -> Part:
        return self.live if self.lineup.shadow_mirrors else self.shadow_only
