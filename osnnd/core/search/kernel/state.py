"""What a scan works on, and what it knows of each query so far."""

from typing import Any, NamedTuple

import numpy as np

from osnnd.core.jit import inner
from osnnd.core.search.distance import SMALLEST_SAFE
from osnnd.core.search.kernel.exact import distance
from osnnd.core.search.kernel.reading import Points, read_point
from osnnd.core.search.kernel.sketch import Bounds
from osnnd.core.search.kernel.tiles import MANHATTAN

STATE = np.dtype(
    [
        # `tiles` reads the first four.
        ("factor", "f4"),
        ("code", "i4"),
        ("own_gate", "f4"),  # the highest score of any use, for rows of the class `code`
        ("other_gate", "f4"),
        ("own_radius", "f8"),  # the same in steps, to which a cluster's radius can be added
        ("other_radius", "f8"),
        ("own_limit", "f4"),  # as the gates, for the two neighbours alone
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
    """The gallery."""

    points: Points
    parts: Any
    centre: Any
    cells: Any
    rows: Any
    starts: Any  # each cluster's first tile
    radii: Any
    norms: Any
    codes: Any
    cluster_codes: Any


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
    ints: Any
    bytes: Any
    centre_scores: Any
    visitors: Any  # for each of the next clusters, the places of the queries that reach it
    visitor_counts: Any
    scores: Any
    masks: Any
    waiting_cells: Any
    waiting_scores: Any
    point: Any  # the row that is being measured
    stack: Any
    best_scores: Any  # the rest serve the search for the nearest rows
    candidate_cells: Any
    candidate_scores: Any


@inner
def in_order(score: float) -> Any:
    """An integer that sorts as the score does. Finding the least of those runs in vectors."""
    bits = np.float32(score).view(np.int32)
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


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
    read_point(stored.points, row, scratch.point)
    length = distance(
        queries.points, query, scratch.point, bounds.mode == MANHATTAN, stored.parts, scratch.stack
    )
    state["measured"] += 1
    if length < SMALLEST_SAFE:
        for j in range(len(scratch.point)):
            state["extreme"] |= scratch.point[j] != queries.points[query, j]
    return length
