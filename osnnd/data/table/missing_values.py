"""Count the incomplete rows, and refuse them or say that they were dropped."""

import numpy as np
from numpy.typing import NDArray

from osnnd.data.table.conversion import Part
from osnnd.data.table.roles import Roles
from osnnd.data.table.table import Table
from osnnd.errors import Refused

_PLACES_SHOWN = 5


class Gaps:
    """The incomplete rows: how many, where the first few are, and what the very first lacks."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self._table = table
        self._roles = roles
        self._count = 0
        self._places: list[int] = []
        self._first: Refused | None = None

    def add(self, part: Part, complete: NDArray[np.bool_]) -> None:
        rows = np.flatnonzero(~complete)
        self._count += len(rows)
        self._places += part.block.places[rows[: _PLACES_SHOWN - len(self._places)]].tolist()
        self._first = self._first or self._fault(part, int(rows[0]))

    def settle(self, may_skip: bool, row_count: int) -> None:
        if not self._first:
            return
        places = ", ".join(map(str, self._places)) + " and others" * (self._count > _PLACES_SHOWN)
        noun, rest = self._table.place.format(places).split(" ", 1)
        tally = f"{self._count:,} of {row_count:,} rows"
        where = f"{noun}{'s' * (self._count > 1)} {rest}"
        if self._count == row_count:
            remedy = "No row is complete. Fill in the cells, or leave the column out with --ignore."
        elif may_skip:
            self._table.notes.append(f"Dropped {tally} as incomplete: {where}.")
            return
        else:
            remedy = f"Incomplete: {tally}, on {where}. Mend them, or give --skip-incomplete."
        raise Refused(self._first.code, f"{self._first} {remedy}")

    def _fault(self, part: Part, row: int) -> Refused:
        place = self._table.name_row(part.block, row)
        if part.complete[row]:
            return Refused("bad_data", f"{place} has no label in {self._roles.label}.")
        gaps = np.flatnonzero(~np.isfinite(part.matrix[row]))
        if not self._roles.is_listed:
            column = self._roles.features[gaps[0]]
            cell = part.block.cells[column.key][row].as_py()
            cell = "" if cell is None else str(cell).strip()
            fault = f"{cell[:40]!r} is not a finite number" if cell else "The value is missing"
        else:
            column, fault = self._roles.features[0], "The list is missing"
            if len(gaps) < part.matrix.shape[1] or np.isinf(part.matrix[row]).any():
                index = gaps[0] + (self._table.index_base or 0)
                fault = f"The value at index {index} is {part.matrix[row, gaps[0]]}"
            elif len(gaps):
                fault = "The vector is missing, or all NaN"
        return Refused("not_finite", f"{place}, {column}: {fault}.")
