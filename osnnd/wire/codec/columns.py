"""A field that has a value for each row, read a block of rows at a time."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NamedTuple

from msgspec import DecodeError, Meta, Raw, Struct
from msgspec.msgpack import Decoder

from osnnd.errors import Refused
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.codec.fields import read_echo, read_end, read_id, read_track, read_truth
from osnnd.wire.codec.packed import ArrayReader, Packed, split_array
from osnnd.wire.fields import normal_truths
from osnnd.wire.messages import Column, Faults

ShortText = Annotated[str, Meta(max_length=MAX_NAME_BYTES // 4)]
"""Text that is within every limit on a name, even at 4 bytes a character."""

ShortTrack = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_BYTES // 4)]

_MAX_BULK_BYTES = 1 << 17


class Field(NamedTuple):
    """How to read one value of a field, and how to read a whole array of ordinary ones at once."""

    read: Callable[[Packed], Any]
    read_all: Callable[[Packed], list[Any]]


_read_meta = partial(read_echo, what="meta")
_split_array: Callable[[Packed], list[Any]] = Decoder(list[Raw]).decode
_decode_truths: Callable[[Packed], list[Any]] = Decoder(list[ShortText | None]).decode

ID = Field(read_id, Decoder(list[int | ShortText | None]).decode)
TRUTH = Field(read_truth, lambda array: normal_truths(_decode_truths(array)))
TRACK = Field(read_track, Decoder(list[int | ShortTrack | None]).decode)
END = Field(read_end, Decoder(list[bool | None]).decode)
META = Field(_read_meta, lambda array: list(map(_read_meta, _split_array(array))))


class Defaulted(NamedTuple):
    """Each row's own value, or else the one that the whole batch has."""

    own: Column
    default: Any

    def take(self, count: int, faults: Faults) -> list[Any]:
        return [self.default if value is None else value for value in self.own.take(count, faults)]


class TrueAtLast:
    """False in every row but the last."""

    def __init__(self, rows: int) -> None:
        self._left = rows

    def take(self, count: int, faults: Faults) -> list[Any]:
        self._left -= count
        return [False] * (count - 1) + [not self._left]


class Listed(Struct):
    """Values that have been read already."""

    rest: list[Any]

    def take(self, count: int, faults: Faults) -> list[Any]:
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken


class PackedValue(NamedTuple):
    """The field of a lone vector."""

    value: Packed
    field: Field

    def take(self, count: int, faults: Faults) -> list[Any]:
        return [_read(self.field, self.value, 0, faults)]


class PackedArray:
    """The field of a batch."""

    def __init__(self, array: Packed, field: Field, key: str) -> None:
        self._reader = ArrayReader(array, key)
        self._field = field
        self.length = self._reader.length

    def take(self, count: int, faults: Faults) -> list[Any]:
        array = self._reader.take(count)
        if len(array) <= _MAX_BULK_BYTES:
            with suppress(DecodeError, UnicodeDecodeError, RecursionError, Refused):
                return self._field.read_all(array)
        items = enumerate(split_array(array, "")[1])
        return [_read(self._field, item, place, faults) for place, item in items]


def _read(field: Field, value: Packed, place: int, faults: Faults) -> Any:
    try:
        return field.read(value)
    except Refused as reason:
        faults.setdefault(place, reason.with_traceback(None))
        return None
