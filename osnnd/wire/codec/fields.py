"""Read the small fields of an input message. Each one's size is checked before it is unpacked."""

from typing import Any

from osnnd.errors import Refused
from osnnd.limits import MAX_CLASS_BYTES, MAX_META_BYTES, MAX_META_LEVELS, MAX_NAME_BYTES
from osnnd.wire.codec.packed import Packed, unpack
from osnnd.wire.fields import (
    Id,
    Truth,
    checked_id,
    checked_text,
    checked_track,
    checked_truth,
    is_whole_number,
    too_long,
)

_HEADER_BYTES = 9  # the most that msgpack puts before a text, or uses for a number
_NUMBER_MARKERS = frozenset(range(0xCA, 0xD4))  # the first bytes of floats and wide integers


def read_id(value: Packed) -> Id | None:
    return checked_id(_unpack_name(value, "id", MAX_NAME_BYTES))


def read_track(value: Packed) -> Id | None:
    return checked_track(_unpack_name(value, "track", MAX_NAME_BYTES))


def read_end(value: Packed) -> bool:
    if (end := _unpack_name(value, "end", MAX_NAME_BYTES)) not in (True, False, None):
        raise Refused("bad_message", "end must be true or false.")
    return bool(end)


def read_truth(value: Packed) -> Truth | None:
    return checked_truth(_unpack_name(value, "truth", MAX_CLASS_BYTES))


def read_text(value: Packed, what: str) -> str:
    return checked_text(_unpack_name(value, what, MAX_NAME_BYTES), what)


def read_seq(value: Packed) -> int:
    seq = unpack(value, "seq", MAX_NAME_BYTES)
    if not (is_whole_number(seq) and 0 <= seq < 2**64):
        raise Refused("bad_message", "seq must be a whole number, 0 or more.")
    return int(seq)


def read_echo(value: Packed, what: str) -> bytes | None:
    """A `ts` or `meta`, still packed, once it is known that every subscriber can unpack it."""
    if len(value) > MAX_META_BYTES:
        raise Refused(
            "too_large",
            f"{what} takes {len(value):,} bytes, over the limit of {MAX_META_BYTES:,}. "
            "Send a reference to the data instead.",
        )
    if (packed := bytes(value))[0] in _NUMBER_MARKERS:
        return packed
    content = unpack(packed, what, MAX_META_BYTES)
    if type(content) in (dict, list):
        _check_container(content, packed, what)
    return None if content is None else packed


def _unpack_name(value: Packed, what: str, limit: int) -> Any:
    if len(value) > limit + _HEADER_BYTES:
        raise too_long(what, limit)
    return unpack(value, what, len(value))


def _check_container(content: Any, packed: bytes, what: str) -> None:
    """Refuse what some subscribers could not unpack: deep nesting, and keys that are bytes."""
    may_hold_bytes = 0xC4 in packed or 0xC5 in packed or 0xC6 in packed  # msgpack's bin markers
    if len(packed) <= MAX_META_LEVELS and not may_hold_bytes:  # Each level takes a byte.
        return
    level = [content]
    for _ in range(MAX_META_LEVELS + 1):
        if may_hold_bytes:
            for value in level:
                if type(value) is dict and bytes in map(type, value):
                    raise Refused("bad_message", f"{what} has bytes as a map key. Use text.")
        containers = [
            v.values() if type(v) is dict else v for v in level if type(v) in (dict, list)
        ]
        if not containers:
            return
        level = [item for container in containers for item in container]
    raise Refused("too_large", f"{what} nests over {MAX_META_LEVELS} levels. Flatten it.")
