"""Find pairs of classes that look like one class under two names."""

from typing import NamedTuple

import numpy as np

from osnnd.core.sampling import evenly
from osnnd.core.types import Floats, Ints
from osnnd.model.model import Model
from osnnd.model.space import distance_table

_LEAST_AGREEMENT, _MOST_CANDIDATES = 0.25, 500
_SAMPLE_ROWS = 100  # of each class
_COPIES = 1e-6  # of the largest distance
_LEAST_LIKENESS = 0.75
_GRAVE_LIKENESS, _GRAVE_AGREEMENT, _GRAVE_ROWS = 0.87, 0.75, 3


class Pair(NamedTuple):
    """At a `likeness` of 1, the rows of two classes are as near each other as their own."""

    codes: tuple[int, int]
    likeness: float
    is_grave: bool  # they are also each other's nearest class, on enough rows to be sure


def alike_pairs(model: Model, codes: Ints, other_codes: Ints, nearness: Floats) -> list[Pair]:
    """The most alike first, from held-out rows: each one's class and the nearest other class.

    `nearness` is a row's distance to its own class over that to the other, up to 1. Its mean over
    both classes, the agreement, only picks the pairs that are then compared directly.
    """
    count = len(model.header.classes)
    sizes = np.bincount(codes, minlength=count)
    low, high = np.minimum(codes, other_codes), np.maximum(codes, other_codes)
    keys, pair_of_row = np.unique(low.astype(np.int64) * count + high, return_inverse=True)
    both = np.stack(np.divmod(keys, count))
    sides = np.maximum(np.count_nonzero(sizes[both], axis=0), 1)
    agreement = np.bincount(pair_of_row, nearness / sizes[codes], len(keys)) / sides
    best = np.argsort(-agreement, kind="stable")[:_MOST_CANDIDATES]
    best = best[agreement[best] >= _LEAST_AGREEMENT]

    samples, pairs = _samples(model, np.unique(both[:, best])), []
    for (first, second), agreed in zip(both.T[best].tolist(), agreement[best], strict=True):
        likeness = _likeness(model, samples[first], samples[second])
        is_sure = agreed >= _GRAVE_AGREEMENT and min(sizes[first], sizes[second]) >= _GRAVE_ROWS
        if likeness >= _LEAST_LIKENESS:
            pairs.append(Pair((first, second), likeness, is_sure and likeness >= _GRAVE_LIKENESS))
    return sorted(pairs, key=lambda pair: -pair.likeness)


def _samples(model: Model, codes: Ints) -> dict[int, Ints]:
    rows = np.flatnonzero(np.isin(model.codes, codes))
    rows = rows[np.argsort(model.codes[rows], kind="stable")]
    by_class = zip(
        codes.tolist(), np.split(rows, np.cumsum(model.gallery.class_sizes[codes])), strict=False
    )
    return {code: own[evenly(len(own), _SAMPLE_ROWS)] for code, own in by_class}


@np.errstate(invalid="ignore", divide="ignore")
def _likeness(model: Model, first: Ints, second: Ints) -> float:
    """Distances within the classes over those between them: half by the nearest, half by all."""
    vectors = model.rows[np.concatenate([first, second])]
    table = distance_table(model, vectors, vectors)
    table /= table.max() or 1
    is_first = np.arange(len(vectors)) < len(first)
    is_other = is_first[:, None] != is_first
    is_own = ~is_other & (table > _COPIES)
    if not (judged := is_own.any(axis=1)).any():  # each class is one point
        return float(table.max() <= _COPIES)
    own, other = (np.where(mask, table, np.inf).min(axis=1)[judged] for mask in (is_own, is_other))
    by_all = np.fmin(table[is_own].mean() / table[is_other].mean(), 1)
    return float(np.fmin(own / other, 1).mean() + by_all) / 2
