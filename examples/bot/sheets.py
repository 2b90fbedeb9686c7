"""Read a sheet of example messages, as Excel, LibreOffice or Google Sheets saves it."""

import csv
import io
import sys
from collections.abc import Iterator
from pathlib import Path

from bs4.dammit import UnicodeDammit
from python_calamine import CalamineWorkbook

Rows = list[list[str]]


def examples(path: Path) -> list[tuple[str, str]]:
    """The intent and message of each row, under headings that may have a title above them."""
    for rows in readings(path):
        for top, row in enumerate(rows):
            headings = [cell.strip().lower() for cell in row]
            if "intent" in headings and "message" in headings:
                if found := list(pairs(path, rows, top, headings)):
                    return found
                sys.exit(f"{path}: No row has both an intent and a message. Add some examples.")
    sys.exit(f"{path}: No row has the headings Intent and Message. Give two columns those names.")


def readings(path: Path) -> Iterator[Rows]:
    """Each sheet of a workbook, or a text file as split at each usual delimiter."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield [[str(cell) for cell in row] for row in cells]
    else:
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
        for delimiter in ",;\t":
            yield list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def pairs(path: Path, rows: Rows, top: int, headings: list[str]) -> Iterator[tuple[str, str]]:
    for number, row in enumerate(rows[top + 1 :], top + 2):
        cells = dict(zip(headings, (" ".join(cell.split()) for cell in row), strict=False))
        intent, message = cells.get("intent"), cells.get("message")
        if any(row[len(headings) :]):
            sys.exit(f"{path}: Row {number} has more cells than headings. Quote its message.")
        if message and not intent:
            sys.exit(f"{path}: Row {number} has a message but no intent. Fill it in.")
        if intent and message and (intent.lower(), message.lower()) != ("intent", "message"):
            yield intent, message
