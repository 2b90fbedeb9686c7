"""Choose rows and folds with no random draw, and tell how far a mean of them can be trusted."""

import numpy as np

from osnnd.core.types import Floats, Ints

_GOLDEN = (5**0.5 - 1) / 2
_MOST_RANKED = 200_000


def evenly(count: int, most: int) -> Ints:
    """At most `most` of `count` positions, in order, spread so as to match no period."""
    if count <= most:
        return np.arange(count)
    if count > max(_MOST_RANKED, 2 * most):  # one from each stretch, at a cost that follows `most`
        stretches = np.arange(most)
        offsets = stretches * _GOLDEN % 1 * (count // max(1, most))
        return np.asarray(stretches * count // max(1, most) + offsets.astype(int))
    return np.sort(np.argpartition(np.arange(count) * _GOLDEN % 1, most)[:most])


def places_in_class(codes: Ints, order: Ints) -> Ints:
    """Each row's number from 0 within its class, when the rows are taken in this order."""
    by_class = order[np.argsort(codes[order], kind="stable")]
    ordered = codes[by_class]
    places = np.empty(len(codes), np.intp)
    places[by_class] = np.arange(len(codes)) - np.searchsorted(ordered, ordered)
    return places


def assign_folds(codes: Ints, groups: Ints | None, folds: int) -> Ints:
    """Each row's fold. A group stays whole, and each class is spread over the folds."""
    if groups is None:
        return np.argsort(np.argsort(codes, kind="stable")) % folds
    _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    return assign_folds(codes[first_rows], None, folds)[group_of_row]


def variance_of_mean(values: Floats, units: Ints) -> float:
    """The variance if only values in different units are independent. It is 1 for one unit."""
    _, unit = np.unique(units, return_inverse=True)
    sums = np.bincount(unit, values - values.mean())
    if len(sums) < 2:
        return 1.0
    return float(sums @ sums * len(sums) / (len(sums) - 1) / len(values) ** 2)
