"""Find a column by a name that may be spelled a little differently."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from osnnd.data.table.columns import Column
from osnnd.errors import Refused, listing, suggestion


def _loose_name(name: str) -> str:
    """R writes "petal width" as "petal.width", and databases as "PETAL_WIDTH"."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=\w)[\s_.]+(?=\w)", " ", folded)


class ColumnFinder:
    """Looks columns up by name or by number. An exact name wins over a loose match."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._exact: defaultdict[str, list[Column]] = defaultdict(list)
        self._loose: defaultdict[str, list[Column]] = defaultdict(list)
        for column in columns:
            if column.name:
                self._exact[column.name].append(column)
                self._loose[_loose_name(column.name)].append(column)

    def named(self, name: str) -> Column | None:
        found = self._exact.get(name) or self._loose.get(_loose_name(name), [])
        if len(found) > 1:
            raise Refused(
                "bad_data",
                f"Columns {listing(column.key for column in found)} are all named {name!r}. "
                "Give the one you mean by its number, or leave the others out with --ignore.",
            )
        return found[0] if found else None

    def find(self, wanted: str) -> Column:
        """By name, by number, or else by the end of its path."""
        by_number = next((column for column in self._columns if column.key == wanted), None)
        if found := self.named(wanted) or by_number:
            return found
        if len(nested := [name for name in self._exact if name.endswith(f".{wanted}")]) == 1:
            return self.find(nested[0])
        hint = f"Give a number from 1 to {len(self._columns)}."
        if self._exact:
            hint = suggestion(wanted, self._exact)
        raise Refused("bad_data", f"There is no column {wanted!r}. {hint}")
