"""The types of commands' keys. Each takes the forms that a sender may use, and gives one form.

The validators see plain values. A codec may hand them a lazy `Collection` for an array and a lazy
`Mapping` for a map, so they check a length before they read any item.
"""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SkipValidation, WithJsonSchema

from osnnd.errors import Refused
from osnnd.limits import MAX_FEEDBACK_ITEMS, MAX_NAMED_MEMBERS, MAX_ROW_ID
from osnnd.wire.fields import (
    Id,
    LateTruth,
    Named,
    NamedTrack,
    TrackTruth,
    as_text,
    checked_class,
    checked_id,
    checked_text,
    checked_track,
    checked_truth,
    is_whole_number,
)
from osnnd.wire.topics import DEFAULT_SOURCE

_DIGITS = re.compile(r"[0-9]{1,10}")

ENCODED = "encoded"
"""Marks a key that the codec leaves encoded, because decoding it would hold up the loop."""


def _is_array(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(
        value, str | bytes | memoryview | tuple | Mapping
    )


def _one_or_many(value: Any, what: str, most: int = MAX_NAMED_MEMBERS) -> Collection[Any]:
    items = value if _is_array(value) else [value]
    if len(items) > most:
        raise Refused("too_large", f"Send at most {most:,} {what} a request.")
    return items


def _each(check: Callable[[Any], Any], what: str) -> BeforeValidator:
    return BeforeValidator(lambda value: [check(item) for item in _one_or_many(value, what)])


def _source(fields: Mapping[Any, Any]) -> str | None:
    source = fields.get("source")
    return None if source is None else checked_text(source, "source") or None


def _truths(value: Any) -> list[LateTruth | TrackTruth]:
    truths: list[LateTruth | TrackTruth] = []
    for place, item in enumerate(_one_or_many(value, "items", MAX_FEEDBACK_ITEMS)):
        if not isinstance(item, Mapping):
            raise Refused("bad_message", f"items[{place}] must be a map of `id` and `truth`.")
        source, truth = _source(item) or DEFAULT_SOURCE, checked_truth(item.get("truth"))
        row_id, track = checked_id(item.get("id")), checked_track(item.get("track"))
        name = track if row_id is None else row_id
        if name is None or truth is None or not {*item} <= {"source", "id", "track", "truth"}:
            raise Refused(
                "bad_request",
                f"items[{place}] must have `id` or `track`, `truth` (a class, or false for truly "
                "unknown), perhaps `source`, and nothing else.",
            )
        truths.append((TrackTruth if row_id is None else LateTruth)(source, name, truth))
    return truths


def _member(item: Any) -> Named | NamedTrack:
    """A member is an id, a map as `groups` lists it, or a map with a track in place of the id."""
    if isinstance(item, Named | NamedTrack):
        return item
    fields = item if isinstance(item, Mapping) else {"id": item}
    source, row_id = _source(fields), checked_id(fields.get("id"))
    name = checked_track(fields.get("track")) if row_id is None else row_id
    if name is None or not {*fields} <= {"source", "id", "track", "ts", "meta"}:
        raise Refused(
            "bad_request", "A member must be an id, or a map of `source` and `id` or `track`."
        )
    return (NamedTrack if row_id is None else Named)(source, as_text(name))


def _model_bytes(value: Any) -> memoryview:
    if not isinstance(value, bytes | memoryview):
        raise Refused("bad_request", "data must be the bytes of a model file, as msgpack bin.")
    return memoryview(value)


def _row_id(value: Any) -> int:
    """As a number, or as the digits that a command line or a page gives."""
    number = int(value) if isinstance(value, str) and _DIGITS.fullmatch(value) else value
    if not (is_whole_number(number) and 0 <= number <= MAX_ROW_ID):
        raise Refused(
            "not_found", f"{str(value)[:40]!r} is not a row id. `osnnctl rows CLASS` lists them."
        )
    return int(number)


def _some(items: list[Any]) -> list[Any]:
    if not items:
        raise ValueError("give at least one")
    return items


def _shown_as(item: dict[str, Any]) -> WithJsonSchema:
    """For OpenAPI, a key that takes one such item or an array of them."""
    return WithJsonSchema({"anyOf": [item, {"type": "array", "items": item}]})


_NAME = {"type": ["string", "integer"]}
_NAMED = {"source": {"type": ["string", "null"]}, "id": _NAME, "track": _NAME}
_MEMBER = {"type": ["string", "integer", "object"], "properties": _NAMED}
_TRUTH = {
    "type": "object",
    "properties": _NAMED | {"truth": {"type": ["string", "integer", "boolean"]}},
    "required": ["truth"],
}

Distance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Moment = Annotated[float, Field(allow_inf_nan=False)] | str
RowId = Annotated[Id, BeforeValidator(checked_id)]
TrackId = Annotated[Id, BeforeValidator(checked_track)]
TrackIds = Annotated[list[Id], _each(checked_track, "tracks"), _shown_as(_NAME)]
RowIds = Annotated[list[int], _each(_row_id, "row ids"), AfterValidator(_some), _shown_as(_NAME)]
Serials = Annotated[list[int], _each(lambda serial: serial, "serials"), AfterValidator(_some)]
ClassName = Annotated[str, BeforeValidator(checked_class)]
ClassNames = Annotated[list[str], _each(checked_class, "classes"), _shown_as(_NAME)]
GroupIds = Annotated[
    list[str],
    _each(lambda group: checked_text(group, "group"), "groups"),
    _shown_as({"type": "string"}),
]
Members = Annotated[
    list[Named | NamedTrack], SkipValidation, _each(_member, "members"), _shown_as(_MEMBER)
]
Truths = Annotated[
    list[LateTruth | TrackTruth], SkipValidation, BeforeValidator(_truths), _shown_as(_TRUTH)
]
ModelBytes = Annotated[
    memoryview,
    BeforeValidator(_model_bytes),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]
Encoded = Annotated[memoryview | None, ENCODED, WithJsonSchema({"type": ["array", "null"]})]
