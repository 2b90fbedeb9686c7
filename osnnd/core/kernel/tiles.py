"""Score 32 rows of the sketch against one or two queries, in vector registers.

Rows lie across the lanes: a tile is `words` x 32 cells of four bytes, each one float32 or four
byte coordinates. A query's word is spread to all lanes. So the one layout serves a lone query as
well as a batch, and no sum ever has to be gathered across lanes.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from osnnd.core.kernel.vectors import F32, I32, INDEX, LANES, Writer, vector

TILE = 32
SEGMENT = 16  # words whose byte products are summed in 16 bits, before they are widened

BYTES, FLOATS, MANHATTAN = range(3)

_STRIPS = range(TILE // LANES)
_BYTES, _SHORTS, _INTS = vector(ir.IntType(8), 32), vector(ir.IntType(16), 16), vector(I32)
_FLOATS = vector(F32)

# Asked of numba, not of the CPU, so that NUMBA_CPU_NAME=generic gives the portable paths.
HAS_BYTES = "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def _byte_products(w: Writer, tile: Any, queries: list[Any], words: Any) -> list[list[Any]]:
    """Dot products at 32 multiplications an instruction. It needs AVX2.

    Rows are stored plus 128, as `vpmaddubsw` wants one side unsigned. A query's words are followed
    by a seed for each segment, which takes that offset out again. The 16-bit sums may wrap on the
    way, but `sketch` ensures that the true sum of each segment fits.
    """
    b = w.ir
    totals = [[w.variable(_INTS(None)) for _ in _STRIPS] for _ in queries]
    segments = b.udiv(b.add(words, INDEX(SEGMENT - 1)), INDEX(SEGMENT))
    with w.loop(INDEX(0), segments) as segment:
        seeds = (w.splat(w.load(I32, query, words, segment.index)) for query in queries)
        sums = [[w.variable(b.bitcast(seed, _SHORTS)) for _ in _STRIPS] for seed in seeds]
        start = b.mul(segment.index, INDEX(SEGMENT))
        full = b.add(start, INDEX(SEGMENT))

        def add(total: Any, rows: Any, query: Any) -> Any:
            operands = b.bitcast(rows, _BYTES), b.bitcast(query, _BYTES)
            return b.add(total, w.call("llvm.x86.avx2.pmadd.ub.sw", _SHORTS, *operands))

        _sweep(
            w,
            tile,
            queries,
            sums,
            start,
            b.select(b.icmp_signed("<", full, words), full, words),
            add,
        )
        for of_query, sums_of_query in zip(totals, sums, strict=True):
            for total, short in zip(of_query, sums_of_query, strict=True):
                wide = w.call("llvm.x86.avx2.pmadd.wd", _INTS, b.load(short), _SHORTS([1] * 16))
                b.store(b.add(b.load(total), wide), total)
    return [[b.sitofp(b.load(total), _FLOATS) for total in of_query] for of_query in totals]


def _float_sums(
    w: Writer, tile: Any, queries: list[Any], words: Any, manhattan: bool
) -> list[list[Any]]:
    """Dot products or sums of differences, in code that LLVM fits to any CPU."""
    b = w.ir

    def add(total: Any, rows: Any, query: Any) -> Any:
        if manhattan:
            return b.fadd(total, w.call("llvm.fabs.v8f32", _FLOATS, b.fsub(rows, query)))
        return w.call("llvm.fmuladd.v8f32", _FLOATS, rows, query, total)

    sums = [[w.variable(_FLOATS(None)) for _ in _STRIPS] for _ in queries]
    _sweep(w, tile, queries, sums, INDEX(0), words, add)
    return [[b.load(total) for total in of_query] for of_query in sums]


def _sweep(
    w: Writer,
    tile: Any,
    queries: list[Any],
    sums: list[list[Any]],
    start: Any,
    stop: Any,
    add: Callable[[Any, Any, Any], Any],
) -> None:
    """The innermost loop. Words come four at a time, and the sketch is padded to suit."""
    b = w.ir
    with w.loop(b.udiv(start, INDEX(4)), b.udiv(stop, INDEX(4))) as step:
        for offset in range(4):
            word = b.add(b.mul(step.index, INDEX(4)), INDEX(offset))
            spread = [w.splat(w.load(F32, query, word)) for query in queries]
            for strip in _STRIPS:
                rows = w.load(_FLOATS, tile, b.mul(word, INDEX(TILE)), strip * LANES)
                for query, of_query in zip(spread, sums, strict=True):
                    b.store(add(b.load(of_query[strip]), rows, query), of_query[strip])


def _report(w: Writer, scores: list[list[Any]], limits: list[Any], out: Any, mask: Any) -> None:
    """Seldom is any score within its limit. Only then, store them all and set a bit for each."""
    b = w.ir

    def within(values: Any, limit: Any) -> Any:
        return b.zext(b.bitcast(b.fcmp_ordered("<=", values, limit), ir.IntType(LANES)), INDEX)

    def least(left: Any, right: Any) -> Any:
        return b.select(b.fcmp_ordered("<", left, right), left, right)

    pairs = list(zip(scores, map(w.splat, limits), strict=True))
    hits = reduce(b.or_, (within(reduce(least, strips), limit) for strips, limit in pairs))
    with b.if_then(b.icmp_unsigned("!=", hits, INDEX(0)), likely=False):
        for query, (strips, limit) in enumerate(pairs):
            for strip, values in enumerate(strips):
                place = query * TILE + strip * LANES
                w.store(values, out, place)
                b.store(b.or_(b.load(mask), b.shl(within(values, limit), INDEX(place))), mask)


def _scorer(count: int) -> Any:
    """A function of (mode, cells, norms, tile, coded, first, factors, limits, out).

    It scores `count` queries from `coded[first]` on as `norm + factor * sum`, and returns a bit,
    32 to a query, for each score that is within that query's limit.
    """

    def declare(
        _: Any,
        mode: Any,
        cells: Any,
        norms: Any,
        tile: Any,
        coded: Any,
        first: Any,
        factors: Any,
        limits: Any,
        out: Any,
    ) -> Any:
        return types.uint64(mode, cells, norms, tile, coded, first, factors, limits, out), write

    def write(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        w = Writer(b)
        mode, _, _, tile, _, first, factors, limits, _ = arguments
        cells, norms, coded, out = (
            context.make_array(signature.args[i])(context, b, arguments[i]) for i in (1, 2, 4, 8)
        )
        words, stride = b.extract_value(cells.shape, 1), b.extract_value(coded.shape, 1)
        rows = w.at(cells.data, b.mul(b.mul(tile, words), INDEX(TILE)))
        queries = [w.at(coded.data, b.mul(b.add(first, INDEX(i)), stride)) for i in range(count)]
        mask = w.variable(INDEX(0))
        for which in (BYTES, FLOATS, MANHATTAN) if HAS_BYTES else (FLOATS, MANHATTAN):
            with b.if_then(b.icmp_signed("==", mode, mode.type(which))):
                if which == BYTES:
                    sums = _byte_products(w, rows, queries, words)
                else:
                    sums = _float_sums(w, rows, queries, words, manhattan=which == MANHATTAN)
                norm = [
                    w.load(_FLOATS, norms.data, b.mul(tile, INDEX(TILE)), s * LANES)
                    for s in _STRIPS
                ]
                scores = [
                    [
                        w.call(
                            "llvm.fmuladd.v8f32",
                            _FLOATS,
                            w.splat(b.extract_value(factors, i)),
                            sums[i][s],
                            norm[s],
                        )
                        for s in _STRIPS
                    ]
                    for i in range(count)
                ]
                _report(
                    w, scores, [b.extract_value(limits, i) for i in range(count)], out.data, mask
                )
        return b.load(mask)

    return intrinsic(declare)


score_one, score_two = _scorer(1), _scorer(2)
