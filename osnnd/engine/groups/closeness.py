"""Which kept vectors are close to a newcomer. The model gives the scale, so nothing is tuned.

Two unknown vectors are close if they are clearly nearer to each other than either is to any
training row (`to_model`). Far from all training rows that says little. So they must also lie
about as near as two rows of one class do, or as each does to its own nearest kept vector.

Steps from one close vector to the next can lead from one thing to another. So a group has a width
as well: a newcomer must be near to its members on average.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from osnnd.core.jit import compiled, inner
from osnnd.core.types import Floats, Ints, Mask
from osnnd.model import Model
from osnnd.model.space import class_spread, points_of

_OF_TO_MODEL = 0.9
_OF_SPREAD = 1.5
_OF_GAP = 2.0
_WIDTH_OF_TO_MODEL = 0.72
_WIDTH_OF_LONE_TO_MODEL = 0.65  # a lone class lies farther off than the nearest of several
_WIDTH_OF_SPREAD = 0.2  # times the logarithm of the number of training rows
_EVEN = 1.15  # times the founders' mean distance; else it may be one thing's frames and a stray
_TILE = 64  # slots whose points lie side by side, feature by feature


class Width(NamedTuple):
    """The most that a vector's mean distance to the members of its group may be."""

    of_to_model: float
    least: float  # however near the training rows are


class Close(NamedTuple):
    """The vectors that are close to one newcomer."""

    slots: list[int]  # nearest first
    of_to_model: list[float]  # each one's distance, over the lesser `to_model` of the two
    distances: Floats  # by slot, to every kept vector
    width: Width

    def within(self, share: float) -> list[int]:
        """Those within this share of `to_model`, that would not make a group too wide."""
        of_to_model, least = self.width
        return [
            slot
            for slot, its in zip(self.slots, self.of_to_model, strict=True)
            if its <= share and (its <= of_to_model or self.distances[slot] <= least)
        ]

    def founders(self, among: list[int], share: float, count: int) -> list[int]:
        """So many to found a group with, or none. The width may be met on average, if evenly."""
        if len(narrow := [slot for slot in self.within(share) if slot in among]) >= count:
            return narrow[:count]
        pairs = zip(self.slots, self.of_to_model, strict=True)
        near = [(slot, its) for slot, its in pairs if slot in among and its <= share][:count]
        if len(near) < count:
            return []
        slots, shares = zip(*near, strict=True)
        mean = sum(shares) / count
        return list(slots) if mean <= self.width.of_to_model and max(shares) <= _EVEN * mean else []

    def fits(self, slot: int, number: int, numbers: Ints, to_model: Floats) -> bool:
        """Whether the newcomer in `slot` lies within the width of the group with this number."""
        distance, their_to_model = _group_means(self.distances, numbers, to_model, number)
        width = max(self.width.of_to_model * min(to_model[slot], their_to_model), self.width.least)
        return bool(distance <= width)


