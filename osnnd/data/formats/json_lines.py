"""JSON Lines, or one JSON array: an object or an array for each sample.

Python's json parses them, since Arrow's would turn a label such as "2024-01-01" into a time and
refuse a column that has both 7 and "seven".
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from osnnd.data.formats.base import Source
from osnnd.data.limits import MAX_DOCUMENT_BYTES, check_size, check_width
from osnnd.data.opening import size_of, start_of
from osnnd.data.table.cells import all_to_text
from osnnd.data.table.columns import typed_column
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.errors import Refused, listing

_STARTS_AS_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[|\s*\[[^\n]*\]\s*(\n|$)')
_STARTS_AS_ARRAY = re.compile(rb"\s*\[\s*(\{|\[[^\n]*\]\s*,\s*(\[|\n)|\[\s*\n)")


class Records(NamedTuple):
    """The samples of one chunk, each as a flat dict."""

    records: list[dict[str, Any]]
    row_numbers: list[int]
    share_done: float
    has_names: bool  # whether the first sample was an object


def matches(source: Source) -> bool:
    if source.selection.format.delimiter:
        return False
    if _is_array(source):
        return True
    chunk = source.text.first
    if not _STARTS_AS_JSON.match(chunk.data):
        return False
    if chunk.data.lstrip().startswith(b"{"):
        return True
    try:  # else it may be a title in brackets, or a list in a table's first cell
        json.loads(chunk.filled_lines()[0][1])
    except (ValueError, RecursionError):
        return False
    return True


def read_records(source: Source) -> Iterator[Records]:
    """The samples of each chunk as flat dicts. An array's items get the keys "0", "1" and so on."""
    if _is_array(source):
        what = "As one JSON array rather than JSON Lines, it has"
        check_size(what, size_of(source.file), MAX_DOCUMENT_BYTES)
        values = _parse(b"".join(chunk.data for chunk in source.text).decode(), 1)
        yield _records(list(enumerate(values, 1)), 1.0)
        return
    for chunk in source.text:
        values = [(number, _parse(line, number)) for number, line in chunk.filled_lines()]
        yield _records(values, chunk.share_done)


def row_template(source: Source) -> str:
    """How a message names a sample, given its number."""
    return "record {}" if _is_array(source) else "line {}"


def read(source: Source) -> Table:
    parts, notes = read_records(source), source.notes
    first = next(parts)
    keys = list(dict.fromkeys(chain.from_iterable(first.records)))
    check_width(len(keys))
    columns = [
        typed_column(i + 1, key.strip() if first.has_names else None, _cells(first.records, key))
        for i, key in enumerate(keys)
    ]

    def block(part: Records, request: ColumnRequest) -> Block:
        taken = (*request.numbers, *request.others)
        cells = {column.key: _cells(part.records, keys[column.number - 1]) for column in taken}
        return Block(pa.record_batch(cells), np.array(part.row_numbers, np.intp), part.share_done)

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        late: set[str] = set()
        for part in chain([first], parts):
            late.update(set(chain.from_iterable(part.records)).difference(keys))
            yield partial(block, part, request)
        if late:
            notes.append(f"Left out keys that the first lines lack: {listing(sorted(late))}.")

    return Table(columns, loaders, notes, row_template(source))


def _is_array(source: Source) -> bool:
    """The raw bytes are tried first, so that an array over the limit is refused unread."""
    return _starts_array(start_of(source.file, 1 << 20)) or _starts_array(source.text.first.data)


def _starts_array(data: bytes) -> bool:
    return bool(_STARTS_AS_JSON.match(data) and _STARTS_AS_ARRAY.match(data))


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


def _records(values: list[tuple[int, Any]], share_done: float) -> Records:
    records = []
    for number, value in values:
        if isinstance(value, list):
            value = {str(i): item for i, item in enumerate(value)}
        if not isinstance(value, dict):
            raise Refused(
                "bad_data", f"Record {number} is not an object. Save one for each sample."
            )
        records.append(_flat(value))
    has_names = any(isinstance(value, dict) for _, value in values[:1])
    return Records(records, [number for number, _ in values], share_done, has_names)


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
        [cell.encode(errors="backslashreplace") for cell in all_to_text(values)], pa.string()
    )
