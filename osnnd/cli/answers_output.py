"""What `osnnd predict` and `osnnctl classify` print: a line for each row of a file."""

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from osnnd.cli.data_options import Reading
from osnnd.cli.terminal import printable, say_json, write_utf8_unless_shown
from osnnd.files import as_cell, csv_line

if TYPE_CHECKING:
    from osnnd.data import Dataset

Columns: TypeAlias = dict[str, Iterable[Any]]
IdColumn = Annotated[
    str | None, typer.Option("--id", metavar="COL", help="Copy this column to the output.")
]


def row_columns(dataset: "Dataset", id_column: str | None, reading: Reading) -> Columns:
    """Those that tell which row an answer belongs to."""
    columns: Columns = {"id": dataset.extras[id_column]} if id_column else {}
    return columns | ({"row": dataset.rows.tolist()} if reading.skip_incomplete else {})


def print_answers(columns: Columns, models: Iterable[str | None], as_json: bool) -> None:
    rows = zip(*columns.values(), strict=True)
    if as_json:
        for row, model in zip(rows, models, strict=False):
            say_json({**dict(zip(columns, row, strict=True)), "model": model})
        return
    write_utf8_unless_shown()
    sys.stdout.write(csv_line(columns))
    as_text = lru_cache(100_000)(cell)
    sys.stdout.writelines(csv_line(row, as_text) for row in rows)


def cell(name: str) -> str:
    """A class name or id that neither a spreadsheet nor a terminal will act on."""
    return printable(as_cell(name)) if sys.stdout.isatty() else as_cell(name)
