"""Count the incomplete rows, and refuse them or say that they were dropped."""

import numpy as np
from numpy.typing import NDArray

from osnnd.data.table.conversion import ConvertedBlock
from osnnd.data.table.roles import Roles
from osnnd.data.table.table import Table
from osnnd.errors import Refused

_ROWS_SHOWN = 5


class IncompleteRows:
    """The incomplete rows: how many, where the first few are, and what the very first lacks."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self._table = table
        self._roles = roles
        self._count = 0
        self._row_numbers: list[int] = []
        self._first: Refused | None = None

    def add(self, part: ConvertedBlock, complete: NDArray[np.bool_]) -> None:
        rows = np.flatnonzero(~complete)
        self._count += len(rows)
        self._row_numbers += part.block.row_numbers[
            rows[: _ROWS_SHOWN - len(self._row_numbers)]
        ].tolist()
        self._first = self._first or self._fault(part, int(rows[0]))

    def refuse_or_note(self, may_skip: bool, row_count: int) -> None:
        if not self._first:
            return
        row_numbers = ", ".join(map(str, self._row_numbers)) + " and others" * (
            self._count > _ROWS_SHOWN
        )
        noun, rest = self._table.row_template.format(row_numbers).split(" ", 1)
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

    def _fault(self, part: ConvertedBlock, row: int) -> Refused:
        row_name = self._table.name_row(part.block, row)
        if part.complete[row]:
            return Refused("bad_data", f"{row_name} has no label in {self._roles.label}.")
        missing = np.flatnonzero(~np.isfinite(part.matrix[row]))
        if part.matrix.shape[1] and not len(missing):
            return Refused(
                "bad_data",
                f"{row_name}: The vector is all zeros, as scripts save it when they find nothing "
                "to embed; --keep-zeros makes it a sample.",
            )
        if not self._roles.has_list_column:
            column = self._roles.features[missing[0]]
            cell = part.block.cells[column.key][row].as_py()
            cell = "" if cell is None else str(cell).strip()
            fault = f"{cell[:40]!r} is not a finite number" if cell else "The value is missing"
        else:
            column, fault = self._roles.features[0], "The list is missing"
            if len(missing) < part.matrix.shape[1] or np.isinf(part.matrix[row]).any():
                index = missing[0] + (self._table.index_base or 0)
                fault = f"The value at index {index} is {part.matrix[row, missing[0]]}"
            elif len(missing):
                fault = "The vector is missing, or all NaN"
        return Refused("not_finite", f"{row_name}, {column}: {fault}.")
