"""Comma-separated files, with or without a header."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from osnnd.data.dataset import Selection
from osnnd.data.table import LABEL_NAMES, Column, Table, are_numbers
from osnnd.errors import Refused

_BLOCK_BYTES = 16 << 20  # a row must fit in one


def read_csv(file: BinaryIO, selection: Selection) -> Table:
    most_columns = file.readline(_BLOCK_BYTES).count(b",") + 1
    file.seek(0)
    as_text = {f"f{i}": pa.string() for i in range(most_columns)}
    try:
        parsed = csv.read_csv(
            file,
            csv.ReadOptions(
                autogenerate_column_names=True, block_size=_BLOCK_BYTES, use_threads=False
            ),
            csv.ParseOptions(ignore_empty_lines=False),  # so that rows keep their line numbers
            csv.ConvertOptions(column_types=as_text),
        )
        columns = [pc.utf8_trim_whitespace(column) for column in parsed.columns]
    except pa.ArrowException as error:
        raise Refused(
            "bad_data",
            f"It cannot be read as CSV ({str(error)[:200]}). "
            "Save it as comma-separated UTF-8, or as .npz.",
        ) from error

    filled = np.zeros(parsed.num_rows, bool)
    for column in columns:
        filled |= np.asarray(pc.not_equal(column, ""))
    rows = np.flatnonzero(filled)
    names: list[str] | list[None] = [None] * len(columns)
    if len(rows) and _starts_with_header([c.take(rows[:2]) for c in columns], selection):
        names, rows = [column[int(rows[0])].as_py() for column in columns], rows[1:]
    if not len(rows):
        raise Refused("bad_data", "It has no rows. Save one sample a line.")
    return Table([Column(i + 1, names[i], c.take(rows)) for i, c in enumerate(columns)], rows + 1)


def _starts_with_header(tops: list[Any], selection: Selection) -> bool:
    """Judge by the first two cells of each column."""
    first = [top[0].as_py() for top in tops]
    is_number = np.array([are_numbers(top) for top in tops])
    if not is_number[:, 0].any() or (is_number[:, -1] & ~is_number[:, 0]).any():
        return True
    # What is left is a row of numbers, unless it is pandas' default names: 0, 1, 2, ...
    numbers = [cell for cell, number in zip(first, is_number[:, 0], strict=True) if number]
    names_a_label = any(cell.lower() in LABEL_NAMES or cell == selection.label for cell in first)
    counts_up = numbers == [str(i) for i in range(len(numbers))]
    return counts_up and (names_a_label or len(numbers) > 3)
