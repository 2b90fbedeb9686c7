"""CSV and other delimited or whitespace tables.

Arrow parses each chunk that is regular. Python's csv, which is slower but knows line numbers and
takes uneven rows, parses the first chunk and any that Arrow cannot.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from osnnd.data.formats.base import Source
from osnnd.data.table.columns import text_columns
from osnnd.data.table.numbers import Notation, is_number
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table, text_block
from osnnd.data.text.delimiters import (
    SPACES,
    find_delimiter,
    split_rows,
    with_lists_quoted,
    without_doubled_tabs,
)
from osnnd.data.text.layout import (
    EMBED_FIRST,
    RepeatedHeaders,
    Row,
    cells_at_width,
    find_layout,
    is_comment,
    is_prose,
)
from osnnd.data.text.lines import Chunk
from osnnd.errors import Refused

_COMMON_MISSING_MARKS = ["", "?", "NA", "N/A", "null", "NULL"]


def matches(source: Source) -> bool:
    return True


def read(source: Source) -> Table:
    selection, notes = source.selection, source.notes
    text = source.text = with_lists_quoted(source.text)
    lines = text.first.lines()
    delimiter = selection.format.delimiter or find_delimiter(lines)
    rows = list(split_rows(lines, 1, delimiter))
    layout = find_layout(rows, selection, notes)
    parser = _Parser(delimiter, layout.names, RepeatedHeaders(rows[: layout.start], notes))
    try:
        cells, row_numbers = parser.pad_rows(rows[layout.start :])
    except Refused as uneven:
        if delimiter == SPACES and is_prose(rows):  # sentences differ in their number of words
            raise Refused("bad_data", f"It holds text, not numbers. {EMBED_FIRST}") from uneven
        raise

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        yield partial(text_block, cells, row_numbers, request, text.first.share_done)
        for chunk in text.rest:
            yield partial(parser.block, chunk, request)

    columns = text_columns(layout.names, cells)
    return Table(columns, loaders, notes, prefers_decimal_comma=delimiter == ";")


class _Parser:
    """Splits chunks into rows of the table's width."""

    def __init__(
        self, delimiter: str, names: Sequence[str | None], headers: RepeatedHeaders
    ) -> None:
        self._headers = headers
        self._delimiter = delimiter
        self._width = len(names)
        self._ends_unnamed = names[-1] == ""

    def block(self, chunk: Chunk, request: ColumnRequest) -> Block:
        if regular := self._regular(chunk, request):
            return regular
        rows = split_rows(chunk.lines(), chunk.first_line, self._delimiter)
        return text_block(*self.pad_rows(rows), request, chunk.share_done)

    def pad_rows(self, rows: Iterable[Row]) -> tuple[list[list[str]], list[int]]:
        """The cells of each row at the table's width, and the rows' lines."""
        padded, lines = [], []
        for line, cells in self._headers.without(rows):
            if len(cells) != self._width:
                if is_comment(cells):
                    continue
                if self._delimiter == "\t":
                    cells = without_doubled_tabs(cells, self._width)
                if self._ends_unnamed and len(cells) == self._width - 1:
                    cells = [*cells, ""]
            padded.append(cells_at_width(Row(line, cells), self._width))
            lines.append(line)
        return padded, lines

    def _regular(self, chunk: Chunk, request: ColumnRequest) -> Block | None:
        """None unless each line is one row or empty, as Python's csv would find too."""
        types = {column.key: pa.float64() for column in request.numbers}
        types |= {column.key: pa.string() for column in request.others}
        try:
            table = csv.read_csv(
                pa.BufferReader(chunk.data),
                csv.ReadOptions(
                    column_names=[str(i + 1) for i in range(self._width)],
                    block_size=len(chunk.data) + 1,
                    use_threads=False,
                ),
                csv.ParseOptions(delimiter=self._delimiter),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=_COMMON_MISSING_MARKS,
                    decimal_point=request.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        lines = chunk.first_line + np.arange(chunk.line_count)
        if table.num_rows != len(lines):
            lines = lines[[bool(line) for line in chunk.lines()]]
        if not 0 < table.num_rows == len(lines):
            return None
        (cells,) = table.combine_chunks().to_batches()
        if all(map(_has_missing, cells.columns)):
            return None  # it may have a row of delimiters alone
        if b'"' in chunk.data and any(_has_odd_quote(cells[c.key]) for c in request.others):
            return None
        if _may_have_header(cells, request):
            return None
        return Block(cells, lines, chunk.share_done)


def _may_have_header(cells: Any, request: ColumnRequest) -> bool:
    """A header of numbers, such as pandas' 0, 1, 2, parses as a sample."""
    for column in (*request.others, *request.numbers[:3]):
        name, values = column.name or "", cells[column.key]
        if pa.types.is_string(values.type):
            found = pc.equal(pc.utf8_trim_whitespace(values), name)
        elif is_number(name):
            (number,), _ = Notation(request.decimal).parse(pa.array([name]))
            found = pc.equal(values, number)
        else:
            return False
        if column.name is None or not pc.any(found).as_py():
            return False
    return True


def _has_missing(cells: Any) -> bool:
    if pa.types.is_string(cells.type):
        return bool(pc.any(pc.equal(pc.utf8_trim_whitespace(cells), "")).as_py())
    return bool(cells.null_count)


def _has_odd_quote(cells: Any) -> bool:
    """Arrow keeps the quotes of a padded cell, and accepts a last quote that is left open."""
    return bool(pc.any(pc.match_substring_regex(cells, r'^\s+"|\n')).as_py())
