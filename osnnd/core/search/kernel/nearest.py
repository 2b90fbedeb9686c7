"""Gather a query's k nearest rows during a scan.

Most rows that are among the best k for a while do not stay there, so they are not measured. The
k-th best score bounds the k-th distance from above, and that sets the limit for candidates. At the
end, those that still pass are measured, the likeliest first.
"""

import math
from typing import Any

from osnnd.core.jit import inner
from osnnd.core.search.kernel.sketch import Bounds, farthest, limit
from osnnd.core.search.kernel.state import Queries, Scratch, Stored, is_excluded, measured
from osnnd.core.types import NONE

CANDIDATES_A_ROW = 15  # for each row that is wanted
_NO_LIMIT = 2.0**127


@inner
def begin(queries: Queries, scratch: Scratch, state: Any, query: int, place: int) -> None:
    count = queries.near_rows.shape[1]
    state["near_limit"] = _NO_LIMIT if count and not state["extreme"] else -math.inf
    state["near_estimate"], state["candidates"] = _NO_LIMIT, 0
    for rank in range(count):
        queries.near_rows[query, rank], queries.near_distances[query, rank] = NONE, math.inf
        scratch.best_scores[place, rank] = math.inf


@inner
def consider(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    place: int,
    cell: int,
    score: float,
) -> None:
    if is_excluded(queries, query, stored.rows.flat[cell], stored.codes.flat[cell]):
        return
    count = state["candidates"]
    scratch.candidate_cells[place, count], scratch.candidate_scores[place, count] = cell, score
    state["candidates"] += 1
    if score < scratch.best_scores[place, 0]:
        _replace_worst(scratch.best_scores, place, score)
        bound = farthest(scratch.best_scores[place, 0], state["size"], state["error"], bounds)
        state["near_estimate"] = limit(bound, state["size"], state["error"], bounds)
        state["near_limit"] = min(state["near_limit"], state["near_estimate"])
    if state["candidates"] == scratch.candidate_cells.shape[1]:
        _drop_outdone(scratch, state, place)
        if 2 * state["candidates"] > scratch.candidate_cells.shape[1]:
            _measure_candidates(stored, bounds, queries, scratch, state, query, place)


@inner
def finish(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    place: int,
) -> None:
    count = queries.near_rows.shape[1]
    if count == 0:
        return
    _drop_outdone(scratch, state, place)
    _measure_candidates(stored, bounds, queries, scratch, state, query, place)
    needed = limit(queries.near_distances[query, count - 1], state["size"], state["error"], bounds)
    state["extreme"] |= needed > state["near_estimate"]  # a row may have been passed over
    for rank in range(count):
        if queries.near_rows[query, rank] == NONE:
            queries.near_distances[query, rank] = math.nan


@inner
def _replace_worst(heaps: Any, place: int, score: float) -> None:
    """Each row of `heaps` is a heap with its highest score first."""
    at, count = 0, heaps.shape[1]
    while 2 * at + 1 < count:
        left = 2 * at + 1
        right = min(left + 1, count - 1)
        child = right if heaps[place, right] > heaps[place, left] else left
        if heaps[place, child] <= score:
            break
        heaps[place, at], at = heaps[place, child], child
    heaps[place, at] = score


@inner
def _drop_outdone(scratch: Scratch, state: Any, place: int) -> None:
    cells, scores, kept = scratch.candidate_cells, scratch.candidate_scores, 0
    for turn in range(state["candidates"]):
        cells[place, kept], scores[place, kept] = cells[place, turn], scores[place, turn]
        kept += scores[place, turn] <= state["near_limit"]
    state["candidates"] = kept


@inner
def _measure_candidates(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    place: int,
) -> None:
    rows, distances = queries.near_rows, queries.near_distances
    last, likely = rows.shape[1] - 1, scratch.best_scores[place, 0]
    for sweep in range(2):
        for turn in range(state["candidates"]):
            score = scratch.candidate_scores[place, turn]
            if (score > likely) != sweep or score > state["near_limit"]:
                continue
            row = stored.rows.flat[scratch.candidate_cells[place, turn]]
            length = measured(stored, bounds, queries, scratch, state, query, row)
            rank = last + 1
            while rank and (
                length < distances[query, rank - 1]
                or (length == distances[query, rank - 1] and row < rows[query, rank - 1])
            ):
                rank -= 1
                if rank < last:
                    rows[query, rank + 1] = rows[query, rank]
                    distances[query, rank + 1] = distances[query, rank]
            if rank <= last:
                rows[query, rank], distances[query, rank] = row, length
                exact = limit(distances[query, last], state["size"], state["error"], bounds)
                state["near_limit"] = min(state["near_limit"], exact)
    state["candidates"] = 0
