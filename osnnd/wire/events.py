"""What the daemon has to tell its subscribers."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from osnnd.wire.fields import Id


@dataclass(frozen=True)
class Results:
    """A classified block, column by column. `stamps` and `metas` are still packed."""

    model: str
    ids: list[Id]
    sources: list[str]
    labels: list[str | None]
    nearest: list[str | None]
    ratios: list[float]
    distances: list[float]
    stamps: list[bytes | None]
    metas: list[bytes | None]


@dataclass(frozen=True, slots=True)
class BadInput:
    source: str
    id: Id | None
    code: str
    message: str


@dataclass(frozen=True)
class Notice:
    """An event of the daemon as a whole."""

    kind: Literal["drift", "model", "heartbeat"]
    body: dict[str, Any]


Event: TypeAlias = Results | BadInput | Notice
