"""Give each vector its label: by a key that both files have, or else by the order of the rows."""

from collections import Counter
from collections.abc import Sequence

from osnnd.data.dataset import Selection
from osnnd.data.formats.base import Source
from osnnd.data.labels.keys import join, require_one_order
from osnnd.data.labels.rows import WHOLE_LINE, label_rows
from osnnd.data.table.column_finder import ColumnFinder
from osnnd.data.table.columns import Column, Kind, text_columns
from osnnd.data.table.headings import names_identity, names_label
from osnnd.data.table.label_column import class_like, named_label, repeats
from osnnd.data.table.loading import Samples
from osnnd.data.table.numbers import is_number
from osnnd.data.text.layout import RepeatedHeaders, Row, cells_at_width, is_comment
from osnnd.errors import Refused, listing

_SURE_HEADINGS = ("label", "labels", "class", "name", "names")  # unlike `person`, hardly classes
_MOST_TITLES = 10
_FEWEST_ROWS = 10  # in fewer, a first label may be the only one of its class by chance


def read_labels(
    source: Source, samples: Samples, keys: Sequence[Column], is_ordered: bool
) -> tuple[list[str], str]:
    """A label for each sample, empty if it has none; and where the labels were found."""
    selection, count = source.selection, samples.row_count
    key_cells = {column: samples.texts[column] for column in keys}
    names, rows = label_rows(source, count, {key for cells in key_cells.values() for key in cells})
    is_declared = names is not None
    if names is None:
        names, rows = _header(rows, count, selection, source.notes)
    width = len(names) if names else max((len(row.cells) for row in rows[-1:]), default=1)
    table = [[cell.strip() for cell in cells_at_width(row, width)] for row in rows]
    columns = text_columns(names or [None] * width, table)
    cells = {column: [row[column.number - 1] for row in table] for column in columns}
    key, positions = (None, []) if selection.in_order else join(cells, key_cells)
    column = _label_column(columns, table, key.column if key else None, selection.label)
    labels = cells.pop(column)
    where = f"{column} of {selection.label_file}" if width > 1 else str(selection.label_file)
    if key:
        if None in positions and selection.needs_labels and not selection.skip_incomplete:
            raise Refused(
                "bad_data",
                f"It has no row for {key.names[positions.index(None)]!r}. Add one, or drop such "
                "vectors with --skip-incomplete.",
            )
        joined = ["" if position is None else labels[position] for position in positions]
        return joined, f"{where}, matched by its {key.column},"
    if not (is_ordered or selection.in_order):
        raise Refused(
            "bad_data",
            "No column of it names the files of the vectors, which have no order. Add one.",
        )
    if not selection.in_order:
        require_one_order(cells, key_cells)
    if len(labels) != count and width == 1:  # then blank lines stand for no row
        labels = list(filter(None, labels))
    if not (names or is_declared or selection.format.label_header is False):
        labels = _without_heading(labels, count, source.notes)
    if len(labels) != count:
        message = f"It has {len(labels):,} labels, but there are {count:,} vectors."
        if names and not is_declared and len(labels) + 1 == count:
            message += f" If {names[0]!r} is a label and not a header, give --no-label-header."
        if not names and len(labels) == count + 1:
            message += f" If {labels[0]!r} is a header, give --label-header."
        raise Refused("bad_data", f"{message} Save one label a line, in the order of the vectors.")
    return [labels[row] for row in samples.rows], where


def _header(
    rows: list[Row], count: int, selection: Selection, notes: list[str]
) -> tuple[list[str] | None, list[Row]]:
    """The names in a header that shows by its words, and the rows below it."""
    is_table = bool(rows) and len(rows[-1].cells) > 1
    if is_table or len(rows) != count:
        rows = [
            row for row in rows if not (row.cells[0].startswith("# ") and is_comment(row.cells))
        ]
    given = selection.format.label_header
    for i, row in enumerate(rows[: 0 if given is False else _MOST_TITLES]):
        cells = [cell.strip() for cell in row.cells]
        if len(cells) < len(rows[-1].cells) or not any(cells):
            continue  # a title
        is_sure = any(c.lower() in _SURE_HEADINGS or c == selection.label for c in cells)
        if selection.label and selection.label.isdigit():
            is_sure = any(cell.lower() in _SURE_HEADINGS for cell in cells)
        is_series = is_table and not cells[0] and all(r.cells[0] for r in rows[i + 1 : i + 3])
        is_likely = is_table and any(names_label(c) or names_identity(c) for c in cells)
        is_likely = is_likely and _is_once(cells, rows)
        below = RepeatedHeaders(rows[: i + 1], notes).without
        if given or is_series or is_likely or (is_sure and (i == 0 or len(rows) > count)):
            return cells, below(rows[i + 1 :]) if is_sure or is_table else rows[i + 1 :]
    return None, rows


def _is_once(cells: list[str], rows: Sequence[Row]) -> bool:
    """Whether no other row has one of these cells, apart from the same header again."""
    others = (set(map(str.strip, row.cells)) for row in rows)
    return not any(other & set(cells) - {""} for other in others if other != set(cells))


def _without_heading(labels: list[str], count: int, notes: list[str]) -> list[str]:
    """A first line that is unlike the rest may be a header, whatever its word."""
    if not labels[1:] or labels[0] in labels[1:]:
        return labels
    first, counts = labels[0], Counter(labels[1:])
    is_word = names_label(first) or names_identity(first)
    is_unlike = all(is_number(label) != is_number(first) for label in counts)
    lone = sum(times == 1 for times in counts.values())
    if len(labels) == count + 1:
        if not (is_word or is_unlike or (not is_number(first) and 2 * lone < len(counts))):
            return labels
        notes.append(f"Took {first!r}, the first line of the labels, as their header.")
        return labels[1:]
    is_odd = is_word or (count >= _FEWEST_ROWS and (is_unlike or not lone))
    if len(labels) == count and is_odd:
        raise Refused(
            "bad_data",
            f"Its first line, {first!r}, looks like a header. That leaves {count - 1:,} labels "
            f"for {count:,} vectors. Add the missing label, or give --no-label-header.",
        )
    return labels


def _label_column(
    columns: list[Column], table: list[list[str]], key: Column | None, wanted: str | None
) -> Column:
    if wanted and wanted != WHOLE_LINE and (len(columns) > 1 or columns[0].name):
        return ColumnFinder(columns).find(wanted)
    if named := named_label(columns):
        return named
    filled = [c for c in columns if c.kind is not Kind.BLANK and c is not key] or columns[-1:]
    classes = [c for c in class_like(filled) if not c.holds_fractions] or filled
    classes = [c for c in classes if c.kind is Kind.TEXT or repeats(c)] or classes
    if len(classes) > 1:
        cells = [[row[column.number - 1] for row in table] for column in classes]
        sizes = {len(set(column)) for column in cells} | {len(set(zip(*cells, strict=True)))}
        words = [column for column in classes if column.kind is Kind.TEXT]
        if len(sizes) == len(words) == 1:  # the classes by name and by number
            return words[0]
        examples = listing(f"{column} (such as {column.sample[-1][:20]!r})" for column in classes)
        raise Refused(
            "bad_data",
            f"Several columns may hold the labels: {examples}. Name one with --label, or give "
            f"--label {WHOLE_LINE} if each whole line is a label.",
        )
    return classes[0]
