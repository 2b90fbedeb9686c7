"""Which queries of a block visit which cluster, and in what order."""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from osnnd.core.jit import inner
from osnnd.core.search.kernel.sketch import Bounds, score_at
from osnnd.core.search.kernel.state import Queries, Scratch, Stored, in_order
from osnnd.core.search.kernel.tiles import TILE, score_tile
from osnnd.core.types import NONE

FIRST_VISITS = 2  # for each query: one for its nearest row, and one for another class
_NO_VISIT = np.float32(math.inf)


@inner
def score_centres(
    stored: Stored, bounds: Bounds, queries: Queries, start: int, scratch: Scratch, states: Any
) -> None:
    """A cluster that a query has no need to visit, or has visited, scores `_NO_VISIT`."""
    scores, everyone = scratch.centre_scores, scratch.visitors[0]
    for place in range(len(states)):
        everyone[place] = place
        for cluster in range(scores.shape[1]):
            scores[place, cluster] = _NO_VISIT
    for tile in range(len(stored.rows), len(stored.cells)):
        centres = stored.cells[tile], stored.norms[tile], np.int32(NONE)
        visitors = scratch.floats, states, everyone, len(states)
        columns = scores[:, TILE * (tile - len(stored.rows)) :]
        score_tile(bounds.mode, *centres, *visitors, columns, scratch.masks)
    for place in range(len(states) if len(queries.excluded) else 0):
        for cluster in range(len(stored.cluster_codes)):
            if stored.cluster_codes[cluster] == queries.excluded[1, start + place]:
                scores[place, cluster] = _NO_VISIT


@inner
def choose(
    stored: Stored, bounds: Bounds, scratch: Scratch, states: Any, turn: int
) -> tuple[int, Any, int]:
    """A cluster, an array that begins with the places of its visitors, and how many they are.

    Turns below 0 are the queries' first visits. From then on, the turn is the cluster.
    """
    if turn < 0:
        place = scratch.visitors[0, 0] = turn % len(states)
        cluster = _nearest(
            scratch.centre_scores[place], stored.cluster_codes, states[place]["code"]
        )
        is_due = scratch.centre_scores[place, cluster] < _NO_VISIT
        scratch.centre_scores[place, cluster] = _NO_VISIT
        return cluster, scratch.visitors[0], int(is_due)
    if turn % TILE == 0:
        _list_visitors(stored, bounds, scratch, states, np.uint64(turn))
    return turn, scratch.visitors[turn % TILE], scratch.visitor_counts[turn % TILE]


@inner
def _nearest(scores: Any, codes: Any, own: int) -> int:
    """The nearest cluster that is not of the class `own`, if there is any."""
    least: Any = 2**63 - 1
    for cluster in range(len(codes)):
        score: Any = _NO_VISIT if codes[cluster] == own else scores[cluster]
        least = min(least, np.int64(in_order(score)) << 32 | cluster)
    return int(least & (2**32 - 1))


@inner
def _list_visitors(
    stored: Stored, bounds: Bounds, scratch: Scratch, states: Any, first: Any
) -> None:
    """For a tile's worth of clusters at once, which lets the test run in vectors."""
    for lane in range(TILE):
        scratch.visitor_counts[lane] = 0
    for place in range(len(states)):
        state, reached = states[place], 0
        code, own, other = state["code"], state["own_radius"], state["other_radius"]
        for lane in range(TILE):
            cluster = first + np.uint64(lane)
            reach = stored.radii[cluster] + (
                own if stored.cluster_codes[cluster] == code else other
            )
            is_reached = scratch.centre_scores[place, cluster] < score_at(
                reach, state["size"], bounds
            )
            reached |= is_reached << lane
        while reached:
            at = np.uint64(trailing_zeros(reached))
            reached &= reached - 1
            scratch.visitors[at, np.uint64(scratch.visitor_counts[at])] = place
            scratch.visitor_counts[at] += 1
