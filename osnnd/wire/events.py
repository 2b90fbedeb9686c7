"""What the daemon has to tell its subscribers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, repeat, starmap
from typing import Any, Literal, TypeAlias

from osnnd.wire.fields import Id


@dataclass(slots=True)
class Results:
    """A classified block, column by column. `stamps` and `metas` are still packed."""

    model: str
    ids: list[Id]
    runs: list[tuple[str, int]]  # each a source, and how many rows in turn are from it
    labels: list[str | None]
    nearest: list[str | None]
    ratios: list[float | None]
    distances: list[float | None]
    scores: list[float | None]
    reasons: list[str | None]
    runners_up: list[str | None]
    stamps: list[bytes | None]
    metas: list[bytes | None]
    groups: list[str | None] | None = None  # once its unknown vectors have been sorted

    @property
    def sources(self) -> list[str]:
        return each_rows_source(self.runs)


@dataclass(frozen=True, slots=True)
class BadInput:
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
    """An event of the daemon as a whole."""

    kind: Literal["drift", "group", "model", "heartbeat"]
    body: dict[str, Any]


Event: TypeAlias = Results | BadInput | Dropped | Notice


def each_rows_source(runs: list[tuple[str, int]]) -> list[str]:
    return list(chain.from_iterable(starmap(repeat, runs)))
