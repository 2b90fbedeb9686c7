"""What the daemon has to tell its subscribers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat, starmap
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from msgspec import Raw, Struct, structs

from osnnd.wire.fields import Id, Sighting


class Results(Struct):
    """A classified block, column by column. `stamps` and `metas` are still packed."""

    model: str
    ids: list[Id]
    runs: list[tuple[str, int]]  # each a source, and how many consecutive rows are from it
    labels: list[str | None]
    nearest: list[str | None]
    ratios: list[float | None]
    distances: list[float | None]
    scores: list[float | None]
    reasons: list[str | None]
    runners_up: list[str | None]
    stamps: list[bytes | None]
    metas: list[bytes | None]
    tracks: Sequence[Id | None] = ()  # empty if no row has one
    groups: list[str | None] | None = None  # once its unknown vectors have been sorted

    @property
    def sources(self) -> list[str]:
        return each_rows_source(self.runs)


@dataclass(frozen=True, slots=True)
class BadInput:
    """A message or a row that was refused."""

    source: str
    id: Id | None
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Dropped:
    """What was left of a message that overload pushed out. Its ids are read only if wanted."""

    source: str
    count: int
    ids: Callable[[], list[Id]]


@dataclass(frozen=True)
class Notice:
    """An event of the daemon as a whole, rather than of one source."""

    topic: ClassVar[str]

    def body(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class Heartbeat(Notice):
    """The daemon is alive."""

    topic = "heartbeat"
    model: str


@dataclass(frozen=True)
class ModelSwapped(Notice):
    """Another model answers from now on. `cause` is the command that brought it."""

    topic = "model"
    model: str
    previous: str
    cause: str


@dataclass(frozen=True)
class GroupFormed(Notice):
    """Enough unknown vectors look alike to be one thing."""

    topic = "group"
    group: str
    size: int
    members: list[dict[str, Any]]


@dataclass(frozen=True)
class DriftReported(Notice):
    """The latest accuracy and estimates, as `status` gives them under `drift`."""

    topic = "drift"
    report: dict[str, Any]

    def body(self) -> dict[str, Any]:
        return {"kind": "report", **self.report}


@dataclass(frozen=True)
class Alarm:
    """A measure that has gone wrong, for one source or, with None, for all."""

    measure: str
    source: str | None
    value: float
    baseline: float
    test: str
    since: float
    estimate: bool


@dataclass(frozen=True)
class AlarmChanged(Notice):
    """An alarm began or ended."""

    topic = "drift"
    kind: ClassVar[str]
    alarm: Alarm
    model: str

    def body(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self.alarm), "model": self.model}


class AlarmRaised(AlarmChanged):
    """An alarm began."""

    kind = "alarm"


class AlarmCleared(AlarmChanged):
    """An alarm ended."""

    kind = "clear"


class Sent(NamedTuple):
    """How one vector of a track was sent. `ts` and `meta` are still packed."""

    id: Id
    ts: bytes | None
    meta: bytes | None


class TrackJudged(Struct, gc=False):
    """The answer for a track: its first, a different one, or its last."""

    kind: Literal["verdict", "change", "end"]
    source: str
    track: Id
    label: str | None
    nearest: str | None
    score: float | None
    frames: int
    first_seen: float
    last_seen: float
    model: str
    best: Sent
    previous: str | None = None  # the label before a change
    group: str | None = None

    def body(self) -> dict[str, Any]:
        body = structs.asdict(self)
        if self.kind != "change":
            del body["previous"]
        row_id, ts, meta = self.best
        return body | {"best": {"id": row_id, "ts": ts and Raw(ts), "meta": meta and Raw(meta)}}


@dataclass(frozen=True)
class Forgotten:
    """Unknown sightings that plainly show an erased class. This is never published."""

    groups: list[str]
    sightings: list[Sighting]


@dataclass(frozen=True)
class PicturesMoved:
    """Whole `meta`s that kept vectors now only refer to. This is never published."""

    metas: list[bytes]


Event: TypeAlias = Results | BadInput | Dropped | Notice | TrackJudged | Forgotten | PicturesMoved


def member_map(
    source: str, row_id: Id, ts: bytes | None, meta: bytes | None, track: Id | None = None
) -> dict[str, Any]:
    """A member of a group, as events and replies list it. `ts` and `meta` stay packed."""
    member = {"source": source, "id": row_id, "ts": ts and Raw(ts), "meta": meta and Raw(meta)}
    return member if track is None else member | {"track": track}


def each_rows_source(runs: list[tuple[str, int]]) -> list[str]:
    return list(chain.from_iterable(starmap(repeat, runs)))
