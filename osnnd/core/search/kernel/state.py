"""What a scan works on, and what it knows of each query so far."""

from typing import Any, NamedTuple

import numpy as np

from osnnd.core.jit import inner
from osnnd.core.search.distance import SMALLEST_SAFE
from osnnd.core.search.kernel.exact import distance
from osnnd.core.search.kernel.sketch import Bounds
from osnnd.core.search.kernel.tiles import MANHATTAN

STATE = np.dtype(
    [
        # `tiles` reads the first four.
        ("factor", "f4"),
        ("code", "i4"),
        ("own_gate", "f4"),  # the highest score of any use, for rows of the class `code`
        ("other_gate", "f4"),
        ("own_limit", "f4"),  # the same, for the two neighbours alone
        ("other_limit", "f4"),
        ("near_limit", "f4"),  # and for the nearest rows alone
        ("near_estimate", "f4"),  # what the scores, as against measured rows, make that limit
        ("candidates", "i4"),
        ("score", "f4"),
        ("other_score", "f4"),
        ("row", "i4"),
        ("other_row", "i4"),
        ("distance", "f8"),
        ("other_distance", "f8"),
        ("size", "f8"),
        ("error", "f8"),
        ("waiting", "i4"),
        ("measured", "i4"),
        ("extreme", "?"),  # its numbers need the care that only `search.distance` takes
    ],
    align=True,
)


class Stored(NamedTuple):
    """The gallery. The points are in one of the two types; the other array is empty."""

    singles: Any
    doubles: Any
    parts: Any
    centre: Any
    cells: Any
    norms: Any
    rows: Any
    codes: Any
    tile_codes: Any


class Queries(NamedTuple):
    """The queries of one call, and what each must skip."""

    points: Any
    coordinates: Any
    centred: Any
    excluded: Any  # a row, a class and perhaps a group for each; empty if nothing is excluded
    groups: Any  # of each stored row
    near_rows: Any  # a column for each of the nearest rows that are wanted
    near_distances: Any


class Scratch(NamedTuple):
    """Working arrays, made once and used for each block of queries."""

    words: int
    floats: Any  # the coded queries, in three views
    shorts: Any
    bytes: Any
    scores: Any
    masks: Any
    waiting_cells: Any
    waiting_scores: Any
    stack: Any
    best_scores: Any  # the rest serve the search for the nearest rows
    candidate_cells: Any
    candidate_scores: Any


@inner
def is_excluded(queries: Queries, query: int, row: int, code: int) -> Any:
    excluded, groups = queries.excluded, queries.groups
    if not len(excluded):
        return False
    in_group = len(groups) > 0 and groups[row] == excluded[2, query]
    return row == excluded[0, query] or code == excluded[1, query] or in_group


@inner
def measured(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    row: int,
) -> float:
    how = bounds.mode == MANHATTAN, stored.parts, scratch.stack
    if len(stored.singles):
        length = distance(queries.points, query, stored.singles, row, *how)
    else:
        length = distance(queries.points, query, stored.doubles, row, *how)
    state["measured"] += 1
    if length < SMALLEST_SAFE:
        for j in range(queries.points.shape[1]):
            value = stored.singles[row, j] if len(stored.singles) else stored.doubles[row, j]
            state["extreme"] |= value != queries.points[query, j]
    return length
