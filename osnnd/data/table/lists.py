"""A vector as the text of one cell, however a language or a library prints it."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from osnnd.data.table.numbers import are_missing, is_number

SEVERAL = "]["  # what `split_lists` makes of a cell that holds more than one vector

_BRACKETED = re.compile(
    r"(?:array\(|tensor\(|[\[({]\s*)+(?:np\.\w+\()?[+-]?\.?[0-9].*[\])}]", re.DOTALL
)
_BARE = re.compile(r"(?:[0-9\s,;|.+e-]++|nan|inf)++", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,;|]+")
_INNERMOST = re.compile(r"[\[({]([^\[\](){}]*+)[\])}]")
_NUMPY_SCALAR = r"np\.\w+\(([^)]*)\)"
_FEWEST_IN_TEXT = 8  # numbers, for a list inside other text to be a vector


def is_list(cell: str) -> bool:
    """Judged by its start and its characters; each number is checked when it is parsed."""
    items = _SEPARATOR.split(cell.rstrip(",;"), maxsplit=4)[:4]
    if len(items) < 2:
        return False
    if _BRACKETED.fullmatch(cell):
        return True
    if not _BARE.fullmatch(cell):
        longest = _longest_group(cell)
        return len(_items(longest)) >= _FEWEST_IN_TEXT and is_list(longest.strip())
    # Without brackets, a few whole numbers are more likely a date or a code.
    enough = len(items) == 4 or cell.count(",") == 2 or all("." in item for item in items)
    return enough and all(map(is_number, items)) and not is_number(cell)


def split_lists(cells: Any) -> Any:
    """The text of each cell as an Arrow list of the texts of its numbers."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(are_missing(cells), None, cells)
    if _any_has(cells, "np."):
        cells = pc.replace_substring_regex(cells, _NUMPY_SCALAR, r"\1")
    for quote in "'\"":
        if _any_has(cells, quote):
            cells = pc.replace_substring(cells, quote, "")
    if _any_match(cells, r"[^\[({\s].*?[\[({]"):  # there is more than brackets around the numbers
        cells = pa.array([cell and _only_vector(cell) for cell in cells.to_pylist()], pa.string())
    else:
        cells = pc.utf8_trim(cells, "[](){} \t\r\n")
    cells = pc.utf8_trim(cells, ",; \t\r\n")
    if not _any_has(cells, ".") and _any_match(cells, r"\d,\d[\deE+-]*[\s;|]"):
        cells = pc.replace_substring(cells, ",", ".")  # decimal commas
    for separator in ",;|":
        if _any_has(cells, separator):
            cells = pc.replace_substring(cells, separator, " ")
            break  # any second kind of separator stays, and is refused
    return pc.utf8_split_whitespace(pc.if_else(pc.equal(cells, ""), None, cells))


def _only_vector(cell: str) -> str:
    groups = sorted(_INNERMOST.findall(cell), key=len, reverse=True)
    if not groups:
        return cell
    if groups[1:] and len(_items(groups[1])) >= len(_items(groups[0])) > 1:
        return SEVERAL
    return str(groups[0])


def _longest_group(cell: str) -> str:
    return max(_INNERMOST.findall(re.sub(_NUMPY_SCALAR, r"\1", cell)), key=len, default="")


def _items(group: str) -> list[str]:
    return _SEPARATOR.split(group.strip(", \n"))


def _any_has(cells: Any, text: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, text)).as_py())


def _any_match(cells: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, f"(?s){pattern}")).as_py())
