"""Search a sketch for a block of queries.

Each tile is scored against all the queries while it is in the first-level cache. A row passes if
it could still be a query's nearest row, or its nearest of another class. One that looks better
than those is measured at once, which tightens the limits. The others wait until the end, when
most of them no longer pass. `nearest` gathers the k nearest rows in the same pass.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from osnnd.core.jit import compiled_for_threads, inner
from osnnd.core.search.kernel import nearest
from osnnd.core.search.kernel.sketch import Bounds, limit, write_query
from osnnd.core.search.kernel.state import STATE, Queries, Scratch, Stored, is_excluded, measured
from osnnd.core.search.kernel.tiles import SEGMENT, TILE, score_tile
from osnnd.core.types import NONE

_QUERIES = 128  # scanned together; coded, they stay in the second-level cache
_MOST_WAITING = 496  # not a power of two, or the queries' lists would share cache sets


@compiled_for_threads
def scan(
    gallery: Any,
    arithmetic: Any,
    points: Any,
    projected: Any,
    excluded: Any,
    groups: Any,
    rows: Any,
    lengths: Any,
    near_rows: Any,
    near_distances: Any,
) -> tuple[int, int]:
    """Fill `rows` with each query's class, row and other row, and `lengths` with its two distances
    and their ratio. Returns how many queries were extreme, whose class is left `NONE`, and how
    many rows were measured.

    The first two arguments are a `Stored` and a `Bounds` as plain tuples, which pass faster.
    `projected` is empty if the sketch has no axes. The last two get the nearest rows.
    """
    stored, bounds = Stored(*gallery), Bounds(*arithmetic)
    count, words = min(len(points), _QUERIES), stored.cells.shape[1]
    coded = np.zeros((count, words + (words - 1) // SEGMENT + 1), np.float32)
    candidates = nearest.CANDIDATES_A_ROW * near_rows.shape[1]
    scratch = Scratch(
        words,
        coded,
        coded.view(np.int16),
        coded.view(np.int8),
        np.empty((count, TILE), np.float32),
        np.empty(count, np.int64),
        np.empty((count, _MOST_WAITING), np.int32),
        np.empty((count, _MOST_WAITING), np.float32),
        np.empty(64),
        np.empty((count, near_rows.shape[1]), np.float32),
        np.empty((count, candidates), np.int32),
        np.empty((count, candidates), np.float32),
    )
    centred = np.empty(points.shape)
    for query in range(len(points)):
        for j in range(points.shape[1]):
            centred[query, j] = points[query, j] - stored.centre[j]
    coordinates = projected if len(projected) else centred
    queries = Queries(points, coordinates, centred, excluded, groups, near_rows, near_distances)
    states, extreme, work = np.empty(count, STATE), 0, 0
    for start in range(0, len(points), _QUERIES):
        block = states[: min(count, len(points) - start)]
        _scan_block(stored, bounds, queries, start, scratch, block)
        for query in range(start, start + len(block)):
            state = block[query - start]
            near = math.nan if state["row"] == NONE else state["distance"]
            far = math.nan if state["other_row"] == NONE else state["other_distance"]
            rows[0, query] = NONE if state["extreme"] else state["code"]
            rows[1, query], rows[2, query] = state["row"], state["other_row"]
            lengths[0, query], lengths[1, query] = near, far
            lengths[2, query] = near / far if far > 0 else 1.0
            extreme += state["extreme"]
            work += state["measured"]
    return extreme, work


@inner
def _scan_block(
    stored: Stored, bounds: Bounds, queries: Queries, start: int, scratch: Scratch, states: Any
) -> None:
    for place in range(len(states)):
        coding = write_query(
            queries.coordinates, queries.centred, start + place, bounds, scratch, place
        )
        _begin(states[place], *coding)
        nearest.begin(queries, scratch, states[place], start + place, place)
        _set_gates(states[place])
    for tile in range(len(stored.cells)):
        sketch = bounds.mode, stored.cells[tile], stored.norms[tile], stored.tile_codes[tile]
        hits = score_tile(*sketch, scratch.floats, states, scratch.scores, scratch.masks)
        for hit in range(hits):
            place, passed = scratch.masks[hit] >> TILE, scratch.masks[hit] & (2**TILE - 1)
            state = states[place]
            lane = _best_lane(scratch.scores, place, passed)
            while passed:
                cell, score = tile * TILE + lane, scratch.scores[place, lane]
                passed ^= 1 << lane
                lane = trailing_zeros(passed)
                if _is_urgent(stored, queries, scratch, state, start + place, place, cell, score):
                    _measure(stored, bounds, queries, scratch, state, start + place, cell, score)
                if score <= state["near_limit"]:
                    nearest.consider(
                        stored, bounds, queries, scratch, state, start + place, place, cell, score
                    )
            _set_gates(state)
    for place in range(len(states)):
        state = states[place]
        nearest.finish(stored, bounds, queries, scratch, state, start + place, place)
        for turn in range(state["waiting"] - 1, -1, -1):  # the later passed tighter limits
            cell, score = scratch.waiting_cells[place, turn], scratch.waiting_scores[place, turn]
            if score <= _limit_for(state, stored.codes.flat[cell]):
                _measure(stored, bounds, queries, scratch, state, start + place, cell, score)


@inner
def _best_lane(scores: Any, place: int, lanes: int) -> int:
    """Taking the best first spares measuring rows that it would beat at once."""
    best: int = trailing_zeros(lanes)
    least = scores[place, best]
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        score = scores[place, np.uint64(lane)]
        best, least = lane if score < least else best, min(score, least)
    return best


@inner
def _begin(state: Any, factor: float, size: float, error: float) -> None:
    state["factor"], state["size"], state["error"] = factor, size, error
    state["code"] = state["row"] = state["other_row"] = NONE
    state["score"] = state["other_score"] = state["distance"] = state["other_distance"] = math.inf
    state["waiting"] = state["measured"] = 0
    state["extreme"] = error == math.inf
    state["own_limit"] = state["other_limit"] = -math.inf if state["extreme"] else 2.0**127


@inner
def _set_gates(state: Any) -> None:
    state["own_gate"] = max(state["own_limit"], state["near_limit"])
    state["other_gate"] = max(state["other_limit"], state["near_limit"])


@inner
def _limit_for(state: Any, code: int) -> Any:
    return state["own_limit"] if code == state["code"] else state["other_limit"]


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
    if is_excluded(queries, query, stored.rows.flat[cell], code):
        return False
    best = state["score"] if code == state["code"] else state["other_score"]
    if score < best or state["waiting"] == _MOST_WAITING:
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
    length = measured(stored, bounds, queries, scratch, state, query, row)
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
