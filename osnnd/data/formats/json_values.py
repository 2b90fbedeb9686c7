"""JSON: one document, or a value after another, as in JSON Lines.

Python's json parses them, since Arrow's would turn a label such as "2024-01-01" into a time and
refuse a column that has both 7 and "seven".
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from osnnd.data.formats.base import Source
from osnnd.data.limits import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, check_size
from osnnd.data.opening import size_of, start_of
from osnnd.data.table.nested import Records, nested_table
from osnnd.data.table.table import Table
from osnnd.errors import Refused

_OPENING = re.compile(
    r"""(\[\s*)*\{\s*["'] | \{\s*\}  # an object, perhaps in a list
    | \[\s*["'] | (\[\ *)+[\r\n]  # a list of text, or an indented one
    | \[\s*\[[^\n]*\]\s*,\s*[\[\n] | \[\s*\[\s*\[  # a list of lists""",
    re.VERBOSE,
)
_LINE = re.compile(r"\s*([^\r\n]*)")
_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff]++|(?://|#)[^\r\n]*+)*+")
_MOST_TITLES = 20
_BATCH_CHARACTERS = 2 << 20


def matches(source: Source) -> bool:
    if source.selection.format.delimiter:
        return False
    _refuse_huge_document(source)
    return _start(source.text.content) is not None


def read(source: Source) -> Table:
    batches, row_template = read_values(source)
    return nested_table(checked(batches), source.selection, source.notes, row_template)


def read_values(source: Source) -> tuple[Iterator[Records], str]:
    """The file's records, and how a message names one. A document that is a list has many."""
    content = source.text.content
    start = _start(content) or 0
    if titles := content[:start].strip():
        source.notes.append(f"Passed over the text above the data: {titles[:40]!r}.")
    value, end = _decode(json.JSONDecoder(object_pairs_hook=_without_twins), content, start)
    if _skip(content, end) < len(content):
        return _sequence(content, start), "line {}"
    is_many = isinstance(value, list) and any(isinstance(item, list | dict) for item in value[:1])
    values = value if is_many else [value]
    return iter([Records(values, range(1, len(values) + 1), 1.0)]), "record {}"


def _refuse_huge_document(source: Source) -> None:
    """Judged on the raw bytes, so that the file is not decoded first."""
    if size_of(source.file) > MAX_DOCUMENT_BYTES:
        start = start_of(source.file, MAX_LINE_BYTES).decode(errors="ignore").lstrip("\ufeff \r\n")
        if _OPENING.match(start) and not _is_json(start.partition("\n")[0].rstrip(",\r")):
            what = "As one JSON document rather than JSON Lines, it has"
            check_size(what, size_of(source.file), MAX_DOCUMENT_BYTES)


def _start(content: str) -> int | None:
    """Where the JSON begins, below any lines of other text. None if the text is not JSON."""
    position = 0
    for _ in range(_MOST_TITLES):
        line = _LINE.match(content, position)
        assert line
        if _OPENING.match(content, line.start(1)) or (line[1][:1] == "[" and _is_json(line[1])):
            return line.start(1)
        if line[1].count('"') % 2 or len(line[1]) > 1_000:  # a row of a table, not a title
            break
        position = line.end()
    return None


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _sequence(content: str, position: int) -> Iterator[Records]:
    decoder, line, counted = json.JSONDecoder(), 1, 0
    while position < len(content):
        values, lines = list[Any](), list[int]()
        batch_end = min(position + _BATCH_CHARACTERS, len(content))
        while position < batch_end:
            line, counted = line + content.count("\n", counted, position), position
            value, end = _decode(decoder, content, position)
            is_many = isinstance(value, list) and {dict} == set(map(type, value))
            values += value if is_many else [value]
            lines += [line] * (len(values) - len(lines))
            position = _skip(content, end)
        yield Records(values, lines, position / len(content))


def _skip(content: str, position: int) -> int:
    between = _BETWEEN_VALUES.match(content, position)
    assert between
    return between.end()


def _decode(decoder: json.JSONDecoder, content: str, position: int) -> tuple[Any, int]:
    try:
        return decoder.raw_decode(content, position)
    except (ValueError, RecursionError) as error:
        # A line that is cut short shows only on the next one.
        place = getattr(error, "pos", position)
        if content[position:place].strip().count("\n") == 0:
            place = position
        raise Refused(
            "bad_data",
            f"Line {content.count(chr(10), 0, place) + 1} is not JSON "
            f"({getattr(error, 'msg', 'it is too long or deep')}). Mend it, or save it again.",
        ) from error


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a name that is given twice, json would keep only the last vectors."""
    if len(result := dict(pairs)) < len(pairs):
        ((twin, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise Refused("bad_data", f"An object has the key {twin!r} twice. Join or rename them.")
    return result


def checked(batches: Iterable[Records]) -> Iterator[Records]:
    for batch in batches:
        for number, value in zip(batch.numbers, batch.values, strict=True):
            if not (isinstance(value, list | dict) and value):
                raise Refused(
                    "bad_data", f"Record {number} is empty, or not an object. Save one a sample."
                )
        yield batch
