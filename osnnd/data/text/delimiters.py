"""Split lines of text into cells, and tell which delimiter does that best."""

import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec, module_from_spec
from itertools import islice
from types import ModuleType

from osnnd.data.limits import MAX_LINE_BYTES
from osnnd.data.table.lists import is_list
from osnnd.data.table.numbers import is_number
from osnnd.data.text.layout import Row, usual_width
from osnnd.data.text.lines import Text
from osnnd.errors import Refused

SPACES = " "
DELIMITERS = ("\t", ";", "|", ",", SPACES)  # the rarer in ordinary text, the earlier
_TRIAL_ROWS = 150
_TRIAL_CHARACTERS = 100_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_INSIDE = r'[^\[\]()"]++'
_BRACKETS = rf"[\[(](?:{_INSIDE}|[\[(](?:{_INSIDE}|[\[(]{_INSIDE}[\])])*+[\])])*+[\])]"
_QUOTED_OR_BRACKETED = re.compile(rf'"[^"]*+"|(?<![^\s,;|])(?:array|tensor)?{_BRACKETS}')


def _private_csv() -> ModuleType:
    """A private instance of the `csv` parser, whose limit on a cell fits a whole vector.

    The limit belongs to the module, so raising it on the shared one would affect the host program.
    """
    spec = find_spec("_csv")
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(MAX_LINE_BYTES)
    return module


csv = _private_csv()


def split_rows(lines: Sequence[str], first_line: int, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank."""
    if delimiter == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    lines = [line + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1 or (cells and cells[-1].endswith("\n")):
                # Only the strict parser tells a cell of several lines from a stray quote.
                record = lines[start : reader.line_num]
                list(csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True))
            if any(map(str.strip, cells)):
                yield Row(first_line + start, cells)
            start = reader.line_num
    except csv.Error as error:
        raise Refused(
            "bad_data",
            f"Line {first_line + start} opens a quote that is not closed. Close or remove it.",
        ) from error


def with_lists_quoted(text: Text) -> Text:
    """Brackets hold a cell together as quotes do, since `f"{name},{vector}"` writes no quotes."""

    def is_bare(found: re.Match[str]) -> bool:
        return found[0][0] != '"' and is_list(found[0])

    sample = text.first.data[:_TRIAL_CHARACTERS].decode(errors="ignore")
    if not any(map(is_bare, _QUOTED_OR_BRACKETED.finditer(sample))):
        return text
    return Text(
        _QUOTED_OR_BRACKETED.sub(lambda c: f'"{c[0]}"' if is_bare(c) else c[0], text.content)
    )


def find_delimiter(lines: Sequence[str]) -> str:
    if hint := _EXCEL_HINT.fullmatch(lines[0]):
        return hint[1]
    trial, size = [], 0
    for line in lines:
        trial.append(line)
        size += len(line)
        if size > _TRIAL_CHARACTERS and len(trial) > 10:
            break
    scores = {delimiter: _score(trial, delimiter) for delimiter in DELIMITERS}
    if scores[","][0] and scores[SPACES][1] == 2:  # "class 1,5" is a label and a 5
        del scores[SPACES]
    return max(scores, key=lambda delimiter: scores[delimiter][0] or scores[delimiter][1] * 1e-9)


def _score(lines: Sequence[str], delimiter: str) -> tuple[float, int]:
    """How many digits end up in numbers, in rows of one width; and that width."""
    rows: list[Row] = []
    try:
        for row in islice(split_rows(lines, 1, delimiter), _TRIAL_ROWS):
            rows.append(row)  # those before a refusal still count
    except Refused:
        pass
    if delimiter == "\t":  # tabs that only align
        width = usual_width(rows)
        rows = [Row(line, without_doubled_tabs(cells, width)) for line, cells in rows]
    width = usual_width(rows)
    cells = [cell.strip() for row in rows if len(row.cells) == width for cell in row.cells]
    # A space in a label would make the rest of the row a list, though not one in brackets.
    lists = [cell for cell in cells if (delimiter != SPACES or cell[:1] == "[") and is_list(cell)]
    numbers = "".join([*filter(is_number, cells), *lists])
    digits = sum(map(numbers.count, "0123456789"))
    # Undivided, "1,2" is a number and "1 2 3 4" a list, but any division explains them better.
    return digits * (1.0 if width > 1 else 1e-6), width


def without_doubled_tabs(cells: list[str], width: int) -> list[str]:
    """Empty cells are padding only in a row that has exactly too many."""
    if len(cells) > width and len(filled := [cell for cell in cells if cell]) == width:
        return filled
    return cells
