"""A coarse copy of the gallery, from which a lower bound on every distance is cheap to get.

Points are centred, perhaps projected on orthonormal axes, divided by a step, and rounded. Let q'
and g' be the results for a query and a row, and e(q) and e(g) how far rounding moved them.
Projection makes no distance longer, so by the triangle inequality

    |q' - g'| <= d(q, g) / step + e(q) + e(g).

The scan computes |g'|^2 - 2 q'.g' in float32, which errs by at most `noise` (|q'|^2 + |g'|^2).
The row's part of that is taken off its stored norm, and the query's is added to its limit. So a
row whose score is over `limit(d)` is strictly farther than d. For Manhattan the same holds with
sums of differences in place of squares.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from osnnd.core.jit import compiled_for_threads, inner
from osnnd.core.rows import chunks
from osnnd.core.search.kernel.tiles import BYTES, MANHATTAN, SEGMENT, TILE
from osnnd.core.types import NONE, Floats, Ints

MIXED = -2
"""The class of a tile that has rows of several."""

_ROW_PEAK, _QUERY_PEAK = 127, 64  # so a pair of byte products, 2 x 255 x 64, fits 16 bits
_ROW_SEGMENT_NORM = 250
_SEGMENT_ROUNDING = 0.5 * math.sqrt(2 * SEGMENT)  # the most that rounding adds to such a norm
_FLOAT64_ERROR = 2.0**-30  # covers centring, projecting and the definition's own rounding
_FARTHEST = 2.0**40  # in steps; past this, float32 squares could overflow
_CHUNK_CELLS = 1 << 16


class Plan(NamedTuple):
    """A kind of sketch: its number type, and any axes that it is projected on."""

    mode: int
    axes: Floats | None = None  # features x components, orthonormal


class Bounds(NamedTuple):
    """What the compiled code needs to know of a sketch's arithmetic."""

    mode: int
    step: float
    row_error: float  # the largest e(g)
    noise: float
    segment_room: float  # the largest norm that a segment of a query may have
    largest_size: float  # |g'|^2; infinite if a score gives no upper bound, as under a projection


