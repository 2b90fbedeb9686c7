"""Search by the definition alone. It is slow, and only for queries that defeat the prefilters."""

import numpy as np

from osnnd.core.joined import Rows
from osnnd.core.search.distance import Distances, measure_pairs
from osnnd.core.search.neighbours import Exclusion, NearestRows, Neighbours
from osnnd.core.types import NONE, Floats, Ints, Metric


def search_plainly(
    rows: Rows,
    codes: Ints,
    metric: Metric,
    points: Floats,
    excluded: Exclusion | None,
    nearest: int = 0,
) -> Neighbours:
    found = Neighbours.unmatched(len(points), nearest)
    for query in range(len(points)):
        seen = np.flatnonzero(codes != NONE)
        if excluded:
            seen = seen[(seen != excluded.row[query]) & (codes[seen] != excluded.code[query])]
        if excluded and excluded.group is not None and excluded.groups is not None:
            seen = seen[excluded.groups[seen] != excluded.group[query]]
        one = np.full(len(seen), query)
        pick_neighbours(measure_pairs(points, one, rows, seen, metric), one, seen, codes, found)
    return found


def pick_neighbours(
    distances: Distances, query: Ints, row: Ints, codes: Ints, found: Neighbours
) -> None:
    """Fill `found` from measured pairs that include all its neighbours. A pair may come twice."""
    ranked = np.lexsort((row, distances.fraction, distances.exponent, query))
    nearest = ranked[first_of_each(query[ranked])]
    asked = query[nearest]
    found.code[asked], found.row[asked] = codes[row[nearest]], row[nearest]
    found.distance[asked] = distances.take(nearest).as_floats()

    others = ranked[codes[row[ranked]] != found.code[query[ranked]]]
    other = others[first_of_each(query[others])]
    with_other, far = query[other], distances.take(other)
    found.other_row[with_other], found.other_distance[with_other] = row[other], far.as_floats()
    found.ratio[with_other] = distances.take(nearest[np.searchsorted(asked, with_other)]).over(far)

    if isinstance(found, NearestRows):
        ranked = ranked[first_of_each(query[ranked].astype(np.int64) << 32 | row[ranked])]
        rank = np.arange(len(ranked)) - np.searchsorted(query[ranked], query[ranked])
        ranked, rank = (column[rank < found.near_rows.shape[1]] for column in (ranked, rank))
        found.near_rows[query[ranked], rank] = row[ranked]
        found.near_distances[query[ranked], rank] = distances.take(ranked).as_floats()


def first_of_each(grouped: Ints) -> Ints:
    """Where each run of equal values starts."""
    starts = np.ones(len(grouped), bool)
    starts[1:] = grouped[1:] != grouped[:-1]
    return np.flatnonzero(starts)
