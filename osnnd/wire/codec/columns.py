"""A field that has a value for each row, read a block of rows at a time."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, TypeAlias

from osnnd.errors import Refused
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.codec.packed import ArrayReader, Packed, split_array, unpack
from osnnd.wire.fields import normal_truths, read_echo, read_id, read_truth

Faults: TypeAlias = dict[int, Refused]
"""What is wrong with a row, by its place among those taken."""

_MAX_BULK_BYTES = 1 << 17


class Field(NamedTuple):
    read: Callable[[Packed], Any]
    plain_types: frozenset[type]  # values of these need no check, if they are short
    normalize: Callable[[list[Any]], list[Any]] = list  # what `read` would still do to them


ID = Field(read_id, frozenset({int, str, type(None)}))
TRUTH = Field(read_truth, frozenset({str, type(None)}), normal_truths)
META = Field(lambda value: read_echo(value, "meta"), frozenset())


class Column(Protocol):
    def take(self, count: int, faults: Faults) -> list[Any]:
        """The next values. An unreadable one is None, and its fault is added to `faults`."""


class Repeated(NamedTuple):
    value: Any

    def take(self, count: int, faults: Faults) -> list[Any]:
        return [self.value] * count


ABSENT = Repeated(None)


class Defaulted(NamedTuple):
    """Each row's own value, or else the one that the whole batch has."""

    own: Column
    default: Any

    def take(self, count: int, faults: Faults) -> list[Any]:
        return [self.default if value is None else value for value in self.own.take(count, faults)]


class Listed:
    """Values that have been read already."""

    def __init__(self, values: list[Any]) -> None:
        self._rest = values

    def take(self, count: int, faults: Faults) -> list[Any]:
        taken, self._rest = self._rest[:count], self._rest[count:]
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
        if self._field.plain_types:
            with suppress(Refused):
                values: list[Any] = unpack(array, "", _MAX_BULK_BYTES)
                if _are_plain(values, self._field):
                    return self._field.normalize(values)
        items = enumerate(split_array(array, "")[1])
        return [_read(self._field, item, place, faults) for place, item in items]


def _are_plain(values: list[Any], field: Field) -> bool:
    types = set(map(type, values))
    if not types <= field.plain_types:
        return False
    texts = (
        values if types == {str} else [v for v in values if type(v) is str] if str in types else ()
    )
    return 4 * max(map(len, texts), default=0) <= MAX_NAME_BYTES  # 4 bytes a character at most


def _read(field: Field, value: Packed, place: int, faults: Faults) -> Any:
    try:
        return field.read(value)
    except Refused as reason:
        faults.setdefault(place, reason.with_traceback(None))
        return None