class Sketch:
    """The rounded points, laid out in tiles, with the bounds on their error."""

    def __init__(self, points: Floats, codes: Ints, centre: Floats, plan: Plan) -> None:
        self._centre, self._axes = centre, plan.axes
        width = points.shape[1] if plan.axes is None else plan.axes.shape[1]
        per_word = 4 if plan.mode == BYTES else 1
        self.words = 4 * math.ceil(width / per_word / 4)
        self.rows = _lay_out(codes)
        self.cells = _aligned((len(self.rows), self.words, TILE))
        self.norms = np.empty((len(self.rows), TILE), np.float32)

        peak, segment_norm, radius = np.max(
            [_extents(*self.coordinates(points[part])) for part in chunks(points)], axis=0
        )
        step = (
            max(peak / _ROW_PEAK, segment_norm / _ROW_SEGMENT_NORM) if plan.mode == BYTES else peak
        )
        step = float(max(step, radius * 2.0**-20)) or 1.0
        noise = 2 * math.expm1((0 if plan.mode == BYTES else width) * 2.0**-24) + 2.0**-19
        error = max(
            _write_rows(coordinates, plan.mode, step, noise, self.cells[tiles], self.norms[tiles])
            for tiles, coordinates in self._by_tiles(points)
        )
        sizes = np.abs(self.norms).max() / (noise if plan.mode == MANHATTAN else 1 - noise)
        largest = float(sizes) if plan.axes is None else math.inf
        self.norms[self.rows == NONE] = np.inf
        # By Cauchy-Schwarz, a segment's sum is at most the product of its two norms.
        room = 32_767 / (segment_norm / step + _SEGMENT_ROUNDING) - _SEGMENT_ROUNDING
        self.bounds = Bounds(
            plan.mode,
            step,
            float(error + _FLOAT64_ERROR * radius / step),
            noise,
            float(room),
            largest,
        )

    def labelled(self, codes: Ints) -> tuple[Floats, Ints, Ints]:
        """The norms and classes by tile, and each tile's class. No scan passes a row of `NONE`."""
        classes = codes.astype(np.int32, copy=False).take(self.rows)
        norms = self.norms
        if codes.min() == NONE:
            norms = np.where(classes == NONE, np.float32(np.inf), norms)
        return norms, classes, _tile_classes(classes)

    def coordinates(self, points: Floats) -> tuple[Floats, Floats]:
        """The points as the sketch sees them before the step, and as they are when only centred."""
        centred = np.subtract(points, self._centre, order="C")
        if self._axes is None:
            return centred, centred
        with np.errstate(over="ignore", invalid="ignore"):
            return centred @ self._axes, centred

    def _by_tiles(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        step = max(1, _CHUNK_CELLS // (TILE * points.shape[1]))
        for start in range(0, len(self.rows), step):
            tiles = slice(start, start + step)
            yield tiles, self.coordinates(points.take(self.rows[tiles].ravel(), axis=0))[0]


def _lay_out(codes: Ints) -> Ints:
    """Each tile's rows.

    Most tiles hold one class, so the many rows of a query's own class are passed over whole.
    Their order is random, so that however the rows came, a query meets few new bests.
    """
    random = np.random.default_rng(0)
    shuffled = random.permutation(len(codes)).astype(np.int32)
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    rows = np.pad(by_class, (0, -len(codes) % TILE), constant_values=NONE).reshape(-1, TILE)
    return np.asarray(rows[random.permutation(len(rows))])


@compiled_for_threads
def _tile_classes(classes: Any) -> Ints:
    own: Ints = np.empty(len(classes), np.int32)
    for tile in range(len(classes)):
        first, differences = classes[tile, 0], 0
        for lane in range(TILE):
            differences |= classes[tile, lane] ^ first
        own[tile] = MIXED if differences or first == NONE else first
    return own


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(math.prod(shape) + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + math.prod(shape)].reshape(shape)


@compiled_for_threads
def _extents(coordinates: Any, centred: Any) -> tuple[float, float, float]:
    peak = segment_norm = radius = 0.0
    for i in range(len(coordinates)):
        its_peak, its_norm = _extent(coordinates, i)
        peak, segment_norm = max(peak, its_peak), max(segment_norm, its_norm)
        radius = max(radius, _sum_of_magnitudes(centred, i))
    return peak, segment_norm, radius


@inner
def _extent(coordinates: Any, i: int) -> tuple[float, float]:
    """The largest coordinate, and the largest norm of those that share a 16-bit sum."""
    peak = squares = 0.0
    for start in range(0, coordinates.shape[1], 4 * SEGMENT):
        low = high = 0.0
        for j in range(start, min(start + 4 * SEGMENT, coordinates.shape[1])):
            value = coordinates[i, j]
            peak = max(peak, abs(value))
            low += 0.0 if j & 2 else value * value
            high += value * value if j & 2 else 0.0
        squares = max(squares, low, high)
    return peak, math.sqrt(squares)


@inner
def _sum_of_magnitudes(values: Any, i: int) -> float:
    """At least the norm, in any metric. NaN if any value is."""
    total = 0.0
    for j in range(values.shape[1]):
        total += abs(values[i, j])
    return total


@compiled_for_threads
def _write_rows(
    coordinates: Any, mode: int, step: float, noise: float, cells: Any, norms: Any
) -> float:
    """Returns the largest e(g). Rounding to float32 is left to `noise`."""
    worst, as_bytes = 0.0, cells.view(np.uint8)
    for i in range(len(coordinates)):
        tile, lane = i // TILE, i % TILE
        size = missed = 0.0
        for j in range(coordinates.shape[1]):
            value = coordinates[i, j] / step
            if mode == BYTES:
                missed += (value - np.rint(value)) ** 2
                value = np.rint(value)
                as_bytes[tile, j >> 2, 4 * lane + (j & 3)] = value + 128
            else:
                cells[tile, j, lane] = value
            size += abs(value) if mode == MANHATTAN else value * value
        norms[tile, lane] = -noise * size if mode == MANHATTAN else (1 - noise) * size
        worst = max(worst, missed)
    return math.sqrt(worst)


@inner
def write_query(
    coordinates: Any, centred: Any, i: int, bounds: Bounds, coded: Any, place: int
) -> tuple[float, float, float]:
    """Code a query for the scan. Returns the factor for its sums, |q'|^2, and e(q) + e(g).

    The last is infinite for a query that is too far away for the sketch.
    """
    radius = _sum_of_magnitudes(centred, i) / bounds.step
    if not radius < _FARTHEST:
        return 0.0, 0.0, math.inf
    error, width = bounds.row_error + _FLOAT64_ERROR * radius, coordinates.shape[1]
    size = missed = 0.0
    if bounds.mode != BYTES:
        for j in range(width):
            value = coordinates[i, j] / bounds.step
            coded.floats[place, j] = value
            size += abs(value) if bounds.mode == MANHATTAN else value * value
        return 1.0 if bounds.mode == MANHATTAN else -2.0, size, error

    peak, segment_norm = _extent(coordinates, i)
    own_step = max(peak / _QUERY_PEAK, segment_norm / bounds.segment_room, bounds.step * 2.0**-20)
    scale, inverse = own_step / bounds.step, 1 / own_step
    for segment in range((width - 1) // (4 * SEGMENT) + 1):
        low = high = 0
        for j in range(4 * SEGMENT * segment, min(4 * SEGMENT * (segment + 1), width)):
            value = coordinates[i, j] * inverse
            code = np.rint(value)
            coded.bytes[place, j] = code
            size += code * code
            missed += (value - code) ** 2
            low += 0 if j & 2 else int(code)
            high += int(code) if j & 2 else 0
        seed = 2 * (coded.words + segment)
        coded.shorts[place, seed], coded.shorts[place, seed + 1] = -128 * low, -128 * high
    return -2 * scale, scale * scale * size, error + scale * math.sqrt(missed)


@inner
def limit(distance: float, size: float, error: float, bounds: Bounds) -> Any:
    """The highest score that a row at this distance can have."""
    radius = (distance / bounds.step + error) * (1 + bounds.noise)
    highest = radius + bounds.noise * size
    if bounds.mode != MANHATTAN:
        highest = radius * radius - (1 - bounds.noise) * size
    # The least covers underflow; the greatest keeps out the padding, whose norm is infinite.
    return np.float32(min(highest + 2.0**-100, 2.0**127))


@inner
def farthest(score: float, size: float, error: float, bounds: Bounds) -> float:
    """How far a row with this score can be. The scan checks afterwards that this held."""
    rounded = score + 3 * bounds.noise * (size + bounds.largest_size)
    if bounds.mode != MANHATTAN:
        rounded = math.sqrt(max(rounded + size, 0.0))
    return (rounded + error) * (1 + bounds.noise) * bounds.step
