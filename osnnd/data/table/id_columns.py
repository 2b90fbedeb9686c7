"""Tell the columns that only keep track of the rows, such as ids and folds, from features.

As a feature, such a column dominates the distances or gives the label away. A real feature must not
be lost, though, so a column is left out only on strong evidence.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.table.columns import Column, Kind

FEWEST_ROWS = 10  # in fewer, any column may count up or follow the label by chance
ROWS_SAMPLED = 2_000

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id([\W_].*)?|(row|sample|user)id)|.*[a-z]I[dD]")
_FOLD_OR_DATE_NAME = re.compile(
    r"((k|cv|strat|test|val)[\W_]?)?(fold|split)([\W_]?(no|num|number|idx|index))?"
    r"|batch|date|timestamp",
    re.IGNORECASE,
)
# Features have these names too: a musical key, a pixel's row, nitric oxide.
_PERHAPS_ID_NAME = re.compile(
    r"row|key|#|serial|(.*[\W_])?(idx|index|no\.?|nr|num|number)", re.IGNORECASE
)
_DOMINANT_RANGE = 100  # times the range of the usual column


def is_named_id(column: Column) -> bool:
    return _is_whole_and_named(column, _ID_NAME)


def is_named_fold_or_date(column: Column) -> bool:
    """Whether it holds whole numbers and is named as a fold, a split, a batch or a date."""
    return _is_whole_and_named(column, _FOLD_OR_DATE_NAME)


def id_positions(
    columns: Sequence[Column], vectors: NDArray[Any], rows: NDArray[np.intp], labels: Sequence[str]
) -> list[int]:
    """The positions of the columns whose values show them to be ids. `rows` numbers the rows."""
    if len(vectors) < FEWEST_ROWS or len(columns) < 2:
        return []
    stride = len(vectors) // ROWS_SAMPLED + 1
    sample, positions = vectors[::stride], []
    for position in np.flatnonzero((sample == np.round(sample)).all(axis=0)).tolist():
        name = columns[position].name
        is_hinted = bool(_PERHAPS_ID_NAME.fullmatch(name or ""))
        is_id = any(np.array_equal(sample[:, position], rows[::stride] + base) for base in (0, 1))
        if not is_id and (is_hinted or position == 0):
            values = vectors[:, position]
            distinct = len(np.unique(values))
            is_dense = float(values.max()) - float(values.min()) < 1.1 * (rows[-1] + 1)
            rises = bool((values[1:] > values[:-1]).all())
            is_id = (distinct == len(values) and is_dense) or (is_hinted and rises)
            if not is_id and (is_hinted or not name) and distinct > 0.8 * len(values):
                # An id repeats when a case is seen twice.
                is_id = dominates(sample, position) and _is_unrelated(
                    sample, position, labels[::stride]
                )
        if is_id:
            positions.append(position)
    return positions if len(positions) < len(columns) else []


def dominates(sample: NDArray[Any], position: int) -> bool:
    """Whether a column's range is far wider than that of the others."""
    with np.errstate(over="ignore"):
        ranges = np.ptp(sample, axis=0).astype(np.float64)
    return len(ranges) > 1 and bool(
        ranges[position] / _DOMINANT_RANGE > np.median(np.delete(ranges, position))
    )


def label_copies(vectors: NDArray[Any], labels: Sequence[str]) -> list[int]:
    """The positions of the columns that have one value for each class, different for each."""
    code_of = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    if len(code_of) < 2 or len(labels) < max(FEWEST_ROWS, 1.5 * len(code_of)):
        return []
    codes = np.fromiter(map(code_of.__getitem__, labels), np.intp, len(labels))
    firsts = np.unique(codes, return_index=True)[1]
    stride = len(vectors) // ROWS_SAMPLED + 1
    is_constant_by_class = (vectors[::stride] == vectors[firsts[codes[::stride]]]).all(axis=0)
    if is_constant_by_class.all():  # each class is one point, so no column stands out
        return []
    return [
        position
        for position in np.flatnonzero(is_constant_by_class).tolist()
        if len(np.unique(of_class := vectors[firsts, position])) == len(firsts)
        and np.array_equal(of_class[codes], vectors[:, position])
    ]


def _is_whole_and_named(column: Column, pattern: re.Pattern[str]) -> bool:
    is_named = column.kind is Kind.NUMBER and pattern.fullmatch(column.name or "")
    return bool(is_named) and not column.holds_fractions


def _is_unrelated(sample: NDArray[Any], position: int, labels: Sequence[str]) -> bool:
    """A large measurement, such as an area, goes with the class or with the other features."""
    count = len(sample)
    ranks = np.empty(sample.shape)
    for column, values in enumerate(sample.T):
        ordered = np.sort(values)  # equal values share the mean of their ranks
        ranks[:, column] = sum(np.searchsorted(ordered, values, side) for side in ("left", "right"))
    ranks -= ranks.mean(axis=0)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
    own = ranks[:, position]
    if np.abs(np.delete(own @ ranks, position)).max() > max(0.3, 3 / count**0.5):
        return False
    if not labels:
        return True
    codes = np.unique(np.array(labels, object), return_inverse=True)[1]
    explained = (np.bincount(codes, own) ** 2 / np.bincount(codes)).sum()
    return bool(explained < 0.1 + 3 * codes.max() / count)
