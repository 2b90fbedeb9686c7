"""A coarse copy of the gallery, from which a lower bound on every distance is cheap to get.

Points are centred, perhaps projected on orthonormal axes, divided by a step, and rounded. Let q'
and g' be the results for a query and a row, and e(q) and e(g) how far rounding moved them.
Projection makes no distance longer, so by the triangle inequality

    |q' - g'| <= d(q, g) / step + e(q) + e(g).

The scan computes |g'|^2 - 2 q'.g' in float32, which errs by at most `noise` (|q'|^2 + |g'|^2).
The row's part of that is taken off its stored norm, and the query's is added to its limit. So a
row whose score is over `limit(d)` is strictly farther than d. For Manhattan the same holds with
sums of differences in place of squares.

A cluster's centre is sketched as a row is. If it is farther than d plus the cluster's radius, then
all its rows are farther than d.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from osnnd.core.jit import compiled_for_threads, inner, inner_in_any_order
from osnnd.core.search.kernel.clusters import cluster_classes, enclose, lay_out, outline_axes
from osnnd.core.search.kernel.reading import read_centred
from osnnd.core.search.kernel.tiles import BYTES, HAS_VNNI, MANHATTAN, SEGMENT, TILE
from osnnd.core.types import NONE, Floats, Ints

# Without VNNI, a pair of byte products, 2 x 255 x 64, must fit 16 bits, as must a segment's sum.
_ROW_PEAK, _QUERY_PEAK = 127, 127 if HAS_VNNI else 64
_ROW_SEGMENT_NORM, _SEGMENT_SUM = 250, 32_767
_SEGMENT_ROUNDING = 0.5 * math.sqrt(2 * SEGMENT)  # the most that rounding adds to such a norm
_FLOAT64_ERROR = 2.0**-30  # covers centring, projecting and the definition's own rounding
_FARTHEST = 2.0**40  # in steps; past this, float32 squares could overflow
_CHUNK_CELLS = 1 << 16
_NOT_PROJECTED = np.empty((0, 0))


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
    """The rounded points and their clusters' centres, in tiles, with the bounds on their error."""

    def __init__(
        self, arrays: tuple[Any, ...], codes: Ints, centre: Floats, spread: float, plan: Plan
    ) -> None:
        """`arrays` is a `Points` as a plain tuple."""
        self._arrays, self._centre, self._axes = arrays, centre, plan.axes
        width = len(centre) if plan.axes is None else plan.axes.shape[1]
        (peak, segment_norm, radius), outline = self._survey(len(codes), width, spread)
        self.rows, self.starts = lay_out(outline, codes)
        del outline  # before the sketch takes its room

        step = (
            max(peak / _ROW_PEAK, segment_norm / _ROW_SEGMENT_NORM) if plan.mode == BYTES else peak
        )
        step = float(max(step, radius * 2.0**-20)) or 1.0
        noise = 2 * math.expm1((0 if plan.mode == BYTES else width) * 2.0**-24) + 2.0**-19
        error = self._write(width, plan.mode, step, noise)
        sizes = np.abs(self.norms).max() / (noise if plan.mode == MANHATTAN else 1 - noise)
        largest = float(sizes) if plan.axes is None else math.inf
        self._padding = np.flatnonzero(self.rows == NONE)
        self.norms.flat[self._padding] = np.inf
        self.norms.flat[self.rows.size + len(self.starts) - 1 :] = np.inf
        # By Cauchy-Schwarz, a segment's sum is at most the product of its two norms.
        room = _SEGMENT_SUM / (segment_norm / step + _SEGMENT_ROUNDING) - _SEGMENT_ROUNDING
        self.bounds = Bounds(
            plan.mode,
            step,
            float(error + _FLOAT64_ERROR * radius / step),
            noise,
            float(room),
            largest,
        )

    def labelled(self, codes: Ints) -> tuple[Floats, Ints, Ints]:
        """The norms and classes by tile, and each cluster's class. No row of `NONE` passes."""
        classes = codes.astype(np.int32, copy=False).take(self.rows)
        classes.flat[self._padding] = NONE
        of_clusters = np.full(len(self.radii), NONE, np.int32)
        of_clusters[: len(self.starts) - 1] = cluster_classes(classes, self.starts)
        norms = self.norms
        if codes.min() == NONE:
            absent = np.append(classes, of_clusters).reshape(norms.shape) == NONE
            norms = np.where(absent, np.float32(np.inf), norms)
        return norms, classes, of_clusters

    def projected(self, queries: Floats) -> Floats:
        """Empty if the sketch has no axes."""
        if self._axes is None:
            return _NOT_PROJECTED
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray((queries - self._centre) @ self._axes)

    def _coordinates(self, rows: Ints) -> tuple[Floats, Floats]:
        """The points as the sketch sees them before the step, and as they are when only centred."""
        centred = read_centred(self._arrays, rows, self._centre)
        return centred if self._axes is None else centred @ self._axes, centred

    def _survey(self, count: int, width: int, spread: float) -> tuple[Floats, Floats]:
        """The extents of all the points, and a few coordinates of each to cluster them by."""
        axes, extents = outline_axes(width) / (spread or 1), np.zeros(3)
        outline = np.empty((count, axes.shape[1]), np.float32)
        for start in range(0, count, at_once := max(1, _CHUNK_CELLS // len(self._centre))):
            rows = np.arange(start, min(start + at_once, count), dtype=np.int32)
            coordinates, centred = self._coordinates(rows)
            extents = np.maximum(extents, _extents(coordinates, centred))
            outline[start : start + at_once] = coordinates @ axes
        return extents, outline

    def _write(self, width: int, mode: int, step: float, noise: float) -> float:
        """The rows' tiles come first, and then the centres'. Returns the largest e(g)."""
        clusters, words = len(self.starts) - 1, 4 * math.ceil(width / (16 if mode == BYTES else 4))
        centres = np.zeros((clusters + -clusters % TILE, width))
        self.radii = np.zeros(len(centres))
        self.cells = _aligned((len(self.rows) + len(centres) // TILE, words, TILE))
        self.norms = np.empty((len(self.cells), TILE), np.float32)

        def write(coordinates: Floats, tiles: slice) -> float:
            return _write_rows(coordinates, mode, step, noise, self.cells[tiles], self.norms[tiles])

        error, at_once = (
            0.0,
            max(1, _CHUNK_CELLS * clusters // (self.rows.size * len(self._centre))),
        )
        for first in range(0, clusters, at_once):
            starts, some = (
                self.starts[first : first + at_once + 1],
                slice(first, min(first + at_once, clusters)),
            )
            rows = self.rows[starts[0] : starts[-1]]
            filled = np.where(rows == NONE, rows[:, :1], rows)  # so padding widens no cluster
            coordinates = self._coordinates(filled.ravel())[0]
            error = max(error, write(coordinates, slice(starts[0], starts[-1])))
            enclose(coordinates, starts, mode == MANHATTAN, centres[some], self.radii[some])
        self.radii *= (1 + noise) / step
        return max(error, write(centres, slice(len(self.rows), None)))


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


@inner_in_any_order
def _extent(coordinates: Any, i: int) -> tuple[float, float]:
    """The largest coordinate, and the largest norm of those that share a 16-bit sum, if any do."""
    peak = squares = 0.0
    for j in range(coordinates.shape[1]):
        peak = max(peak, abs(coordinates[i, j]))
    for start in range(0, 0 if HAS_VNNI else coordinates.shape[1], 4 * SEGMENT):
        low = high = 0.0
        for j in range(start, min(start + 4 * SEGMENT, coordinates.shape[1])):
            value = coordinates[i, j]
            low += 0.0 if j & 2 else value * value
            high += value * value if j & 2 else 0.0
        squares = max(squares, low, high)
    return peak, math.sqrt(squares)


@inner_in_any_order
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


@inner_in_any_order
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
    for j in range(width):
        value = coordinates[i, j] * inverse
        code = np.rint(value)
        coded.bytes[place, j] = code
        size += code * code
        missed += (value - code) ** 2
    _write_seeds(coded, place, width)
    return -2 * scale, scale * scale * size, error + scale * math.sqrt(missed)


@inner
def _write_seeds(coded: Any, place: int, width: int) -> None:
    """Each sum starts from what cancels the 128 that was added to the rows."""
    if HAS_VNNI:
        total = 0
        for j in range(width):
            total += coded.bytes[place, j]
        coded.ints[place, coded.words] = -128 * total
        return
    for segment in range((width - 1) // (4 * SEGMENT) + 1):
        low = high = 0
        for j in range(4 * SEGMENT * segment, min(4 * SEGMENT * (segment + 1), width)):
            low += 0 if j & 2 else coded.bytes[place, j]
            high += coded.bytes[place, j] if j & 2 else 0
        coded.ints[place, coded.words + segment] = -128 * high << 16 | -128 * low & 0xFFFF


@inner
def limit(distance: float, size: float, error: float, bounds: Bounds) -> Any:
    """The highest score that a row at this distance can have."""
    highest = score_at((distance / bounds.step + error) * (1 + bounds.noise), size, bounds)
    return np.float32(min(highest, 2.0**127))  # which keeps out the padding, whose norm is infinite


@inner
def score_at(radius: float, size: float, bounds: Bounds) -> float:
    """The highest score of a rounded point within so many steps. Its last term covers underflow."""
    if bounds.mode == MANHATTAN:
        return radius + bounds.noise * size + 2.0**-100
    return radius * radius - (1 - bounds.noise) * size + 2.0**-100


@inner
def radius_at(limit: float, size: float, bounds: Bounds) -> float:
    """At least the radius that this limit was made from, however it was rounded."""
    radius = limit if bounds.mode == MANHATTAN else math.sqrt(max(limit + size, 0.0))
    return radius * (1 + bounds.noise)


@inner
def farthest(score: float, size: float, error: float, bounds: Bounds) -> float:
    """How far a row with this score can be. The scan checks afterwards that this held."""
    rounded = score + 3 * bounds.noise * (size + bounds.largest_size)
    if bounds.mode != MANHATTAN:
        rounded = math.sqrt(max(rounded + size, 0.0))
    return (rounded + error) * (1 + bounds.noise) * bounds.step
