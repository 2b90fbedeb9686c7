"""Find the table in a grid of text: its title rows, its header and its width."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from osnnd.data.dataset import Selection
from osnnd.data.limits import check_width
from osnnd.data.table.columns import Column, Kind, text_columns
from osnnd.data.table.headings import LABEL_NAMES
from osnnd.data.table.lists import is_list
from osnnd.data.table.numbers import is_missing, is_number
from osnnd.data.table.packed import is_packed
from osnnd.errors import Refused

MOST_TITLES = 100
_REPEATED = "Passed over the header where it comes again among the rows."

EMBED_FIRST = (
    "osnnd takes vectors, so turn text into those first: docs/guides/support-bot.md shows how."
)


class Row(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """The names of the columns, which are None without a header, and where the data starts."""

    names: Sequence[str | None]
    start: int  # how many of the rows come before the data


class RepeatedHeaders:
    """The rows above the data, which come again wherever two files were joined."""

    def __init__(self, above: Sequence[Row], notes: list[str]) -> None:
        self._above = {tuple(map(str.strip, row.cells)) for row in above}
        self._starts = {cells[0] for cells in self._above}
        self._notes = notes

    def without(self, rows: Iterable[Row]) -> list[Row]:
        kept = []
        for row in rows:
            cells = tuple(map(str.strip, row.cells)) if row.cells[0].strip() in self._starts else ()
            if cells not in self._above:
                kept.append(row)
            elif _REPEATED not in self._notes:
                self._notes.append(_REPEATED)
        return kept


def usual_width(rows: Sequence[Row]) -> int:
    """The width of most rows that hold a number; on a tie, the widest."""
    widths = Counter(len(row.cells) for row in rows if any(map(_is_data, row.cells)))
    widths = widths or Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width] * width, width), default=0)


def find_layout(rows: Sequence[Row], selection: Selection, notes: list[str]) -> Layout:
    """`rows` are the file's first, without blank ones. No row is passed over without a note."""
    if not rows:
        raise Refused("bad_data", "It has no rows. Save one sample a line.")
    top = [Row(line, [cell.strip() for cell in cells]) for line, cells in rows[: 3 * MOST_TITLES]]
    width = usual_width(top)
    check_width(width)
    full = [row.cells for row in top if len(row.cells) == width]
    body = text_columns([None] * width, full[len(full) // 2 :])
    numeric = [c.number - 1 for c in body if c.kind in (Kind.NUMBER, Kind.LIST)]

    first = next((i for i, row in enumerate(top) if _is_sample(row.cells, numeric, width)), None)
    above = top[: 1 if first is None else first]
    header = None
    if selection.format.header is not False:
        header = _best_header(above, numeric, body)
    if header is None and first is not None:
        if selection.format.header:
            header = first
        elif selection.format.header is None and _numbers_are_names(
            top[first:], numeric, selection
        ):
            header = first
            notes.append(f"Took line {top[first].line} as the header; --no-header makes it a row.")

    start = 0 if header is None else header + 1
    while start < len(above) and _is_annotation(top[start].cells, numeric, body, header is None):
        start += 1
    if passed := [row.line for i, row in enumerate(top[:start]) if i != header]:
        lines = f"line {passed[0]}" if len(passed) == 1 else f"lines {passed[0]} to {passed[-1]}"
        notes.append(f"Passed over the text above the data, on {lines}.")
    if start == len(rows):
        raise Refused("bad_data", "It has no rows of numbers. Save one sample a line.")
    if header is None:
        return Layout([None] * width, start)
    return Layout(_names(top[header], width, body[-1].kind is Kind.BLANK), start)


def is_prose(rows: Sequence[Row]) -> bool:
    """Whether they hold words, with at most a number here and there."""
    cells = [cell for row in rows[: 3 * MOST_TITLES] for cell in row.cells]
    return len(rows) > 1 and 10 * sum(any(map(str.isdigit, cell)) for cell in cells) < len(cells)


def cells_at_width(row: Row, width: int) -> list[str]:
    """The row's cells, if it has `width` of them but for empty ones at its end."""
    cells = row.cells
    if len(cells) > width and not "".join(cells[width:]).strip():
        return cells[:width]
    if len(cells) != width:
        raise Refused(
            "bad_data",
            f"Line {row.line} has {len(cells)} columns, but the table has {width}. "
            "Mend or remove the line, and quote any cell that holds the delimiter; "
            "or name the right one with --delimiter.",
        )
    return cells


def is_comment(cells: list[str]) -> bool:
    """A label may start with # too, but then a word follows at once, and numbers after it."""
    if not cells[0].startswith("#") or is_missing(cells[0]):
        return False
    return cells[0][1:2] in ("", " ", "#") or not any(map(_is_data, cells))


def _is_data(cell: str) -> bool:
    cell = cell.strip()
    return is_number(cell) or is_list(cell) or cell.lower() in ("true", "false") or is_packed(cell)


def _is_sample(cells: list[str], numeric: list[int], width: int) -> bool:
    if len(cells) < width or not numeric:
        return False
    numbers = sum(_is_data(cells[i]) for i in numeric)
    marks = sum(bool(cells[i]) and is_missing(cells[i]) for i in numeric)
    # "Na" and "None" may be names, so marks alone do not make a row data.
    return bool(numbers) and 2 * (numbers + marks) >= len(numeric) + (len(numeric) > 2)


def _is_annotation(
    cells: list[str], numeric: list[int], body: list[Column], may_be_title: bool
) -> bool:
    """A title, a comment or a row of units, rather than a sample with cells missing."""
    if is_comment(cells):
        return True
    has_class = any(cell in column.values for cell, column in zip(cells, body, strict=False))
    if has_class or any(map(_is_data, cells)):
        return False
    if may_be_title and cells[0] and not any(cells[1:]) and (len(cells) == 1 or len(numeric) > 1):
        return True
    return any(not is_missing(cells[i]) for i in numeric if i < len(cells))


def _best_header(rows: Sequence[Row], numeric: list[int], body: list[Column]) -> int | None:
    width, leading = len(body), body[0].sample
    has_row_names = len(set(leading)) == len(leading) and not any(
        is_number(cell) and not cell.isdigit() for cell in leading
    )
    fewest = width - (has_row_names or body[-1].kind is Kind.BLANK)

    def could_be(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell and cell != "#"]
        if len(cells) < fewest or not min(2, width - 1) <= len(filled) <= width:
            return False
        if len(cells) < width and any(map(_is_data, cells)):
            return _counts_up(cells)
        under = [cells[i] for i in numeric if i < len(cells)]
        return 2 * sum(not is_missing(cell) for cell in under) >= len(under)

    def score(i: int) -> tuple[int, bool, int]:
        """A title or a row of units has blank or repeated cells, or lies further from the data."""
        names = {cell.lower() for cell in rows[i].cells if cell}
        return min(len(names), width), not names.isdisjoint(LABEL_NAMES), i

    return max((i for i, row in enumerate(rows) if could_be(row.cells)), key=score, default=None)


def _counts_up(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    return any(numbers == [str(i + base) for i in range(len(numbers))] for base in (0, 1))


def _numbers_are_names(rows: Sequence[Row], numeric: list[int], selection: Selection) -> bool:
    """Whether a first row of numbers is a header: wavelengths, say, or pandas' 0, 1, 2."""
    first = rows[0].cells
    if selection.shape and selection.shape.features and set(first) >= set(selection.shape.features):
        return True
    below = [row.cells for row in rows[1:] if len(row.cells) == len(first)]
    below = [cells for cells in below if cells != first]  # a header may come again
    words = {i: cell for i, cell in enumerate(first) if not is_number(cell) and not is_list(cell)}
    if not below or any(cell and row[i] == cell for i, cell in words.items() for row in below):
        return False
    if first == ["", "0"]:  # as pandas heads a Series
        return True
    counts_up = _counts_up(first)
    for i, cell in words.items():
        asked_for = cell and cell in (selection.label, *selection.ignore, *selection.extra_columns)
        if asked_for or (cell.lower() in LABEL_NAMES and (cell != "y" or i in numeric)):
            return True
    if not counts_up:
        return False
    counted = [i for i in range(len(first)) if i not in words]
    if any(
        i in numeric and (not is_missing(cell) or (i, cell) == (0, "")) for i, cell in words.items()
    ):
        return True
    if len(counted) < 2 or (first[counted[0]] != "0" and len(counted) < 5):
        return False
    all_fractions = all(not row[counted[0]].lstrip("+-").isdigit() for row in below)
    return len(counted) > 4 or (all_fractions and len(below) > 2)


def _names(header: Row, width: int, rows_end_blank: bool) -> list[str]:
    # numpy.savetxt writes its header as a comment.
    cells = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    if len(cells) > width and cells[0] == "#":
        cells = cells[1:]
    if len(cells) == width - 1:  # R's write.table gives the row names no heading
        return [*cells, ""] if rows_end_blank else ["", *cells]
    return cells_at_width(Row(header.line, cells), width)
