"""Weka's ARFF, dense or sparse. scipy's reader takes neither sparse rows nor string attributes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from osnnd.data.formats.base import Source
from osnnd.data.table.columns import text_columns
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table, text_block
from osnnd.data.text.lines import Chunk
from osnnd.errors import Refused

_STARTS_AS_ARFF = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_QUOTED = r"'(?:[^'\\]|\\.)*+'" + r'|"(?:[^"\\]|\\.)*+"'
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*((?:[0-9]+\s+)?(?:{_QUOTED})|[^,%]*?)\s*(,|%.*|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True)
class _Attribute:
    """A column as its @attribute line declares it."""

    name: str
    classes: list[str]  # of a nominal one
    holds_names: bool


def matches(source: Source) -> bool:
    return not source.selection.format.delimiter and bool(
        _STARTS_AS_ARFF.match(source.text.first.data)
    )


def read(source: Source) -> Table:
    parts = ((_content(chunk), chunk.share_done) for chunk in source.text)
    attributes, first, first_share = _header(parts)
    if not first:
        first, first_share = next(parts, ([], 1.0))
    if not first or not attributes:
        raise Refused("bad_data", "It has no rows. Save @attribute lines, @data, then the rows.")
    sample = [_row(attributes, *line) for line in first[:5_000]]
    columns = [
        replace(column, holds_names=attribute.holds_names, classes=attribute.classes)
        for column, attribute in zip(
            text_columns([attribute.name for attribute in attributes], sample),
            attributes,
            strict=True,
        )
    ]

    def block(lines: list[tuple[int, str]], request: ColumnRequest, share_done: float) -> Block:
        rows = [_row(attributes, *line) for line in lines]
        return text_block(rows, [number for number, _ in lines], request, share_done)

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        for lines, share_done in chain([(first, first_share)], parts):
            yield partial(block, lines, request, share_done)

    return Table(columns, loaders, source.notes)


def _content(chunk: Chunk) -> list[tuple[int, str]]:
    return [(number, line) for number, line in chunk.filled_lines() if line[0] != "%"]


def _header(
    parts: Iterator[tuple[list[tuple[int, str]], float]],
) -> tuple[list[_Attribute], list[tuple[int, str]], float]:
    """The attributes, and what is left of the chunk in which the data starts."""
    attributes: list[_Attribute] = []
    for lines, share_done in parts:
        for i, (number, line) in enumerate(lines):
            if line.lower().startswith("@data"):
                return attributes, lines[i + 1 :], share_done
            if not line.lower().startswith("@relation"):
                attributes.append(_attribute(number, line))
    return attributes, [], 1.0


def _attribute(number: int, line: str) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if not found or found[2].lower().startswith("relational"):
        raise Refused(
            "bad_data",
            f"Line {number} is not a numeric, nominal, string or date @attribute. Mend it.",
        )
    name, kind = _unquoted(found[1]), found[2]
    if kind.startswith("{"):
        return _Attribute(name, [*map(_unquoted, _values(kind[1:].rpartition("}")[0]))], True)
    return _Attribute(name, [], kind.lower().startswith(("string", "date")))


def _row(attributes: list[_Attribute], number: int, line: str) -> list[str]:
    if line.startswith("{"):
        cells = [attribute.classes[0] if attribute.classes else "0" for attribute in attributes]
        for pair in filter(None, _values(line[1:].partition("}")[0])):
            found = re.fullmatch(r"([0-9]{1,9})\s+(.+)", pair)
            if not found or int(found[1]) >= len(cells):
                raise Refused(
                    "bad_data",
                    f"Line {number}: {pair[:40]!r} is not an index and a value. Mend it.",
                )
            cells[int(found[1])] = found[2]
    else:
        cells = _values(line)
        if len(cells) == 1 and len(attributes) > 1:
            cells = re.findall(rf"{_QUOTED}|\S+", line)
    if len(cells) != len(attributes):
        raise Refused(
            "bad_data",
            f"Line {number} has {len(cells)} values for {len(attributes)} attributes. Mend it.",
        )
    # A bare ? is never a class here, though it may be one in a CSV file.
    return [
        ("" if cell == "?" else _unquoted(cell)) if attribute.holds_names else cell.strip("'\"")
        for cell, attribute in zip(cells, attributes, strict=True)
    ]


def _values(text: str) -> list[str]:
    if not any(mark in text for mark in "'\"%"):
        return [value.strip() for value in text.split(",")]
    values = []
    for found in _VALUE.finditer(text):
        values.append(found[1])
        if found[2] != ",":
            break
    return values


def _unquoted(value: str) -> str:
    if not re.fullmatch(_QUOTED, value):
        return value
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
