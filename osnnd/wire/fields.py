"""The small fields of a message, each checked against its type and limit."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from osnnd.errors import Refused
from osnnd.limits import MAX_CLASS_BYTES, MAX_META_BYTES, MAX_META_LEVELS, MAX_NAME_BYTES
from osnnd.names import normal_name
from osnnd.wire.codec.packed import Packed, unpack

Id: TypeAlias = str | int | float
Truth: TypeAlias = str | Literal[False]
"""A class name, or False for truly unknown."""

_HEADER_BYTES = 9  # the most that msgpack puts before a text, or uses for a number

FEEDBACK_COUNTS = ("matched", "corrected", "unmatched")  # what may become of a `LateTruth`


class LateTruth(NamedTuple):
    source: str
    id: Id
    truth: Truth


def as_text(name: Id) -> str:
    """The spelling by which ids and class names are matched: 123, 123.0 and "123" are one."""
    return name if isinstance(name, str) else str(int(name))


@lru_cache(maxsize=4_096)
def normal_truth(truth: Truth | None) -> Truth | None:
    """A class name in its one spelling. A blank one is no truth."""
    return (normal_name(truth) or None) if isinstance(truth, str) else truth


def normal_truths(truths: list[Truth | None]) -> list[Truth | None]:
    for truth in set(truths):
        if normal_truth(truth) != truth:
            return list(map(normal_truth, truths))
    return truths


@lru_cache(maxsize=16)
def named_embedder(embedder: str | None) -> str | None:
    """A blank embedder is an absent one."""
    return embedder if embedder and normal_name(embedder) else None


def read_id(value: Packed) -> Id | None:
    return _name_or_none(_unpack_name(value, "id", MAX_NAME_BYTES), "id")


def read_truth(value: Packed) -> Truth | None:
    truth = _unpack_name(value, "truth", MAX_CLASS_BYTES)
    if truth is False:
        return False
    name = _name_or_none(truth, "truth", " (or false, for truly unknown)")
    return None if name is None else normal_truth(as_text(name))


def read_class(value: Packed) -> str:
    name = _name_or_none(_unpack_name(value, "A class name", MAX_CLASS_BYTES), "A class name")
    return as_text("" if name is None else name)


def read_text(value: Packed, what: str) -> str:
    text = _unpack_name(value, what, MAX_NAME_BYTES)
    if not isinstance(text, str):
        raise Refused("bad_message", f"{what} must be text.")
    return text


def read_seq(value: Packed) -> int:
    seq = unpack(value, "seq", MAX_NAME_BYTES)
    if not (_is_whole(seq) and 0 <= seq < 2**64):
        raise Refused("bad_message", "seq must be a whole number, 0 or more.")
    return int(seq)


def read_echo(value: Packed, what: str) -> bytes | None:
    """A value to be echoed as it came, once it is known that subscribers can unpack it."""
    if len(value) > MAX_META_BYTES:
        raise Refused(
            "too_large",
            f"{what} takes {len(value):,} bytes, over the limit of {MAX_META_BYTES:,}. "
            "Send a reference to the data instead.",
        )
    content = unpack(value, what, MAX_META_BYTES)
    check_echo(content, packed := bytes(value), what)
    return None if content is None else packed


def _unpack_name(value: Packed, what: str, limit: int) -> Any:
    if len(value) <= limit + _HEADER_BYTES:
        name = unpack(value, what, len(value))
        if len(value) <= limit or not isinstance(name, str) or len(name.encode()) <= limit:
            return name
    raise Refused("too_large", f"{what} is over the limit of {limit:,} bytes. Shorten it.")


def _name_or_none(value: Any, what: str, alternative: str = "") -> Id | None:
    if value is None or isinstance(value, str) or _is_whole(value):
        name: Id | None = value
        return name
    raise Refused("bad_message", f"{what} must be text or a whole number{alternative}.")


def _is_whole(value: Any) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def check_echo(content: Any, packed: bytes, what: str) -> None:
    """Refuse what some subscribers could not unpack: deep nesting, and keys that are bytes."""
    may_hold_bytes = 0xC4 in packed or 0xC5 in packed or 0xC6 in packed  # msgpack's marks for them
    if len(packed) <= MAX_META_LEVELS and not may_hold_bytes:  # each level takes a byte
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