class Closeness:
    """Points by slot. They are float32, moved and scaled so that this loses nothing of note."""

    def __init__(self, model: Model, slots: int) -> None:
        sample = points_of(model, model.rows[:: len(model.rows) // 64 + 1]).astype(np.float64)
        self._origin = (sample / len(sample)).sum(axis=0)
        self._unit = float(np.abs(sample / 2 - self._origin / 2).max()) or 1.0
        self._points = np.zeros((math.ceil(slots / _TILE), len(self._origin), _TILE), np.float32)
        self._gaps = np.zeros(slots)  # to each one's nearest kept vector
        self.follow(model)

    def suits(self, model: Model) -> bool:
        """Whether the model measures distances as the points here are measured."""
        probe = np.random.default_rng(0).normal(size=(2, model.header.dim))
        ours, theirs = (points_of(m, probe) for m in (self._model, model))
        return model.header.metric == self._model.header.metric and np.array_equal(ours, theirs)

    def follow(self, model: Model) -> None:
        self._model = model
        spread = class_spread(model)
        self._spread = spread or math.inf
        # More rows bring the nearest one nearer, until it is nearer than a class is wide.
        least = _WIDTH_OF_SPREAD * math.log(len(model.rows)) * spread
        self._width = Width(
            _WIDTH_OF_LONE_TO_MODEL if model.rule.single_class else _WIDTH_OF_TO_MODEL, least
        )

    @np.errstate(over="ignore", invalid="ignore")  # such a point is close to nothing
    def put(self, slots: Ints, vectors: Floats) -> None:
        points = (points_of(self._model, vectors) - self._origin) / self._unit
        self._points[slots // _TILE, :, slots % _TILE] = points
        self._gaps[slots] = math.inf

    def wipe(self, slots: Ints) -> None:
        self._points[slots // _TILE, :, slots % _TILE] = 0

    def close_to(self, slots: Ints, present: Mask, to_model: Floats, most: int) -> list[Close]:
        """For each newcomer in turn, the nearest close slots among those that were there before.

        `present` and `to_model` are by slot. The latter is the distance to the nearest row.
        """
        manhattan = self._model.header.metric == "manhattan"
        distances = _distances(self._points, slots, len(present), manhattan, self._unit)
        columns = _close(distances, slots, present, to_model, self._gaps, self._spread, most)
        rows = zip(*(column.tolist() for column in columns), distances, strict=True)
        return [
            Close(found[:count], shares[:count], row[: len(present)], self._width)
            for found, shares, count, row in rows
        ]


@compiled
def _group_means(distances: Any, numbers: Any, to_model: Any, number: int) -> tuple[float, float]:
    """The mean distance to a group's members, and their mean distance to the model."""
    count, distance, their_to_model = 0, 0.0, 0.0
    for slot in range(len(distances)):
        if numbers[slot] == number:
            count += 1
            distance += distances[slot]
            their_to_model += to_model[slot]
    return distance / count, their_to_model / count


@compiled
def _distances(points: Any, slots: Any, end: int, manhattan: bool, unit: float) -> Floats:
    queries = np.empty((len(slots), points.shape[1]), np.float32)
    for i, slot in enumerate(slots):
        for j in range(points.shape[1]):
            queries[i, j] = points[slot // _TILE, j, slot % _TILE]
    tiles = (end + _TILE - 1) // _TILE
    distances, sums = np.empty((len(slots), tiles * _TILE)), np.empty(_TILE, np.float32)
    for tile in range(tiles):
        for i in range(len(slots)):
            _sum_tile(points[tile], queries[i], manhattan, sums)
            row = distances[i, tile * _TILE :]
            for lane in range(_TILE):
                row[lane] = unit * (sums[lane] if manhattan else np.sqrt(sums[lane]))
    return distances


@inner
def _sum_tile(tile: Any, query: Any, manhattan: bool, sums: Any) -> None:
    for lane in range(_TILE):
        sums[lane] = 0
    fours = 0 if manhattan else len(query) // 4 * 4
    for j in range(0, fours, 4):  # four features for each pass over the sums
        q0, q1, q2, q3 = query[j], query[j + 1], query[j + 2], query[j + 3]
        p0, p1, p2, p3 = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
        for lane in range(_TILE):
            a, b, c, d = p0[lane] - q0, p1[lane] - q1, p2[lane] - q2, p3[lane] - q3
            sums[lane] += (a * a + b * b) + (c * c + d * d)
    for j in range(fours, len(query)):
        q0, p0 = query[j], tile[j]
        for lane in range(_TILE):
            a = p0[lane] - q0
            sums[lane] += abs(a) if manhattan else a * a


@compiled
def _close(
    distances: Any, slots: Any, present: Any, to_model: Any, gaps: Any, spread: float, most: int
) -> tuple[Ints, Floats, Ints]:
    found, counts = np.zeros((len(slots), most + 1), np.int64), np.zeros(len(slots), np.int64)
    shares = np.zeros(found.shape)
    for i, slot in enumerate(slots):
        row, nearest, count = distances[i], found[i], 0
        gap = np.inf
        for other in range(len(present)):
            if row[other] < gap and present[other]:
                gap = row[other]
        gaps[slot] = gap
        limit = min(_OF_TO_MODEL * to_model[slot], max(_OF_SPREAD * spread, _OF_GAP * gap))
        for other in range(len(present)):
            distance = row[other]
            if not (distance <= limit and present[other]):
                continue
            gaps[other] = min(gaps[other], distance)
            theirs = max(_OF_SPREAD * spread, _OF_GAP * gaps[other])
            if distance <= min(_OF_TO_MODEL * to_model[other], theirs):
                place = count
                while place and row[nearest[place - 1]] > distance:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place], count = other, min(count + 1, most)
        for place, other in enumerate(nearest[:count]):
            shares[i, place] = row[other] and row[other] / min(to_model[slot], to_model[other])
        counts[i], present[slot] = count, True
    return found, shares, counts
