"""Arrange the rows in tiles, and the tiles in clusters of rows that lie close together.

A query starts with its nearest clusters, which gives it tight limits at once, and it passes over
those that lie beyond them. Any arrangement gives the same answers.
"""

import math
from typing import Any

import numpy as np

from osnnd.core.jit import compiled_for_threads, inner, inner_in_any_order
from osnnd.core.search.kernel.tiles import TILE
from osnnd.core.types import NONE, Floats, Ints

MIXED = -2
"""The class of a cluster that has rows of several."""

_OUTLINE = 16  # coordinates that rows are clustered by
_MOST_PADDING = 1 / 16  # of a class, so that it can fill tiles of its own
_SAMPLE, _ITERATIONS = 64, 3  # for finding the direction in which some rows vary most


def outline_axes(width: int) -> Floats:
    """Random ones, which roughly keep distances."""
    if width <= _OUTLINE:
        return np.eye(width, _OUTLINE)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(width, _OUTLINE)))[0]


def lay_out(outline: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """Each tile's rows, padded with `NONE`; and each cluster's first tile, then the end.

    Most clusters hold one class, so the many rows of a query's own class are passed over whole.
    Their order is random, so that however the rows came, a query meets few new bests.
    """
    order = np.argsort(codes, kind="stable").astype(np.int32)
    firsts = np.flatnonzero(np.diff(codes[order], prepend=MIXED, append=MIXED))
    most = TILE * math.ceil(math.sqrt(len(codes)) / 128)  # so a query meets a few thousand at most
    starts, stops = _cluster(outline, order, firsts[:-1], firsts[1:], most)

    # What does not fill a tile is clustered again with the like of other classes.
    class_sizes = np.diff(firsts)[np.searchsorted(firsts, starts, "right") - 1]
    padding = (starts - stops) % TILE
    kept = np.where(padding > _MOST_PADDING * class_sizes, stops + padding - TILE, stops)
    rest = order[_ranges(kept, stops)]
    more = _cluster(outline, rest, np.array([0]), np.array([len(rest)]), most)
    starts, stops = np.r_[starts, more[0] + len(order)], np.r_[kept, more[1] + len(order)]

    turns = np.random.default_rng(0).permutation(np.flatnonzero(stops > starts))
    starts, stops = starts[turns], stops[turns]
    tiles = np.r_[0, np.cumsum(-((starts - stops) // TILE))]
    rows, cells = np.full((tiles[-1], TILE), NONE, np.int32), TILE * tiles[:-1]
    rows.flat[_ranges(cells, cells + stops - starts)] = np.r_[order, rest][_ranges(starts, stops)]
    return rows, tiles


def _ranges(starts: Ints, stops: Ints) -> Ints:
    sizes = stops - starts
    return np.asarray(np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes))


def _cluster(
    outline: Floats, order: Ints, starts: Ints, stops: Ints, most: int
) -> tuple[Ints, Ints]:
    """Reorder these stretches of `order`, and cut them until none is longer than `most`."""
    keys, work = np.empty(len(order), np.float32), np.empty((3, _OUTLINE), np.float32)
    while (long := stops - starts > most).any():
        cuts = starts[long]
        _split(outline, order, cuts, stops[long], keys, work)
        starts, stops = np.sort(np.r_[starts, cuts]), np.sort(np.r_[stops, cuts])
    return starts, stops


@compiled_for_threads
def _split(outline: Any, order: Any, starts: Any, stops: Any, keys: Any, work: Any) -> None:
    """Part each stretch near its mean, after whole tiles. Its start is replaced by that place."""
    mean, direction = work[0], work[1]
    for stretch in range(len(starts)):
        rows, its_keys = (
            order[starts[stretch] : stops[stretch]],
            keys[: stops[stretch] - starts[stretch]],
        )
        _find_direction(outline, rows[:: len(rows) // _SAMPLE + 1], mean, direction, work[2])
        below = 0
        for i in range(len(rows)):
            its_keys[i] = _along(outline, rows[i], mean, direction)
            below += its_keys[i] < 0
        tiles = (len(rows) - 1) // TILE + 1
        least = max(1, tiles // 8)  # which bounds the depth
        cut = TILE * min(max((below + TILE // 2) // TILE, least), tiles - least)
        _partition(its_keys, rows, cut)
        starts[stretch] += cut


@inner_in_any_order
def _find_direction(outline: Any, rows: Any, mean: Any, direction: Any, total: Any) -> None:
    """Roughly the leading principal axis, by power iteration."""
    for j in range(_OUTLINE):
        mean[j] = direction[j] = 0
    for row in rows:
        for j in range(_OUTLINE):
            mean[j] += outline[row, j] * np.float32(1 / len(rows))
    for j in range(_OUTLINE):
        total[j] = outline[rows[0], j] - mean[j]
    for iteration in range(_ITERATIONS + 1):
        length = np.float32(1e-30)
        for j in range(_OUTLINE):
            length += abs(total[j])
        for j in range(_OUTLINE):
            direction[j], total[j] = total[j] / length, 0
        for row in rows[: len(rows) * (iteration < _ITERATIONS)]:
            weight = _along(outline, row, mean, direction)
            for j in range(_OUTLINE):
                total[j] += weight * (outline[row, j] - mean[j])


@inner_in_any_order
def _along(outline: Any, row: int, mean: Any, direction: Any) -> Any:
    total = np.float32(0)
    for j in range(_OUTLINE):
        total += (outline[row, j] - mean[j]) * direction[j]
    return total


@inner
def _partition(keys: Any, rows: Any, cut: int) -> None:
    """Hoare's selection: bring the rows with the `cut` lowest keys to the front."""
    low, high = 0, len(keys) - 1
    while low < high:
        pivot, left, right = keys[cut], low, high
        while left <= right:
            while keys[left] < pivot:
                left += 1
            while keys[right] > pivot:
                right -= 1
            if left <= right:
                keys[left], keys[right] = keys[right], keys[left]
                rows[left], rows[right] = rows[right], rows[left]
                left, right = left + 1, right - 1
        low, high = left if right < cut else low, right if cut < left else high


@compiled_for_threads
def enclose(coordinates: Any, starts: Any, manhattan: bool, centres: Any, radii: Any) -> None:
    """Fill in the mean of each of these consecutive clusters, and how far its rows lie from it."""
    for cluster in range(len(radii)):
        own = coordinates[
            TILE * (starts[cluster] - starts[0]) : TILE * (starts[cluster + 1] - starts[0])
        ]
        radii[cluster] = _radius(own, centres[cluster], manhattan)


@inner_in_any_order
def _radius(rows: Any, centre: Any, manhattan: bool) -> float:
    share, farthest = 1 / len(rows), 0.0
    for i in range(len(rows)):
        for j in range(len(centre)):
            centre[j] += share * rows[i, j]
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(centre)):
            gap = rows[i, j] - centre[j]
            total += abs(gap) if manhattan else gap * gap
        farthest = max(farthest, total)
    return farthest if manhattan else math.sqrt(farthest)


def cluster_classes(classes: Ints, starts: Ints) -> Ints:
    """From the classes of the rows, by tile. A cluster that has no row left is `NONE`."""
    highest = np.maximum.reduceat(classes.ravel(), TILE * starts[:-1])
    # Read as unsigned, `NONE` is above every class.
    lowest = np.minimum.reduceat(classes.ravel().view(np.uint32), TILE * starts[:-1])
    return np.where(lowest.view(np.int32) == highest, highest, np.int32(MIXED))
