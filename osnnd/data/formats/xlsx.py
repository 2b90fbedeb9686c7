"""Excel workbooks, through the `excel` extra."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

from osnnd.data.formats.base import Source
from osnnd.data.limits import MAX_DOCUMENT_BYTES, check_size
from osnnd.data.opening import ZIP_SIGNATURES
from osnnd.data.table.cells import all_to_text
from osnnd.data.table.columns import text_columns
from osnnd.data.table.lists import is_list
from osnnd.data.table.numbers import is_number
from osnnd.data.table.table import BlockLoader, ColumnRequest, Table, text_block
from osnnd.data.text.layout import EMBED_FIRST, RepeatedHeaders, Row, find_layout
from osnnd.errors import Refused, listing, missing_extra, suggestion

_MAX_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]{1,10})"[^>]*(?<!/)>')


def matches(source: Source) -> bool:
    is_zip = source.start.startswith(ZIP_SIGNATURES)
    return is_zip and "xl/workbook.xml" in zipfile.ZipFile(source.file).namelist()


def read(source: Source) -> Table:
    file, selection, notes = source.file, source.selection, source.notes
    sheets = read_sheets(file)
    name = _choose(sheets, selection.format.sheet)
    if len(sheets) > 1 and not selection.format.sheet:
        notes.append(f"Read sheet {name!r}; --sheet chooses another.")
    layout = find_layout(sheets[name], selection, notes)
    rows = RepeatedHeaders(sheets[name][: layout.start], notes).without(
        sheets[name][layout.start :]
    )
    row_numbers, cells = [row.line for row in rows], [row.cells for row in rows]

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        yield partial(text_block, cells, row_numbers, request, 1.0)

    return Table(text_columns(layout.names, cells), loaders, notes, row_template="row {}")


def _check_extent(file: IO[bytes]) -> None:
    """The library allocates a sheet's whole rectangle, and ends the process if it cannot."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_size("It unpacks to", sum(member.file_size for member in members), MAX_DOCUMENT_BYTES)
        for member in members:
            if not member.filename.startswith("xl/worksheets/"):
                continue
            rows, letters = 0, set()
            for cell in _FILLED_CELL.finditer(archive.read(member)):
                letters.add(cell[1])
                rows = max(rows, int(cell[2]))
            if rows * max(map(_column_number, letters), default=0) > _MAX_CELLS:
                raise Refused(
                    "too_large",
                    f"A sheet spans over the limit of {_MAX_CELLS:,} cells. "
                    "Delete any stray cell far from the table, or save it as CSV.",
                )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def read_sheets(file: IO[bytes]) -> dict[str, list[Row]]:
    """Each sheet's rows that are not blank, as text."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError as error:
        raise missing_extra("Reading xlsx", "excel") from error
    _check_extent(file)
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {}
        for name in book.sheet_names:
            grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            rows = (Row(i + 1, all_to_text(values)) for i, values in enumerate(grid))
            sheets[name] = [row for row in rows if any(row.cells)]
    except CalamineError as error:
        raise Refused("bad_data", f"The workbook is damaged ({error}). Save it again.") from error
    return sheets


def _choose(sheets: dict[str, list[Row]], given: str | None) -> str:
    if given:
        by_number = {str(i + 1): name for i, name in enumerate(sheets)}
        choices = by_number | {name.lower(): name for name in sheets}
        if given.lower() not in choices:
            raise Refused("bad_data", f"There is no sheet {given!r}. {suggestion(given, sheets)}")
        return choices[given.lower()]
    tables = [name for name, rows in sheets.items() if _has_numbers(rows)]
    if len(tables) > 1:
        raise Refused(
            "bad_data",
            f"Several sheets hold numbers: {listing(map(repr, tables))}. Name one with --sheet.",
        )
    if not tables:
        raise Refused("bad_data", f"No sheet has rows of numbers. {EMBED_FIRST}")
    return tables[0]


def _has_numbers(rows: list[Row]) -> bool:
    return any(is_number(cell) or is_list(cell) for row in rows[-100:] for cell in row.cells)
