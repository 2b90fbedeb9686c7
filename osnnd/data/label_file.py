"""Labels that are kept apart from the vectors: an .npy array, a label a line, or a table."""

from typing import IO

from numpy.lib.format import MAGIC_PREFIX

from osnnd.data.dataset import Selection
from osnnd.data.formats.arrays import as_cells, load_array
from osnnd.data.opening import size_of, start_of
from osnnd.data.table.cells import texts_of
from osnnd.data.table.column_finder import ColumnFinder
from osnnd.data.table.columns import LABEL_NAMES, text_columns
from osnnd.data.text.delimiters import split_rows
from osnnd.data.text.layout import Row, cells_at_width
from osnnd.data.text.lines import Text
from osnnd.errors import Refused


def read_labels(file: IO[bytes], count: int, selection: Selection, notes: list[str]) -> list[str]:
    """A label for each of `count` rows. An unlabelled row gets an empty one."""
    if start_of(file).startswith(MAGIC_PREFIX):
        return texts_of(as_cells(load_array(file, "y", size_of(file)), "It", count))
    lines = [
        line for chunk in Text(file, selection.format.encoding, notes) for line in chunk.lines()
    ]
    while lines and not lines[-1].strip():
        lines.pop()
    labels = _from_table(lines, selection.label)
    if labels is None:
        labels = [_unquoted(line.strip()) for line in lines]
        if len(labels) != count:  # then blank lines stand for no row
            labels = [label for label in labels if label]
        if len(labels) == count + 1 and _is_heading(labels):
            notes.append(f"Took {labels.pop(0)!r}, the first line of the labels, as their header.")
    if len(labels) != count:
        raise Refused(
            "bad_data",
            f"It has {len(labels):,} labels, but there are {count:,} vectors. "
            "Save one label a line, in the order of the vectors.",
        )
    return labels


def _is_heading(labels: list[str]) -> bool:
    return labels.count(labels[0]) == 1 and not labels[0].lstrip("+-").isdigit()


def _unquoted(line: str) -> str:
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"').strip() if is_quoted else line


def _from_table(lines: list[str], wanted: str | None) -> list[str] | None:
    """None unless the first line heads several columns: "Smith, Ann" alone is a label."""
    for delimiter in "\t;,":
        if not lines or delimiter not in lines[0]:
            continue
        header, *rows = list(split_rows(lines, 1, delimiter)) or [Row(1, [])]
        names = [cell.strip() for cell in header.cells]
        usual = [name for name in names if name.lower() in LABEL_NAMES]
        is_series = len(names) == 2 and not names[0]  # as pandas and R write one
        if len(names) < 2 or not (wanted or usual or is_series):
            continue
        columns = text_columns(names, [])
        column = ColumnFinder(columns).find(wanted or usual[0]) if wanted or usual else columns[1]
        return [cells_at_width(row, len(names))[column.number - 1].strip() for row in rows]
    return None
