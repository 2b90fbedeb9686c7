"""Ids, truths and names, with the checks that they must pass in any format."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from osnnd.errors import Refused
from osnnd.limits import MAX_CLASS_BYTES, MAX_NAME_BYTES
from osnnd.names import normal_name

Id: TypeAlias = str | int | float
Truth: TypeAlias = str | Literal[False]
"""A class name, or False for truly unknown."""

FEEDBACK_COUNTS = ("matched", "corrected", "unmatched")  # what may become of a `LateTruth`


class LateTruth(NamedTuple):
    """The truth about a vector that was sent earlier."""

    source: str
    id: Id
    truth: Truth


class TrackTruth(NamedTuple):
    """The truth about a track."""

    source: str
    track: Id
    truth: Truth


class ResultTruth(NamedTuple):
    """The truth about one result, by its number, even if its id has been used again since."""

    source: str
    id: Id
    truth: Truth
    number: int


class TrackEnd(NamedTuple):
    """The word that a track has no more vectors."""

    source: str
    track: Id


class Named(NamedTuple):
    """A vector that was sent earlier. Without a source, it belongs to whichever one used the id."""

    source: str | None
    id: str


class NamedTrack(NamedTuple):
    """A track, named as `Named` names a vector."""

    source: str | None
    track: str


class Sighting(NamedTuple):
    """A vector with no track, or a track with the id of its best vector."""

    source: str
    id: str
    track: str | None

    @classmethod
    def of(cls, source: str, row_id: Id, track: Id | None) -> "Sighting":
        return cls(source, as_text(row_id), None if track is None else as_text(track))


def as_text(name: Id) -> str:
    """The spelling by which ids and class names are matched: 123, 123.0 and "123" are one."""
    return name if isinstance(name, str) else str(int(name))


@lru_cache(maxsize=4_096)
def normal_truth(truth: Truth | None) -> Truth | None:
    """A class name in its normal spelling. A blank name counts as no truth."""
    return (normal_name(truth) or None) if isinstance(truth, str) else truth


def normal_truths(truths: list[Truth | None]) -> list[Truth | None]:
    for truth in set(truths):
        if normal_truth(truth) != truth:
            return list(map(normal_truth, truths))
    return truths


@lru_cache(maxsize=16)
def named_embedder(embedder: str | None) -> str | None:
    """A blank embedder counts as absent."""
    return embedder if embedder and normal_name(embedder) else None


def checked_id(value: Any) -> Id | None:
    return _checked_name(value, "id", MAX_NAME_BYTES)


def checked_track(value: Any) -> Id | None:
    """A blank track is an absent one."""
    track = _checked_name(value, "track", MAX_NAME_BYTES)
    return None if track == "" else track


def checked_truth(value: Any) -> Truth | None:
    if value is False:
        return False
    name = _checked_name(value, "truth", MAX_CLASS_BYTES, " (or false, for truly unknown)")
    return None if name is None else normal_truth(as_text(name))


def checked_class(value: Any) -> str:
    name = _checked_name(value, "A class name", MAX_CLASS_BYTES)
    return "" if name is None else as_text(name)


def checked_text(value: Any, what: str, limit: int = MAX_NAME_BYTES) -> str:
    if not isinstance(value, str):
        raise Refused("bad_message", f"{what} must be text.")
    if len(value.encode()) > limit:
        raise too_long(what, limit)
    return value


def too_long(what: str, limit: int) -> Refused:
    return Refused("too_large", f"{what} is over the limit of {limit:,} bytes. Shorten it.")


def is_whole_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def _checked_name(value: Any, what: str, limit: int, alternative: str = "") -> Id | None:
    if isinstance(value, str):
        return checked_text(value, what, limit)
    if value is None or is_whole_number(value):
        number: int | float | None = value
        return number
    raise Refused("bad_message", f"{what} must be text or a whole number{alternative}.")
