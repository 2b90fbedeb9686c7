"""The control socket's messages: requests from bytes, and replies to bytes."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import DecodeError
from msgspec.msgpack import Decoder

from osnnd.errors import Refused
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
from osnnd.wire.command_keys import ENCODED
from osnnd.wire.commands import Request, command_named

_MAX_COMMAND_BYTES = 100
_MAX_VALUE_BYTES = 1 << 20  # for a text or a number
_SMALL_MAP_BYTES = 1 << 10

_decode_flat_map = Decoder(dict[str, str | int | float | bool]).decode


def decode_request(body: Packed) -> Request:
    fields = split_map(body, "The request", keep_nil=True)
    if "cmd" not in fields:
        raise Refused("bad_request", "The request has no `cmd`. Try {'cmd': 'status'}.")
    return decode_keys(command_named(unpack(fields.pop("cmd"), "cmd", _MAX_COMMAND_BYTES)), fields)


def decode_keys(kind: type[Request], fields: dict[Any, Packed]) -> Request:
    keys = dict.fromkeys(fields)  # The value of an unknown key is never read.
    for key, declared in kind.declared_keys().items():
        if (packed := fields.get(key, NIL)) != NIL:
            keys[key] = memoryview(packed) if ENCODED in declared.metadata else _lazy(packed, key)
    return kind.from_keys(keys)


def encode_reply(outcome: dict[str, Any] | Refused) -> bytes:
    if isinstance(outcome, Refused):
        reply = {"ok": False, "code": outcome.code, "message": outcome.message, **outcome.details}
    else:
        reply = {"ok": True, **outcome}
    return pack_with_echoes(reply)


def _lazy(packed: Packed, what: str) -> Any:
    """A value in which bytes are not copied, and containers are unpacked only as they are read."""
    if is_array(packed):
        return _LazyArray(packed, what)
    if is_map(packed):
        if len(packed) <= _SMALL_MAP_BYTES:  # This is the fast path for items of feedback.
            with suppress(DecodeError, UnicodeDecodeError):
                return _decode_flat_map(packed)
        return _LazyMap(packed, what)
    data = binary(packed)
    return unpack(packed, what, _MAX_VALUE_BYTES) if data is None else memoryview(data)


class _LazyArray(Collection[Any]):
    """A packed array, whose length is known before any item is built."""

    def __init__(self, packed: Packed, what: str) -> None:
        self._packed, self._what = packed, what

    def __len__(self) -> int:
        return split_array(self._packed, self._what)[0]

    def __iter__(self) -> Iterator[Any]:
        return (_lazy(item, self._what) for item in split_array(self._packed, self._what)[1])

    def __contains__(self, value: object) -> bool:
        return value in iter(self)


class _LazyMap(Mapping[Any, Any]):
    """A packed map, of which only the values that are asked for are built."""

    def __init__(self, packed: Packed, what: str) -> None:
        self._fields = split_map(packed, what)

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fields)

    def __getitem__(self, key: Any) -> Any:
        return _lazy(self._fields[key], key)
