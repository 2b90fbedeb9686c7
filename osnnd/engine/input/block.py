"""Rows from many messages, gathered to be searched at once by the same models."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, groupby
from operator import attrgetter, itemgetter
from typing import Any, Self, TypeAlias

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from osnnd.core.types import Floats, Mask
from osnnd.engine.served_models import ServedModels
from osnnd.model import Model
from osnnd.wire.events import BadInput, Event, each_rows_source
from osnnd.wire.fields import Id, LateTruth, ResultTruth, TrackEnd, TrackTruth, Truth
from osnnd.wire.messages import Rows
from osnnd.wire.questions import Question

_Search: TypeAlias = tuple[Model, Floats]


class Part(Struct, eq=False, dict=True):
    """The rows that go to one model, column by column, and the feedback that came among them."""

    ids: list[Id] = field(default_factory=list)
    truths: list[Truth | None] = field(default_factory=list)
    stamps: list[bytes | None] = field(default_factory=list)
    metas: list[bytes | None] = field(default_factory=list)
    runs: list[tuple[str, int]] = field(default_factory=list)  # a source, and its rows in turn
    pieces: list[NDArray[Any]] = field(default_factory=list)
    feedback: list[tuple[int, LateTruth | ResultTruth]] = field(default_factory=list)
    """Each after so many rows, as are the marks."""
    marks: list[tuple[int, TrackEnd | TrackTruth]] = field(default_factory=list)
    tracks: list[Id | None] = field(default_factory=list)  # empty if no row has one
    episodes: list[int] = field(default_factory=list)
    """For each row, the number of its track's first result, or 0. Empty if `tracks` is."""
    _joined: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def x(self) -> Floats:
        """All the vectors. Add none after asking for this."""
        if not self._joined:
            self.pieces, self._joined = [_as_doubles(self.pieces)], True
        return self.pieces[0]

    @cached_property
    def sources(self) -> list[str]:
        return each_rows_source(self.runs)

    def add(self, source: str, rows: Rows, ids: list[Id]) -> None:
        for after, track in rows.ends:  # even if all the rows were bad
            self.marks.append((len(self) + after, TrackEnd(source, track)))
        if not ids:
            return
        if rows.tracks or self.tracks:
            self.tracks += [None] * (len(self) - len(self.tracks))
            self.tracks += rows.tracks or [None] * len(ids)
        self.ids += ids
        self.truths += rows.truths
        self.stamps += rows.stamps
        self.metas += rows.metas
        self.runs.append((source, len(ids)))
        self.pieces.append(rows.x)

    def add_feedback(self, said: LateTruth | TrackTruth | TrackEnd) -> None:
        if isinstance(said, LateTruth):
            self.feedback.append((len(self), said))
        else:
            self.marks.append((len(self), said))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Their tracks have been followed, so only the episodes are left of those."""

        def column(name: str) -> list[Any]:
            return list(chain.from_iterable(map(attrgetter(name), parts)))

        starts = accumulate(map(len, parts), initial=0)
        tracked = parts if any(map(attrgetter("episodes"), parts)) else ()
        return cls(
            ids=column("ids"),
            truths=column("truths"),
            stamps=column("stamps"),
            metas=column("metas"),
            runs=[
                (source, sum(map(itemgetter(1), same)))
                for source, same in groupby(column("runs"), itemgetter(0))
            ],
            pieces=column("pieces"),
            feedback=[
                (start + after, truth)
                for start, part in zip(starts, parts, strict=False)
                for after, truth in part.feedback
            ],
            episodes=[*chain.from_iterable(part.episodes or [0] * len(part) for part in tracked)],
        )

    def only(self, kept: Mask) -> Self:
        def thinned(column: list[Any]) -> list[Any]:
            return list(compress(column, kept.tolist()))

        return type(self)(
            thinned(self.ids),
            thinned(self.truths),
            thinned(self.stamps),
            thinned(self.metas),
            [(source, len(list(rows))) for source, rows in groupby(thinned(self.sources))],
            [self.x[kept]],
            [(int(kept[:after].sum()), truth) for after, truth in self.feedback],
            [(int(kept[:after].sum()), mark) for after, mark in self.marks],
            thinned(self.tracks),
        )


class Block(Struct, eq=False, dict=True):
    """Input that is answered together: rows for the models, and errors to report beside them."""

    served: ServedModels
    live: Part = field(default_factory=Part)
    dropped: list[Event] = field(default_factory=list)  # from the queue, as this was taken
    errors: list[BadInput] = field(default_factory=list)
    arrivals: list[tuple[float, int]] = field(default_factory=list)  # a time, and its live rows
    rows: int = 0  # taken from the queue; bad ones and feedback too
    messages_before: int = 0  # so many had left the queue once this was taken
    asked: list[tuple[Question, int]] = field(default_factory=list)
    """For each of the first live rows, its question and its place in that."""
    finished: list[Question] = field(default_factory=list)  # their last rows are here
    is_observed: bool = True  # otherwise it is answered, and leaves no trace

    @cached_property
    def shadow_only(self) -> Part:
        return Part()

    @property
    def is_closed(self) -> bool:
        """For a blank model it takes one message, since the next may have another dimension."""
        return self.served.is_blank and bool(self.live)

    @property
    def for_shadow(self) -> Part:
        return self.live if self.served.shadow_mirrors and self.is_observed else self.shadow_only

    def add_feedback(self, said: Sequence[LateTruth | TrackTruth | TrackEnd]) -> None:
        for one in said:
            self.live.add_feedback(one)
            self.shadow_only.add_feedback(one)

    def searches(self) -> tuple[_Search | None, _Search | None]:
        """The model and the vectors to search for: first the active one's, then the shadow's."""
        active, shadow = self.served.active, self.served.shadow
        return (
            (active, self.live.x) if self.live.ids else None,
            (shadow, self.for_shadow.x) if shadow and self.for_shadow else None,
        )


@np.errstate(invalid="ignore")  # a signalling NaN is refused later, like any NaN
def _as_doubles(pieces: list[NDArray[Any]]) -> Floats:
    if len(pieces) == 1:
        return pieces[0].astype(np.float64)
    return np.concatenate(pieces, dtype=np.float64)
