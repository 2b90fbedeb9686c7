"""Search a sketch for a block of queries.

Each query first visits its nearest clusters alone. Then each other cluster is scored, while it is
in the first-level cache, against all the queries whose limits reach it.

A row passes if it could still be a query's nearest row, or its nearest of another class. One that
looks better than those is measured at once, which tightens the limits. The others wait until the
end, when most of them no longer pass. `nearest` gathers the k nearest rows in the same pass.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from osnnd.core.jit import compiled_for_threads, inner
from osnnd.core.search.kernel import nearest, visits
from osnnd.core.search.kernel.reading import AHEAD, Points, prefetch_row
from osnnd.core.search.kernel.sketch import Bounds, limit, radius_at, write_query
from osnnd.core.search.kernel.state import (
    STATE,
    Queries,
    Scratch,
    Stored,
    in_order,
    is_excluded,
    measured,
)
from osnnd.core.search.kernel.tiles import SEGMENT, TILE, score_tile
from osnnd.core.types import NONE

_QUERIES = 256  # scanned together; coded, they stay in the second-level cache
_STAGGER = 16  # keeps a length off a power of two, at which an array's rows share cache sets
_MOST_WAITING = 512 - _STAGGER


@compiled_for_threads
def scan(
    arrays: Any,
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
) -> tuple[int, int, int]:
    """Fill `rows` with each query's class, row and other row, and `lengths` with its two distances
    and their ratio. Returns how many queries were extreme, whose class is left `NONE`; how
    many rows were measured; and how many were scored.

    The first three are a `Points`, the rest of a `Stored`, and a `Bounds`, as tuples pass faster.
    `projected` is empty if the sketch has no axes. The last two get the nearest rows.
    """
    stored, bounds = Stored(Points(*arrays), *gallery), Bounds(*arithmetic)
    count, words = min(len(points), _QUERIES), stored.cells.shape[1]
    coded = np.zeros((count, words + (words - 1) // SEGMENT + 1), np.float32)
    candidates = nearest.CANDIDATES_A_ROW * near_rows.shape[1]
    scratch = Scratch(
        words,
        coded,
        coded.view(np.int32),
        coded.view(np.int8),
        np.empty((count, len(stored.radii) + _STAGGER), np.float32),
        np.empty((TILE, count + _STAGGER), np.int64),
        np.empty(TILE, np.int64),
        np.empty((count, TILE), np.float32),
        np.empty(count, np.int64),
        np.empty((count, _MOST_WAITING), np.int32),
        np.empty((count, _MOST_WAITING), np.float32),
        np.empty(points.shape[1]),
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
    states, extreme, work, scored = np.empty(count, STATE), 0, 0, 0
    for start in range(0, len(points), _QUERIES):
        block = states[: min(count, len(points) - start)]
        scored += _scan_block(stored, bounds, queries, start, scratch, block)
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
    return extreme, work, scored


@inner
def _scan_block(
    stored: Stored, bounds: Bounds, queries: Queries, start: int, scratch: Scratch, states: Any
) -> int:
    for place in range(len(states)):
        coding = write_query(
            queries.coordinates, queries.centred, start + place, bounds, scratch, place
        )
        _begin(states[place], *coding)
        nearest.begin(queries, scratch, states[place], start + place, place)
        _set_gates(states[place], bounds)
    visits.score_centres(stored, bounds, queries, start, scratch, states)
    tiles = len(states) * (len(stored.cells) - len(stored.rows))
    for turn in range(-visits.FIRST_VISITS * len(states), len(stored.starts) - 1):
        cluster, places, count = visits.choose(stored, bounds, scratch, states, turn)
        for tile in range(stored.starts[cluster], stored.starts[cluster + 1] if count else 0):
            tiles += count
            rows = stored.cells[tile], stored.norms[tile], stored.cluster_codes[cluster]
            visitors = scratch.floats, states, places, count
            for hit in range(
                score_tile(bounds.mode, *rows, *visitors, scratch.scores, scratch.masks)
            ):
                place, passed = scratch.masks[hit] >> TILE, scratch.masks[hit] & (2**TILE - 1)
                _take_passed(
                    stored,
                    bounds,
                    queries,
                    scratch,
                    states[place],
                    start + place,
                    place,
                    tile,
                    passed,
                )
    for place in range(len(states)):
        state = states[place]
        nearest.finish(stored, bounds, queries, scratch, state, start + place, place)
        _measure_waiting(stored, bounds, queries, scratch, state, start + place, place)
    return TILE * tiles


@inner
def _measure_waiting(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    place: int,
) -> None:
    cells, scores, kept = scratch.waiting_cells[place], scratch.waiting_scores[place], 0
    for turn in range(state["waiting"]):
        cells[kept], scores[kept] = cells[turn], scores[turn]
        kept += scores[turn] <= _limit_for(state, stored.codes.flat[cells[turn]])
    for turn in range(-AHEAD, kept):
        if turn + AHEAD < kept:
            prefetch_row(stored.points, stored.rows.flat[cells[turn + AHEAD]])
        if turn >= 0 and scores[turn] <= _limit_for(state, stored.codes.flat[cells[turn]]):
            _measure(stored, bounds, queries, scratch, state, query, cells[turn], scores[turn])


@inner
def _take_passed(
    stored: Stored,
    bounds: Bounds,
    queries: Queries,
    scratch: Scratch,
    state: Any,
    query: int,
    place: int,
    tile: int,
    passed: int,
) -> None:
    """`passed` has a bit for each row of the tile that is within the query's gate."""
    lane = _best_lane(scratch.scores[place])
    while passed:
        cell, score = tile * TILE + lane, scratch.scores[place, lane]
        passed ^= 1 << lane
        if _is_urgent(stored, queries, scratch, state, query, place, cell, score):
            _measure(stored, bounds, queries, scratch, state, query, cell, score)
            passed &= _lanes_of_use(scratch.scores[place], stored.codes[tile], state)
        lane = trailing_zeros(passed)
        if score <= state["near_limit"]:
            nearest.consider(stored, bounds, queries, scratch, state, query, place, cell, score)
    _set_gates(state, bounds)


@inner
def _best_lane(scores: Any) -> int:
    """Taking the best first spares measuring rows that it would beat at once."""
    least: Any = 2**63 - 1
    for lane in range(TILE):
        least = min(least, np.int64(in_order(scores[lane])) << 32 | lane)
    return int(least % TILE)


@inner
def _lanes_of_use(scores: Any, codes: Any, state: Any) -> int:
    lanes, own, other = 0, state["own_limit"], state["other_limit"]
    for lane in range(TILE):
        limit = max(own if codes[lane] == state["code"] else other, state["near_limit"])
        lanes |= (scores[lane] <= limit) << lane
    return lanes


@inner
def _begin(state: Any, factor: float, size: float, error: float) -> None:
    state["factor"], state["size"], state["error"] = factor, size, error
    state["code"] = state["row"] = state["other_row"] = NONE
    state["score"] = state["other_score"] = state["distance"] = state["other_distance"] = math.inf
    state["waiting"] = state["measured"] = 0
    state["extreme"] = error == math.inf
    state["own_limit"] = state["other_limit"] = -math.inf if state["extreme"] else 2.0**127


@inner
def _set_gates(state: Any, bounds: Bounds) -> None:
    state["own_gate"] = max(state["own_limit"], state["near_limit"])
    state["other_gate"] = max(state["other_limit"], state["near_limit"])
    state["own_radius"] = radius_at(state["own_gate"], state["size"], bounds)
    state["other_radius"] = radius_at(state["other_gate"], state["size"], bounds)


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
