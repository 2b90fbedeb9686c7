"""The control socket's messages: requests from bytes, and replies to bytes."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from osnnd.errors import Refused, suggestion
from osnnd.limits import MAX_FEEDBACK_ITEMS, MAX_NAMED_MEMBERS
from osnnd.wire.codec.echo import pack_with_echoes
from osnnd.wire.codec.packed import (
    NIL,
    Packed,
    binary,
    is_array,
    is_map,
    split_array,
    split_map,
    unpack,
)
from osnnd.wire.commands import COMMANDS, Named, Request
from osnnd.wire.fields import LateTruth, as_text, read_class, read_id, read_text, read_truth
from osnnd.wire.topics import DEFAULT_SOURCE

_MAX_VALUE_BYTES = 1 << 20  # for a value with no reader of its own


def decode_request(body: Packed) -> Request:
    fields = split_map(body, "The request", keep_nil=True)
    if "cmd" not in fields:
        raise Refused("bad_request", "The request has no `cmd`. Try {'cmd': 'status'}.")
    name = unpack(fields.pop("cmd"), "cmd", 100)
    if not isinstance(name, str) or name not in COMMANDS:
        hint = suggestion(str(name), COMMANDS)
        raise Refused("unknown_command", f"There is no command {name!r}. {hint}")
    kind = COMMANDS[name]
    keys = [field.alias or key for key, field in kind.model_fields.items()]
    for key in fields:
        if key not in keys:
            shown = key[:100] if isinstance(key, str) else f"<{type(key).__name__}>"
            hint = suggestion(shown, keys)
            raise Refused("bad_request", f"{name} takes no key {shown!r}. {hint}")
    try:
        return kind(**{key: _value(key, value) for key, value in fields.items() if value != NIL})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join([name, *(str(part)[:100] for part in first["loc"])])
        reason = first["msg"].removeprefix("Value error, ")
        raise Refused("bad_request", f"{place}: {reason}.") from None


def encode_reply(outcome: dict[str, Any] | Refused) -> bytes:
    if isinstance(outcome, Refused):
        reply = {"ok": False, "code": outcome.code, "message": outcome.message, **outcome.details}
    else:
        reply = {"ok": True, **outcome}
    return pack_with_echoes(reply)


def _value(key: str, packed: Packed) -> Any:
    read = _READERS.get(key)
    return read(packed) if read else unpack(packed, key, _MAX_VALUE_BYTES)


def _read_data(packed: Packed) -> memoryview:
    if (data := binary(packed)) is None:
        raise Refused("bad_request", "data must be the bytes of a model file, as msgpack bin.")
    return memoryview(data)


def _read_items(packed: Packed) -> list[LateTruth]:
    truths = []
    for place, item in enumerate(_one_or_many(packed, "items", MAX_FEEDBACK_ITEMS)):
        fields = split_map(item, f"items[{place}]")
        source = read_text(fields.pop("source"), "source") if "source" in fields else ""
        row_id, truth = read_id(fields.pop("id", NIL)), read_truth(fields.pop("truth", NIL))
        if fields or row_id is None or truth is None:
            raise Refused(
                "bad_request",
                f"items[{place}] must have `id`, `truth` (a class, or false for truly unknown), "
                "perhaps `source`, and nothing else.",
            )
        truths.append(LateTruth(source or DEFAULT_SOURCE, row_id, truth))
    return truths


def _read_members(packed: Packed) -> list[Named]:
    """Each is an id, or a map as `groups` lists them."""
    members = []
    for item in _one_or_many(packed, "members", MAX_NAMED_MEMBERS):
        fields = split_map(item, "A member") if is_map(item) else {"id": item}
        source = read_text(fields.pop("source"), "source") if "source" in fields else None
        row_id = read_id(fields.pop("id", NIL))
        if row_id is None or fields.keys() - {"ts", "meta"}:
            raise Refused("bad_request", "A member must be an id, or a map of `source` and `id`.")
        members.append(Named(source or None, as_text(row_id)))
    return members


def _one_or_many(packed: Packed, what: str, most: int = MAX_NAMED_MEMBERS) -> Iterator[Packed]:
    count, items = split_array(packed, what) if is_array(packed) else (1, iter([packed]))
    if count > most:
        raise Refused("too_large", f"Send at most {most:,} {what} a request.")
    return items


_READERS: dict[str, Callable[[Packed], Any]] = {
    "data": _read_data,
    "id": read_id,
    "items": _read_items,
    "class": read_class,
    "to": read_class,
    "from": lambda packed: [read_class(name) for name in _one_or_many(packed, "classes")],
    "group": lambda packed: [read_text(g, "group") for g in _one_or_many(packed, "groups")],
    "members": _read_members,
    "exclude": _read_members,
    "x": memoryview,  # it stays packed until it is off the loop
    "ids": lambda packed: split_array(packed, "ids")[0],
}
