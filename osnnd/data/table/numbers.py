"""How numbers and missing values are written as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from osnnd.errors import Refused

MISSING_MARKS = frozenset(
    {"", "?", "-", "--", ".", "na", "n/a", "<na>", "null", "none", "nil", "missing", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
    | {sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")}
)
BOOLEANS = {"false": "0", "true": "1"}

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_PLAIN = rf"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}"
_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[+{_MINUS}-]?"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_THOUSANDS = rf"{_SIGN}[1-9][0-9]{{0,2}}"
_NUMBER = re.compile(
    rf"{_SIGN}(?:[0-9]+\.?|[0-9]*[.,][0-9]+){_EXPONENT}"
    rf"|{_THOUSANDS}(?:[.,{_SPACERS}][0-9]{{3}})+(?:[.,][0-9]+)?"
)
_ONE_GROUP = re.compile(rf"{_THOUSANDS}[.,][0-9]{{3}}")  # a fraction, or thousands?


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_MARKS


def is_number(cell: str) -> bool:
    """Whether the cell is a number in any notation."""
    return bool(_NUMBER.fullmatch(cell))


def is_fraction(cell: str) -> bool:
    try:
        return is_number(cell) and not float(cell.replace(",", ".")).is_integer()
    except ValueError:  # it has thousands separators
        return False


def are_missing(cells: Any) -> Any:
    return pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_MARKS, cells.type))


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    decimal: str = "."
    grouped: bool = False  # whether the other mark is known to separate thousands

    def parse(self, cells: Any) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Text as numbers, with NaN for what is missing, and the indices of any other text."""
        if self.decimal == ".":
            try:
                return np.asarray(cells.cast(pa.float64())), np.empty(0, np.intp)
            except pa.ArrowInvalid:
                pass
        cells = pc.utf8_trim_whitespace(cells.fill_null(""))
        missing = np.asarray(are_missing(cells))
        cells = pc.replace_substring(pc.utf8_lower(cells), _MINUS, "-")
        for word, digit in BOOLEANS.items():
            cells = pc.if_else(pc.equal(cells, word), digit, cells)
        other = "," if self.decimal == "." else "."
        spacer = f"[{_SPACERS}{other * self.grouped}]"
        grouped = rf"^{_THOUSANDS}(?:{spacer}[0-9]{{3}})+(?:[{self.decimal}][0-9]+)?$"
        if pc.any(has_groups := pc.match_substring_regex(cells, grouped)).as_py():
            cells = pc.if_else(has_groups, pc.replace_substring_regex(cells, spacer, ""), cells)
        valid = ~np.asarray(pc.match_substring(cells, other))
        cells = pc.replace_substring(cells, ",", ".")
        valid &= np.asarray(pc.match_substring_regex(cells, f"^{_PLAIN}$"))
        numbers = np.asarray(pc.if_else(valid, cells, "nan").cast(pa.float64()))
        return numbers, np.flatnonzero(~valid & ~missing)


def find_notation(cells: Iterable[str], given: str | None, comma_is_likely: bool) -> Notation:
    """The notation of a sample of cells. A cell that goes against it is refused when parsed."""
    if given:
        return Notation(given, grouped=True)
    votes, unsure, grouped = {".": 0, ",": 0}, {}, False
    for cell in cells:
        marks = [mark for mark in cell if mark in ".,"]
        if not marks or not is_number(cell):
            continue
        if len(marks) > 1:
            grouped = True
            votes[marks[-1] if marks[0] != marks[-1] else ".,".replace(marks[0], "")] += 1
        elif _ONE_GROUP.fullmatch(cell):
            unsure[marks[0]] = cell
        else:
            votes[marks[0]] += 1
    if any(votes.values()):
        return Notation(max(votes, key=votes.__getitem__), grouped)
    if "," in unsure and not comma_is_likely:
        raise Refused(
            "bad_data",
            f"The comma in {unsure[',']!r} may mark decimals or thousands. "
            "Give --decimal comma, or --decimal point.",
        )
    return Notation("," if "," in unsure else ".")
