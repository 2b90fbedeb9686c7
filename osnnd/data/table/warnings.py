"""Warn of a reading that is valid but probably not what the user meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.table.cells import normal_labels
from osnnd.data.table.columns import Column
from osnnd.data.table.id_columns import FEWEST_ROWS, ROWS_SAMPLED, dominates
from osnnd.data.table.roles import Roles
from osnnd.errors import listing

_TIME_NAME = re.compile(r"year|time", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_SUMMARY_NAME = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def feature_warnings(roles: Roles, vectors: NDArray[Any]) -> Iterator[str]:
    """Warn of columns that look like ids or dates, but stay because they may be measurements."""
    sample = vectors[:: len(vectors) // ROWS_SAMPLED + 1]
    varies = sample.min(axis=0) < sample.max(axis=0)
    reasons: dict[str, list[Column]] = {}
    for position in np.flatnonzero((sample == np.round(sample)).all(axis=0) & varies).tolist():
        if (column := roles.features[position]) in roles.forced:
            continue
        if _TIME_NAME.fullmatch(column.name or ""):
            reasons.setdefault("a date", []).append(column)
        elif _may_be_id(sample, position):
            reasons.setdefault("an id", []).append(column)
    for reason, found in reasons.items():
        for column in found[:3]:
            yield (
                f"Warning: {column} may be {reason} rather than a feature. "
                f"If so, leave it out with --ignore {column.argument}."
            )
        if found[3:]:
            yield f"Warning: so may {listing(map(str, found[3:]))}."


def label_warnings(column: Column | None, labels: Sequence[str], fitting: bool) -> Iterator[str]:
    counts = Counter(labels)
    lone = sum(count == 1 for count in counts.values())
    if labels and counts[labels[-1]] == 1 and _SUMMARY_NAME.fullmatch(labels[-1]):
        yield f"Warning: the last row is labelled {labels[-1]!r}. Delete it if it is a summary."
    if fitting:
        yield from _twin_warnings(counts)
    if not fitting or len(labels) < FEWEST_ROWS:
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
    declared = normal_labels(list(column.classes)) if column else []
    if unused := [repr(name) for name in declared if name not in counts]:
        yield f"No row has these declared classes, so the model lacks them: {listing(unused)}."


def _twin_warnings(classes: Iterable[str]) -> Iterator[str]:
    """Single letters are left alone, since `a` and `A` are two classes of characters."""
    spellings = defaultdict(list)
    for name in classes:
        plain = " ".join(_INVISIBLE.sub("", name.removesuffix(".0")).split())
        spellings[plain.casefold() if len(plain) > 1 else plain].append(name)
    if twins := [" and ".join(map(repr, names)) for names in spellings.values() if names[1:]]:
        yield f"Warning: these classes may be one, spelled in two ways: {listing(twins, 3)}."


def _may_be_id(sample: NDArray[Any], position: int) -> bool:
    values = sample[:, position]
    if len(values) < FEWEST_ROWS:
        return False
    if position == 0 and len(np.unique(values)) > 0.8 * len(values) and dominates(sample, position):
        return True
    return bool((values[1:] > values[:-1]).all())
