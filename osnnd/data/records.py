"""Read a table of text, such as a file of truths, as a dict for each row."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from osnnd.data.dataset import Selection
from osnnd.data.formats import json_lines
from osnnd.data.formats.base import Source
from osnnd.data.opening import opened
from osnnd.data.text.delimiters import DELIMITERS, split_rows
from osnnd.data.text.layout import MOST_TITLES, cells_at_width, is_comment
from osnnd.errors import Refused


def read_records(
    path: Path, is_header: Callable[[Collection[str]], bool], remedy: str, notes: list[str]
) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """Each row's position, its cells by name, and whether they have JSON's types.

    Such a table may hold no numbers, so its header is the first line whose names, in lower
    case, `is_header` accepts. If there is none, the refusal ends with `remedy`.
    """
    with opened(path, lambda _: None) as file:
        source = Source(file, Selection(), None, notes)
        if json_lines.matches(source):
            template = json_lines.row_template(source)
            for part in json_lines.read_records(source):
                for number, record in zip(part.row_numbers, part.records, strict=True):
                    yield template.format(number), record, True
            return
        lines = [line for chunk in source.text for line in chunk.lines()]
        if not any(map(str.strip, lines)):
            return
        header_line, names, delimiter = _find_header(lines, is_header, remedy)
        for row in split_rows(lines[header_line:], header_line + 1, delimiter):
            if len(row.cells) == len(names) or not is_comment(row.cells):
                cells = map(str.strip, cells_at_width(row, len(names)))
                yield f"line {row.line}", dict(zip(names, cells, strict=True)), False


def _find_header(
    lines: list[str], is_header: Callable[[Collection[str]], bool], remedy: str
) -> tuple[int, list[str], str]:
    for delimiter in DELIMITERS:
        with suppress(Refused):  # under the wrong delimiter, a quote may seem to be left open
            for line, cells in split_rows(lines[:MOST_TITLES], 1, delimiter):
                if is_header(names := [cell.strip().lower() for cell in cells]):
                    return line, names, delimiter
    raise Refused("bad_data", f"It has no header with the columns needed. {remedy}")
