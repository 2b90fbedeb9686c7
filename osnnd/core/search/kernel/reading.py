"""Read the gallery's points in compiled code, from the rows as they are stored."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from osnnd.core.jit import compiled_for_threads, inner
from osnnd.core.joined import Rows
from osnnd.core.rows import in_both_types
from osnnd.core.search.points import ScaledRows, UnitRows
from osnnd.core.types import Floats
from osnnd.core.vector_code import I32, Writer, data_of

AHEAD = 3  # rows that are on their way from memory while one is read
_LINE_BYTES = 64


class Points(NamedTuple):
    """The rows are in one of the two types. An array that does not apply is empty."""

    singles: Any
    doubles: Any
    scaling: Any  # the offsets and the divisors
    lengths: Any  # to divide each row by


def as_stored(points: Rows) -> Points:
    """Raises `OverflowError` if the points cannot be read by plain arithmetic."""
    scaling, lengths = np.empty((2, 0)), np.empty(0)
    if isinstance(points, UnitRows):
        if points.has_extremes:
            raise OverflowError("Some rows' lengths are beyond what the compiled search takes.")
        lengths, points = points.lengths, points.rows
    if isinstance(points, ScaledRows):
        scaling, points = np.array([points.offset, points.divisor]), points.rows
    return Points(*in_both_types(points[:]), scaling, lengths)


@compiled_for_threads
def read_centred(arrays: Any, rows: Any, centre: Any) -> Floats:
    """These points less the centre. `arrays` is a `Points` as a plain tuple."""
    points, centred = Points(*arrays), np.empty((len(rows), len(centre)))
    for i in range(len(rows)):
        prefetch_row(points, rows[min(i + AHEAD, len(rows) - 1)])
        read_point(points, rows[i], centred[i])
        for j in range(len(centre)):
            centred[i, j] -= centre[j]
    return centred


@inner
def prefetch_row(points: Points, row: int) -> None:
    width = points.singles.shape[1]
    if len(points.singles):
        for j in range(0, width, _LINE_BYTES // 4):
            _prefetch(points.singles, row * width + j)
    else:
        for j in range(0, width, _LINE_BYTES // 8):
            _prefetch(points.doubles, row * width + j)


@inner
def read_point(points: Points, row: int, point: Any) -> None:
    """Fill `point` with the row in float64, after the operations of `search.points`."""
    if len(points.singles):
        for j in range(len(point)):
            point[j] = points.singles[np.uint64(row), j]
    else:
        for j in range(len(point)):
            point[j] = points.doubles[np.uint64(row), j]
    for j in range(points.scaling.shape[1]):
        point[j] = (point[j] - points.scaling[0, j]) / points.scaling[1, j]
    if len(points.lengths):
        length = points.lengths[row]
        for j in range(len(point)):
            point[j] /= length


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        w = Writer(builder)
        address = w.at(data_of(context, builder, array, arguments[0]), arguments[1])
        line = builder.bitcast(address, ir.IntType(8).as_pointer())
        w.call("llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))

    return types.void(array, place), write
