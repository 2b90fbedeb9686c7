"""The definition of distance, compiled: the same float64 operations in the same order.

`numpy.sum` halves a row until the parts have at most 128 numbers, and sums each part in eight
interleaved running totals. Those eight are one vector here, so being exact costs nothing.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from osnnd.core.jit import inner
from osnnd.core.types import Ints
from osnnd.core.vector_code import F64, I32, INDEX, LANES, Writer, data_of, vector

_LARGEST_PART = 128


def summing_order(dim: int, start: int = 0) -> Ints:
    """Each part as its start, its end, and how many pairs of finished sums are added after it."""
    if dim <= _LARGEST_PART:
        return np.array([[start, start + dim, 0]])
    half = dim // 2 - dim // 2 % LANES
    parts = np.concatenate([summing_order(half, start), summing_order(dim - half, start + half)])
    parts[-1, 2] += 1
    return parts


@inner
def distance(
    queries: Any, query: int, point: Any, manhattan: bool, parts: Any, stack: Any
) -> float:
    depth = 0
    for part in range(len(parts)):
        start, stop = parts[part, 0], parts[part, 1]
        whole = (stop - start) // LANES
        total = _sum_in_lanes(queries, query * len(point) + start, point, start, whole, manhattan)
        for j in range(start + whole * LANES, stop):
            gap = queries[query, j] - point[j]
            total += abs(gap) if manhattan else gap * gap
        for _ in range(parts[part, 2]):
            depth -= 1
            total += stack[depth]
        stack[depth] = total
        depth += 1
    return stack[0] if manhattan else math.sqrt(stack[0])


@intrinsic  # type: ignore[untyped-decorator]
def _sum_in_lanes(
    _: Any, a: Any, a_start: Any, b: Any, b_start: Any, count: Any, manhattan: Any
) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        w, doubles = Writer(builder), vector(F64)
        left, right = (
            w.at(data_of(context, builder, signature.args[i], arguments[i]), arguments[i + 1])
            for i in (0, 2)
        )
        sums = w.variable(doubles(None))
        with w.loop(INDEX(0), arguments[4]) as step:
            place = builder.mul(step.index, INDEX(LANES))
            gaps = builder.fsub(w.load(doubles, left, place), w.load(doubles, right, place))
            terms = builder.select(
                arguments[5], w.call("llvm.fabs.v8f64", doubles, gaps), builder.fmul(gaps, gaps)
            )
            builder.store(builder.fadd(builder.load(sums), terms), sums)
        totals = [builder.extract_element(builder.load(sums), I32(lane)) for lane in range(LANES)]
        while len(totals) > 1:
            totals = list(map(builder.fadd, totals[::2], totals[1::2]))
        return totals[0]

    return types.float64(a, a_start, b, b_start, count, manhattan), write
