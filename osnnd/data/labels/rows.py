"""The cells of a file of labels. In text, a line may be one label or a row of a table."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from osnnd.data.formats import json_values
from osnnd.data.formats.base import Source
from osnnd.data.table.cells import to_text
from osnnd.data.table.columns import text_columns
from osnnd.data.table.headings import names_identity, names_label
from osnnd.data.table.label_column import describes_each_row, repeats
from osnnd.data.table.nested import Records, nested_table
from osnnd.data.text.delimiters import DELIMITERS, SPACES, split_rows
from osnnd.data.text.layout import Row
from osnnd.data.text_table import binary_rows, table_rows
from osnnd.errors import Refused

WHOLE_LINE = "line"  # as the value of --label
_TRIAL_LINES = 500
_TOP_LINES = 10


def label_rows(
    source: Source, count: int, keys: Collection[str]
) -> tuple[list[str] | None, list[Row]]:
    """The columns' names, if the format has them, and the rows. `keys` may name the vectors."""
    if binary := binary_rows(source):
        return binary
    if json_values.matches(source):
        return _of_json(source, count)
    lines = [line for chunk in source.text for line in chunk.lines()]
    while lines and not lines[-1].strip():
        lines.pop()
    for mark in ",;":
        if all(line.rstrip().endswith(mark) for line in lines if line.strip()):
            lines = [line.rstrip().rstrip(mark) for line in lines]
    if len(lines) == 1 < count:
        lines = _across(lines[0], count)
    elif source.selection.label != WHOLE_LINE:
        for delimiter in DELIMITERS:
            if _divides(lines, delimiter, source.selection.label, keys):
                return None, _split(lines, delimiter)
    return None, [Row(i, [_unquoted(line.strip())]) for i, line in enumerate(lines, 1)]


def _of_json(source: Source, count: int) -> tuple[list[str], list[Row]]:
    batches, template = json_values.read_values(source)
    values: list[Any] = [value for batch in batches for value in batch.values]
    if len(values) == 1 and isinstance(lone := values[0], list | dict):
        if isinstance(lone, list):
            return ["label"], [Row(i, [to_text(v)]) for i, v in enumerate(lone, 1)]
        is_record = count == 1 and any(map(names_label, lone))
        if not is_record and not any(isinstance(v, list | dict) for v in lone.values()):
            keys = list(map(str, range(len(lone))))  # which say the order, if they are the keys
            keys = keys if lone.keys() == set(keys) else list(lone)
            rows = [Row(i, [key, to_text(lone[key])]) for i, key in enumerate(keys, 1)]
            return ["key", "label"], rows
    records = Records(values, range(1, len(values) + 1), 1.0)
    return table_rows(nested_table(json_values.checked([records]), source.selection, [], template))


def _across(line: str, count: int) -> list[str]:
    """The labels of a file that has them all on one line."""
    rows = (row.cells for d in DELIMITERS if d in line for row in split_rows([line], 1, d))
    return min(rows, key=lambda cells: abs(len(cells) - count), default=[line])


def _split(lines: Sequence[str], delimiter: str) -> list[Row]:
    rows = list(split_rows(lines, 1, delimiter))
    if delimiter == SPACES and len({len(row.cells) for row in rows}) > 1:  # a key, then a name
        return [Row(line, [cells[0], " ".join(cells[1:])]) for line, cells in rows]
    return rows


def _divides(lines: list[str], delimiter: str, wanted: str | None, keys: Collection[str]) -> bool:
    """Whether the lines are rows of a table. "Smith, Ann" and "Ann Smith" are labels."""
    trial = [line for line in lines[:_TRIAL_LINES] if line.strip()]
    rows = []
    with suppress(Refused):
        rows = [row.cells for row in _split(trial, delimiter)]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    if width < 2 or 2 * sum(delimiter in line for line in trial) <= len(trial):
        return False
    rows = [row for row in rows if len(row) == width]
    is_spaced = delimiter == SPACES or all(f"{delimiter} " in line for line in trial[-_TOP_LINES:])
    if delimiter == "\t" or not is_spaced or (wanted and wanted.isdigit() and int(wanted) > 1):
        return True
    top = [cell.strip() for row in rows[:_TOP_LINES] for cell in row]
    is_headed = delimiter != SPACES and any(names_label(c) or names_identity(c) for c in top)
    if is_headed or wanted in top:
        return True
    columns = text_columns([None] * width, rows)
    ids = [column for column in columns if describes_each_row(column)]
    is_keyed = any(cell in keys for cell in columns[0].sample)
    return is_keyed or (bool(ids) and any(repeats(c) for c in columns if c not in ids))


def _unquoted(line: str) -> str:
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"').strip() if is_quoted else line
