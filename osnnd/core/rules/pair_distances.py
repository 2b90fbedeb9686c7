"""The distances among a few points, summed feature by feature in vector registers."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from osnnd.core.jit import inner
from osnnd.core.vector_code import F64, INDEX, LANES, Writer, data_of, vector

_BLOCK_ROWS = 4


@inner
def add_distances(coordinates: Any, manhattan: bool, table: Any) -> None:
    """Add squared or absolute differences to the lower triangle. Each point is a column."""
    for row in range(0, len(table), _BLOCK_ROWS):
        for column in range(0, row + _BLOCK_ROWS, LANES):
            _add_block(coordinates, row, column, manhattan, table)


def _add_block(coordinates: Any, row: int, column: int, manhattan: bool, table: Any) -> None:
    """This runs only with NUMBA_DISABLE_JIT. Compiled code has the same steps, from below."""
    for feature in coordinates:
        gaps = feature[column : column + LANES] - feature[row : row + _BLOCK_ROWS, None]
        table[row : row + _BLOCK_ROWS, column : column + LANES] += (
            np.abs(gaps) if manhattan else gaps * gaps
        )


@overload(_add_block, jit_options={"_nrt": False})  # type: ignore[untyped-decorator]
def _compiled(coordinates: Any, row: Any, column: Any, manhattan: Any, table: Any) -> Any:
    def add_block(coordinates: Any, row: Any, column: Any, manhattan: Any, table: Any) -> None:
        _in_registers(coordinates, len(coordinates), len(table), row, column, manhattan, table)

    return add_block


@intrinsic  # type: ignore[untyped-decorator]
def _in_registers(
    _: Any,
    coordinates: Any,
    count: Any,
    width: Any,
    row: Any,
    column: Any,
    manhattan: Any,
    table: Any,
) -> Any:
    def write(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        w, doubles = Writer(b), vector(F64)
        points, cells = (data_of(context, b, signature.args[i], arguments[i]) for i in (0, 6))
        count, width, row, column, manhattan = arguments[1:6]
        starts = [b.mul(b.add(row, INDEX(i)), width) for i in range(_BLOCK_ROWS)]

        def add_all(term: Any) -> None:
            sums = [w.variable(w.load(doubles, cells, start, column)) for start in starts]
            with w.loop(INDEX(0), count) as feature:
                values = w.at(points, b.mul(feature.index, width))
                across = w.load(doubles, values, column)
                for i, total in enumerate(sums):
                    gaps = b.fsub(across, w.splat(w.load(F64, values, row, i)))
                    b.store(b.fadd(b.load(total), term(gaps)), total)
            for start, total in zip(starts, sums, strict=True):
                w.store(b.load(total), cells, start, column)

        with b.if_else(manhattan) as (absolute, squared):
            with absolute:
                add_all(lambda gaps: w.call("llvm.fabs.v8f64", doubles, gaps))
            with squared:
                add_all(lambda gaps: b.fmul(gaps, gaps))

    return types.void(
        coordinates, types.intp, types.intp, types.intp, types.intp, manhattan, table
    ), write
