"""Search by the definition alone. It is slow, and only for queries that defeat the screens."""

import numpy as np

from osnnd.core.distance import Distances, measure_pairs
from osnnd.core.neighbours import Hidden, Neighbours
from osnnd.core.types import Floats, Ints, Metric


def search_plainly(
    rows: Floats, codes: Ints, metric: Metric, points: Floats, hidden: Hidden | None
) -> Neighbours:
    found = Neighbours.unmatched(len(points))
    for query in range(len(points)):
        seen = np.arange(len(rows))
        if hidden:
            seen = seen[(seen != hidden.row[query]) & (codes != hidden.code[query])]
        one = np.full(len(seen), query)
        found.put(one[:1], decide(measure_pairs(points, one, rows, seen, metric), one, seen, codes))
    return found


def decide(distances: Distances, query: Ints, row: Ints, codes: Ints) -> Neighbours:
    """Pick each query's two neighbours from measured (query, row) pairs that include them."""
    ranked = np.lexsort((row, distances.fraction, distances.exponent, query))
    firsts = first_of_each(query[ranked])
    nearest = ranked[firsts]
    code = codes[row[nearest]]
    own_code = np.repeat(code, np.diff(firsts, append=len(ranked)))
    rivals = ranked[codes[row[ranked]] != own_code]
    other = rivals[first_of_each(query[rivals])]
    near, far = distances.take(nearest), distances.take(other)
    return Neighbours(
        code, row[nearest], near.as_floats(), row[other], far.as_floats(), near.over(far)
    )


def first_of_each(grouped: Ints) -> Ints:
    """Where each stretch of equal values starts."""
    starts = np.ones(len(grouped), bool)
    starts[1:] = grouped[1:] != grouped[:-1]
    return np.flatnonzero(starts)
