"""JSON Lines, or one JSON array: an object or an array for each sample.

Python's json parses them, since Arrow's would turn a label such as "2024-01-01" into a time and
refuse a column that has both 7 and "seven".
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from osnnd.data.limits import MAX_DOCUMENT_BYTES, check_size, check_width
from osnnd.data.source import size_of
from osnnd.data.table.table import Block, Job, Table, Wanted, spell_all, typed_column
from osnnd.data.text.decoding import Chunk, Text
from osnnd.errors import Refused, listing

_STARTS_AS_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[|\s*\[[^\n]*\]\s*(\n|$)')
_STARTS_AS_ARRAY = re.compile(rb"\s*\[\s*(\{|\[[^\n]*\]\s*,\s*(\[|\n)|\[\s*\n)")


class _Records(NamedTuple):
    records: list[dict[str, Any]]
    places: list[int]
    share_done: float


def is_json(chunk: Chunk) -> bool:
    if not _STARTS_AS_JSON.match(chunk.data):
        return False
    if _STARTS_AS_ARRAY.match(chunk.data) or chunk.data.lstrip().startswith(b"{"):
        return True
    try:  # else it may be a title in brackets, or a list in a table's first cell
        json.loads(chunk.filled_lines()[0][1])
    except (ValueError, RecursionError):
        return False
    return True


def read_json(file: IO[bytes], text: Text, notes: list[str]) -> Table:
    if is_array := bool(_STARTS_AS_ARRAY.match(text.first.data)):
        check_size(
            "As one JSON array rather than JSON Lines, it has", size_of(file), MAX_DOCUMENT_BYTES
        )
        values = _parse(b"".join(chunk.data for chunk in text).decode(), 1)
        parts = iter([_records(list(enumerate(values, 1)), 1.0)])
    else:
        values = [_parse(line, number) for number, line in text.first.filled_lines()[:1]]
        parts = (
            _records([(n, _parse(line, n)) for n, line in chunk.filled_lines()], chunk.share_done)
            for chunk in text
        )
    first = next(parts)
    keys = list(dict.fromkeys(chain.from_iterable(first.records)))
    check_width(len(keys))
    has_names = isinstance(values[0], dict)
    columns = [
        typed_column(i + 1, key.strip() if has_names else None, _cells(first.records, key))
        for i, key in enumerate(keys)
    ]

    def block(part: _Records, wanted: Wanted) -> Block:
        taken = (*wanted.numbers, *wanted.others)
        cells = {column.key: _cells(part.records, keys[column.number - 1]) for column in taken}
        return Block(pa.record_batch(cells), np.array(part.places, np.intp), part.share_done)

    def jobs(wanted: Wanted) -> Iterator[Job]:
        late: set[str] = set()
        for part in chain([first], parts):
            late.update(set(chain.from_iterable(part.records)).difference(keys))
            yield partial(block, part, wanted)
        if late:
            notes.append(f"Left out keys that the first lines lack: {listing(sorted(late))}.")

    return Table(columns, jobs, notes, place="record {}" if is_array else "line {}")


def _parse(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise Refused(
            "bad_data",
            f"Line {line} is not JSON ({getattr(error, 'msg', 'it is too long or deep')}). "
            "Save one whole object a line.",
        ) from error


def _records(values: list[tuple[int, Any]], share_done: float) -> _Records:
    records = []
    for place, value in values:
        if isinstance(value, list):
            value = {str(i): item for i, item in enumerate(value)}
        if not isinstance(value, dict):
            raise Refused("bad_data", f"Record {place} is not an object. Save one for each sample.")
        records.append(_flat(value))
    return _Records(records, [place for place, _ in values], share_done)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}}` has a column `a.b`."""
    while dict in map(type, record.values()):
        flat = {}
        for key, value in record.items():
            if isinstance(value, dict):
                flat.update({f"{key}.{inner}": item for inner, item in value.items()})
            else:
                flat[key] = value
        record = flat
    return record


def _cells(records: list[dict[str, Any]], key: str) -> Any:
    values = [record.get(key) for record in records]
    types = set(map(type, values)) - {type(None)}
    try:
        if len(types) == 1 or types == {int, float}:
            return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array(
        [cell.encode(errors="backslashreplace") for cell in spell_all(values)], pa.string()
    )
