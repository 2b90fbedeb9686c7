"""Read a table with known columns, such as a file of truths, as a dict for each row."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from osnnd.data.dataset import Selection
from osnnd.data.formats import json_values
from osnnd.data.formats.base import Source
from osnnd.data.opening import opened
from osnnd.data.text.delimiters import DELIMITERS, split_rows
from osnnd.data.text.layout import MOST_TITLES, RepeatedHeaders, Row, cells_at_width, is_comment
from osnnd.data.text_table import binary_rows
from osnnd.errors import Refused

IsHeader = Callable[[Collection[str]], bool]


def read_records(
    path: Path, is_header: IsHeader, remedy: str, notes: list[str]
) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """Each row's position, its cells by name, and whether they have JSON's types.

    Such a table may hold no numbers, so its header is the first line whose names, in lower
    case, `is_header` accepts. If there is none, the refusal ends with `remedy`.
    """
    with opened(path, lambda _: None) as file:
        source = Source(file, Selection(), None, notes)
        if binary := binary_rows(source):
            names, rows = binary
            rows, noun = [Row(0, names), *rows] if names else rows, "row"
        elif json_values.matches(source):
            yield from _of_json(source, remedy)
            return
        else:
            rows, noun = _split(source, is_header), "line"
        if not rows:
            return
        start = next(
            (i for i, row in enumerate(rows[:MOST_TITLES]) if is_header(_names(row))), None
        )
        if start is None:
            raise Refused("bad_data", f"It has no header with the columns needed. {remedy}")
        names = _names(rows[start])
        for row in RepeatedHeaders(rows[: start + 1], notes).without(rows[start + 1 :]):
            if len(row.cells) == len(names) or not is_comment(row.cells):
                cells = map(str.strip, cells_at_width(row, len(names)))
                yield f"{noun} {row.line}", dict(zip(names, cells, strict=True)), False


def _of_json(source: Source, remedy: str) -> Iterator[tuple[str, dict[str, Any], bool]]:
    batches, template = json_values.read_values(source)
    for batch in batches:
        for number, record in zip(batch.numbers, batch.values, strict=True):
            if not isinstance(record, dict):
                raise Refused("bad_data", f"Record {number} is not an object. {remedy}")
            yield template.format(number), record, True


def _names(row: Row) -> list[str]:
    return [cell.strip().lower() for cell in row.cells]


def _split(source: Source, is_header: IsHeader) -> list[Row]:
    """By the delimiter under which there is a header; else into whole lines."""
    lines = [line for chunk in source.text for line in chunk.lines()]
    for delimiter in DELIMITERS:
        header = None
        with suppress(Refused):  # under the wrong delimiter, a quote may seem to be left open
            top = split_rows(lines[:MOST_TITLES], 1, delimiter)
            header = next((row for row in top if is_header(_names(row))), None)
        if header:
            return list(split_rows(lines[header.line - 1 :], header.line, delimiter))
    return [Row(number, [line]) for number, line in enumerate(lines, 1) if line.strip()]
