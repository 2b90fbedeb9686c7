"""Copy and check large arrays of rows, a chunk at a time so that it takes little memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.core.joined import Rows
from osnnd.core.types import Floats, Ints

_CHUNK_CELLS = 1 << 18
_LARGE_BYTES = 100e6


def compact_copy(rows: NDArray[Any], copy: bool | None = None) -> Floats:
    """The same numbers in float32 if that loses nothing, otherwise in float64.

    An array that is already so is copied only if `copy`, which by default means up to 100 MB.
    """
    with np.errstate(over="ignore", under="ignore"):
        fits = np.can_cast(rows.dtype, np.float32) or all(
            np.array_equal(rows[part].astype(np.float32), rows[part]) for part in chunks(rows)
        )
        kind = np.float32 if fits else np.float64
        return rows.astype(
            kind, order="C", copy=rows.nbytes <= _LARGE_BYTES if copy is None else copy
        )


def in_both_types(rows: Floats) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows as float32 and as float64, with the type that they do not have left empty.

    Both are read-only, so that one version of a compiled function serves every gallery.
    """
    singles, doubles = (
        np.ascontiguousarray(rows if rows.dtype == kind else rows[:0], kind).view()
        for kind in (np.float32, np.float64)
    )
    singles.flags.writeable = doubles.flags.writeable = False
    return singles, doubles


def require_finite(rows: Rows) -> None:
    kind = np.float64 if rows.dtype.itemsize > 8 else rows.dtype
    for part in chunks(rows):
        with np.errstate(over="ignore"):
            finite = np.isfinite(rows[part].astype(kind, copy=False))
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            raise ValueError(
                f"Feature {column} of row {part.start + row} (counting from 0) is NaN or "
                "infinity. Remove the row or fill in the value."
            )


def chunks(rows: Rows) -> list[slice]:
    step = max(1, _CHUNK_CELLS // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def require_directions(units: Floats, rows: Ints | None = None) -> None:
    """Refuse a zero row. `units` is the result of `unit_vectors`, for all rows or for these."""
    if len(zero := np.flatnonzero(np.isnan(units[:, 0]))):
        raise ValueError(
            f"The zero vector in row {zero[0] if rows is None else rows[zero[0]]} (counting from "
            "0) has no direction for the cosine metric. Remove the row or choose another metric."
        )
