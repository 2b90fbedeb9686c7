"""Cut msgpack into its values without building them.

Unpacked whole, a megabyte of empty maps takes 70 MB. So each value stays packed until its size has
been checked, and values that are only echoed or are unknown are never built at all.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import msgpack

from osnnd.errors import Refused
from osnnd.files import MemoryFile

Packed: TypeAlias = bytes | memoryview

NIL = b"\xc0"
_UNDEFINED = b"\xd4\0\0"  # JavaScript's `undefined`, as msgpackr and notepack write it
_BIN_HEADER_BYTES = {0xC4: 2, 0xC5: 3, 0xC6: 5}
_ARRAY_HEADER_BYTES = {0xDC: 3, 0xDD: 5}
_BIN32 = 0xC6
_CHUNK_BYTES = 1 << 16
_MAX_KEYS = 1_024
_UNREADABLE = (ValueError, TypeError, OverflowError, msgpack.UnpackException)


def split_map(data: Packed, what: str, keep_nil: bool = False) -> dict[Any, Packed]:
    """The values of a map by key. Nil usually means the same as absent."""
    try:
        cursor = _Cursor(data)
        count = cursor.unpacker.read_map_header()
        if count > _MAX_KEYS:
            raise ValueError("too many keys")
        fields = {}
        for _ in range(count):
            key, value = cursor.unpacker.unpack(), cursor.next_value()
            if not is_nil(value):
                fields[key] = value
            elif keep_nil:
                fields[key] = NIL
        if cursor.position() != len(data):
            raise ValueError("bytes after the map")
    except _UNREADABLE as error:
        raise Refused("bad_message", _describe_mistake(data, what)) from error
    return fields


def split_array(value: Packed, what: str) -> tuple[int, Iterator[Packed]]:
    """The length of an array that `split_map` returned, and its items as they are asked for."""
    if not is_array(value):
        raise Refused("bad_message", f"{what} must be an array.")
    count = (
        value[0] & 0x0F
        if value[0] <= 0x9F
        else int.from_bytes(value[1 : _ARRAY_HEADER_BYTES[value[0]]])
    )
    return count, _items(value)


def count_nested(value: Packed) -> int:
    """The length of an array that begins with an array. It is 0 for any other value."""
    count = split_array(value, "")[0] if is_array(value) else 0
    return count if count and is_array(value[_ARRAY_HEADER_BYTES.get(value[0], 1) :]) else 0


def _items(array: Packed) -> Iterator[Packed]:
    cursor = _Cursor(array)  # It is made only when needed, since an unpacker takes 40 kB.
    for _ in range(cursor.unpacker.read_array_header()):
        yield cursor.next_value()


def unpack(value: Packed, what: str, max_bytes: int) -> Any:
    if len(value) > max_bytes:
        raise Refused("too_large", f"{what} takes {len(value):,} bytes, too many. Shorten it.")
    try:
        return None if is_nil(value) else msgpack.unpackb(value)
    except _UNREADABLE as error:
        raise Refused(
            "bad_message", f"{what} is unreadable. Use UTF-8 text, and only text as map keys."
        ) from error


def binary(value: Packed) -> Packed | None:
    """The content of a bin value, or None for any other type."""
    header = _BIN_HEADER_BYTES.get(value[0])
    return None if header is None else value[header:]


def is_nil(value: Packed) -> bool:
    return len(value) <= len(_UNDEFINED) and value in (NIL, _UNDEFINED)


def is_array(value: Packed) -> bool:
    return 0x90 <= value[0] <= 0x9F or value[0] in _ARRAY_HEADER_BYTES


def is_map(value: Packed) -> bool:
    return 0x80 <= value[0] <= 0x8F or value[0] in (0xDE, 0xDF)


class ArrayReader:
    """Cuts an array into shorter ones."""

    def __init__(self, array: Packed, what: str) -> None:
        self.length = split_array(array, what)[0]
        self._array = array
        self._cursor: _Cursor | None = None

    def take(self, count: int) -> Packed:
        if count == self.length:
            return self._array
        if self._cursor is None:
            self._cursor = _Cursor(self._array)
            self._cursor.unpacker.read_array_header()
        start, skip = self._cursor.position(), self._cursor.unpacker.skip
        for _ in range(count):
            skip()
        return b"".join([b"\xdd", count.to_bytes(4), self._array[start : self._cursor.position()]])


class _Cursor:
    """A place in packed data. Large data is read in chunks and never copied whole."""

    def __init__(self, data: Packed) -> None:
        self._data = data if len(data) <= _CHUNK_BYTES else memoryview(data)
        self._restart(0)

    def position(self) -> int:
        return self._start + int(self.unpacker.tell())

    def next_value(self) -> Packed:
        start = self.position()
        if len(self._data) - start > _CHUNK_BYTES and self._data[start] == _BIN32:
            end = start + 5 + int.from_bytes(self._data[start + 1 : start + 5])
            if _CHUNK_BYTES < end - start <= len(self._data) - start:
                self._restart(end)  # The unpacker would buffer all of it only to skip it.
                return self._data[start:end]
        self.unpacker.skip()
        return self._data[start : self.position()]

    def _restart(self, start: int) -> None:
        self._start, rest = start, self._data[start:]
        small = len(rest) <= _CHUNK_BYTES
        self.unpacker = msgpack.Unpacker(
            None if small else MemoryFile(rest),
            read_size=min(len(rest), _CHUNK_BYTES),
            max_buffer_size=len(rest),
            max_array_len=0,  # Only keys are unpacked here, and they are not containers.
            max_map_len=0,
        )
        if small:
            self.unpacker.feed(rest)


def _describe_mistake(data: Packed, what: str) -> str:
    remedy = "Send a map packed with msgpack.packb."
    start = bytes(data[:2])
    if start[:1] in (b"{", b"["):
        return f"{what} is JSON, as from send_json. {remedy}"
    if b"\x80\x02" <= start <= b"\x80\x05":
        return f"{what} is a pickle, as from send_pyobj, and pickles are never loaded. {remedy}"
    return f"{what} is not one whole msgpack map of at most {_MAX_KEYS:,} keys. {remedy}"
