"""Search a sketch for a block of queries.

Each tile is scored against all the queries while it is in the first-level cache. A row passes if
it could still be a query's nearest row, or its nearest of another class. One that looks better
than those is measured at once, which tightens the limits. The others wait until the end, when
most of them no longer pass.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from osnnd.core.distance import SMALLEST_SAFE
from osnnd.core.jit import inner, without_allocation
from osnnd.core.kernel.exact import distance
from osnnd.core.kernel.sketch import Bounds, limit, write_query
from osnnd.core.kernel.tiles import MANHATTAN, SEGMENT, TILE, score_one, score_two
from osnnd.core.types import NONE

_QUERIES = 128  # scanned together; coded, they stay in the second-level cache
_MOST_WAITING = 512

STATE = np.dtype(
    [
        ("factor", "f4"),
        ("code", "i4"),
        ("own_limit", "f4"),  # for rows of the class `code`
        ("other_limit", "f4"),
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
        ("extreme", "?"),  # its numbers need the care that only `core.distance` takes
    ],
    align=True,
)


class Stored(NamedTuple):
    """The gallery. The points are in one of the two types; the other array is empty."""

    singles: Any
    doubles: Any
    parts: Any
    cells: Any
    norms: Any
    rows: Any
    codes: Any
    tile_codes: Any


class Queries(NamedTuple):
    points: Any
    coordinates: Any
    centred: Any
    hidden_rows: Any
    hidden_codes: Any


class Scratch(NamedTuple):
    words: int
    floats: Any  # the coded queries, in three views
    shorts: Any
    bytes: Any
    scores: Any
    waiting_cells: Any
    waiting_scores: Any
    stack: Any


def scratch_for(words: int, queries: int) -> Scratch:
    count = min(queries, _QUERIES)
    coded = np.zeros((count, words + math.ceil(words / SEGMENT)), np.float32)
    waiting = (
        np.empty((count, _MOST_WAITING), np.int32),
        np.empty((count, _MOST_WAITING), np.float32),
    )
    views = coded, coded.view(np.int16), coded.view(np.int8)
    return Scratch(words, *views, np.empty(2 * TILE, np.float32), *waiting, np.empty(64))


@without_allocation
def scan(stored: Stored, bounds: Bounds, queries: Queries, scratch: Scratch, states: Any) -> None:
    """Fill in each query's state."""
    for start in range(0, len(states), _QUERIES):
        stop = min(start + _QUERIES, len(states))
        for query in range(start, stop):
            coding = write_query(
                queries.coordinates, queries.centred, query, bounds, scratch, query - start
            )
            _begin(states[query], *coding)
        for tile in range(len(stored.cells)):
            for query in range(start, stop, 2):
                passed = _score(stored, bounds, tile, scratch, states, query, query - start, stop)
                while passed:
                    bit = int(np.int64(trailing_zeros(passed)))
                    passed &= passed - np.uint64(1)
                    which, cell = query + (bit >> 5), tile * TILE + (bit & 31)
                    state, score = states[which], scratch.scores[bit]
                    if _is_urgent(
                        stored, queries, scratch, state, which, which - start, cell, score
                    ):
                        _measure(stored, bounds, queries, scratch, state, which, cell, score)
        for query in range(start, stop):
            state = states[query]
            for turn in range(state["waiting"]):
                cell = scratch.waiting_cells[query - start, turn]
                score = scratch.waiting_scores[query - start, turn]
                if score <= _limit_for(state, stored.codes.flat[cell]):
                    _measure(stored, bounds, queries, scratch, state, query, cell, score)


@inner
def _begin(state: Any, factor: float, size: float, error: float) -> None:
    state["factor"], state["size"], state["error"] = factor, size, error
    state["code"] = state["row"] = state["other_row"] = NONE
    state["score"] = state["other_score"] = state["distance"] = state["other_distance"] = math.inf
    state["waiting"] = state["measured"] = 0
    state["extreme"] = error == math.inf
    state["own_limit"] = state["other_limit"] = -math.inf if state["extreme"] else 2.0**127


@inner
def _limit_for(state: Any, code: int) -> Any:
    return state["own_limit"] if code == state["code"] else state["other_limit"]


@inner
def _score(
    stored: Stored,
    bounds: Bounds,
    tile: int,
    scratch: Scratch,
    states: Any,
    query: int,
    place: int,
    stop: int,
) -> Any:
    """Score this query and, unless it is the last, the next."""
    code, first = stored.tile_codes[tile], states[query]
    sketch = bounds.mode, stored.cells, stored.norms, tile, scratch.floats, place
    if query + 1 == stop:
        return score_one(*sketch, (first["factor"],), (_limit_for(first, code),), scratch.scores)
    second = states[query + 1]
    limits = _limit_for(first, code), _limit_for(second, code)
    return score_two(*sketch, (first["factor"], second["factor"]), limits, scratch.scores)


@inner
def _is_urgent(
    stored: Stored,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    place: int,
    cell: int,
    score: float,
) -> bool:
    """Whether to measure this row now. If it may yet matter, it is set to wait instead."""
    code = stored.codes.flat[cell]
    if score > _limit_for(state, code):
        return False
    if code == queries.hidden_codes[query] or stored.rows.flat[cell] == queries.hidden_rows[query]:
        return False
    rival = state["score"] if code == state["code"] else state["other_score"]
    if score < rival or state["waiting"] == _MOST_WAITING:
        return True
    scratch.waiting_cells[place, state["waiting"]] = cell
    scratch.waiting_scores[place, state["waiting"]] = score
    state["waiting"] += 1
    return False


@inner
def _measure(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    cell: int,
    score: float,
) -> None:
    row, code = stored.rows.flat[cell], stored.codes.flat[cell]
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

    if length < state["distance"] or (length == state["distance"] and row < state["row"]):
        if code != state["code"]:  # the old best was the best of all, so of every other class
            state["other_row"], state["other_distance"] = state["row"], state["distance"]
            state["other_score"], state["other_limit"] = state["score"], state["own_limit"]
        state["code"], state["row"], state["distance"], state["score"] = code, row, length, score
        state["own_limit"] = limit(length, state["size"], state["error"], bounds)
    elif code != state["code"] and (
        length < state["other_distance"]
        or (length == state["other_distance"] and row < state["other_row"])
    ):
        state["other_row"], state["other_distance"], state["other_score"] = row, length, score
        state["other_limit"] = limit(length, state["size"], state["error"], bounds)
