"""Warn of a reading that is valid but probably not what the user meant."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.table import Column
from osnnd.errors import listing

_ROWS_LOOKED_AT = 2_000
_FEWEST_ROWS = 10  # in fewer, any column may count up or follow the label by chance
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id([\W_].*)?|idx|index|row|key|no\.?|nr|#)|.*[a-z]I[dD]")
_OCCASION_NAME = re.compile(r"year|date|time|timestamp|fold|split|batch", re.IGNORECASE)
_SUMMARY_NAME = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_SWAMPS = 100  # times the range of the usual column


def doubtful_features(
    columns: Sequence[Column], vectors: NDArray[Any], labels: Sequence[str]
) -> Iterator[str]:
    stride = len(vectors) // _ROWS_LOOKED_AT + 1
    sample = vectors[::stride]
    classes, codes = np.unique(np.array(labels[::stride], object), return_inverse=True)
    with np.errstate(over="ignore"):
        ranges = np.ptp(sample, axis=0).astype(np.float64)
    usual_range = np.median(ranges[1:]) if len(columns) > 1 else np.inf
    reasons: dict[str, list[Column]] = {}
    for place in np.flatnonzero((sample == np.round(sample)).all(axis=0) & (ranges > 0)):
        column, values = columns[int(place)], sample[:, place]
        if _follows_label(values, codes, len(classes)):
            reason = "the label as a number, which gives the answer away"
        elif _ID_NAME.fullmatch(column.name or "") or _numbers_rows(
            values, len(vectors), swamps=place == 0 and ranges[0] / _SWAMPS > usual_range
        ):
            reason = "an id rather than a feature"
        elif _OCCASION_NAME.fullmatch(column.name or ""):
            reason = "a date or a batch rather than a feature"
        else:
            continue
        reasons.setdefault(reason, []).append(column)
    for reason, found in reasons.items():
        for column in found[:3]:
            flag = f"--ignore {shlex.quote(column.name or column.key)}"
            yield f"Warning: {column} looks like {reason}. Leave it out with {flag}."
        if found[3:]:
            yield f"Warning: so do {listing(map(str, found[3:]))}."


def doubtful_labels(column: Column | None, labels: Sequence[str], fitting: bool) -> Iterator[str]:
    counts = Counter(labels)
    lone = sum(count == 1 for count in counts.values())
    if labels and counts[labels[-1]] == 1 and _SUMMARY_NAME.fullmatch(labels[-1]):
        yield f"Warning: the last row is labelled {labels[-1]!r}. Delete it if it is a summary."
    if not fitting or len(labels) < _FEWEST_ROWS:
        return
    if lone > 0.9 * len(labels):
        yield (
            "Warning: almost every row has a label of its own, as ids or measurements would. "
            "Check that it is the right column; --label chooses another."
        )
    elif lone == 1 and counts[labels[0]] == 1 and column and column.name is None:
        yield f"Warning: only the first row has label {labels[0]!r}. If it is names, give --header."
    elif lone:
        yield (
            f"Classes with a single row: {lone:,} of {len(counts):,}. They can be recognised, but "
            "not tested on held-out rows."
        )
    if column and (unused := [repr(name) for name in column.classes if name not in counts]):
        yield f"No row has these declared classes, so the model lacks them: {listing(unused)}."


def _follows_label(values: NDArray[Any], codes: NDArray[np.intp], class_count: int) -> bool:
    if len(codes) < max(_FEWEST_ROWS, 1.5 * class_count):
        return False
    of_class = np.empty(class_count, values.dtype)
    of_class[codes] = values
    return bool((of_class[codes] == values).all()) and len(np.unique(of_class)) == class_count


def _numbers_rows(values: NDArray[Any], row_count: int, swamps: bool) -> bool:
    if len(values) < _FEWEST_ROWS:
        return False
    distinct = len(np.unique(values))
    if distinct < len(values):
        return swamps and distinct > 0.8 * len(values)  # an id repeats when a case is seen twice
    is_dense = float(values.max()) - float(values.min()) < 1.1 * row_count
    return swamps or is_dense or bool((values[1:] > values[:-1]).all())
