"""Score 32 rows of the sketch against the queries, two at a time, in vector registers.

Rows lie across the lanes: a tile is `words` x 32 cells of four bytes, each one float32 or four
byte coordinates. A query's word is spread to all lanes. So the one layout serves a lone query as
well as a batch, and no sum ever has to be gathered across lanes.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from osnnd.core.vector_code import F32, I32, INDEX, LANES, Writer, vector

TILE = 32
SEGMENT = 16  # words whose byte products are summed in 16 bits, before they are widened

BYTES, FLOATS, MANHATTAN = range(3)
FACTOR, CODE, OWN_GATE, OTHER_GATE = range(4)
"""The four-byte fields with which each query's state must begin."""

# Asked of numba, not of the CPU, so that NUMBA_CPU_NAME=generic gives the portable paths.
HAS_BYTES = "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")

binding.initialize_native_asmparser()  # for the one instruction that is written out below

_STRIPS = range(TILE // LANES)
_BYTES, _SHORTS, _INTS = vector(ir.IntType(8), 32), vector(ir.IntType(16), 16), vector(I32)
_FLOATS = vector(F32)

Sums: TypeAlias = list[list[Any]]
"""A vector for each query and each strip of eight rows."""
Summer: TypeAlias = Callable[[Writer, Any, list[Any], Any], Sums]


def _few_bytes(w: Writer, rows: Any, queries: list[Any], words: Any) -> Sums:
    return _each(
        lambda total: w.ir.sitofp(total, _FLOATS), _segment(w, rows, queries, words, INDEX(0))
    )


def _many_bytes(w: Writer, rows: Any, queries: list[Any], words: Any) -> Sums:
    b = w.ir
    totals = [[w.variable(_INTS(None)) for _ in _STRIPS] for _ in queries]
    with w.loop(INDEX(0), b.udiv(b.add(words, INDEX(SEGMENT - 1)), INDEX(SEGMENT))) as segment:
        for variables, sums in zip(
            totals, _segment(w, rows, queries, words, segment.index), strict=True
        ):
            for total, more in zip(variables, sums, strict=True):
                b.store(b.add(b.load(total), more), total)
    return _each(lambda total: b.sitofp(b.load(total), _FLOATS), totals)


def _segment(w: Writer, rows: Any, queries: list[Any], words: Any, segment: Any) -> Sums:
    """Dot products at 32 multiplications an instruction. It needs AVX2.

    Rows are stored plus 128, as `vpmaddubsw` wants one side unsigned. A query's words are followed
    by a seed for each segment, which takes that offset out again. The 16-bit sums may wrap on the
    way, but `sketch` ensures that the true sum of each segment fits.
    """
    b = w.ir

    def add(total: Any, strip: Any, query: Any) -> Any:
        pairs = w.call(
            "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, b.bitcast(strip, _BYTES), b.bitcast(query, _BYTES)
        )
        # As an instruction, or LLVM would regroup the additions and run out of registers.
        return b.asm(
            ir.FunctionType(_SHORTS, [_SHORTS] * 2),
            "vpaddw $2, $1, $0",
            "=x,x,x",
            [total, pairs],
            False,
        )

    start = b.mul(segment, INDEX(SEGMENT))
    full = b.add(start, INDEX(SEGMENT))
    stop = b.select(b.icmp_signed("<", full, words), full, words)
    seeds = [b.bitcast(w.splat(w.load(I32, query, words, segment)), _SHORTS) for query in queries]
    sums = _sweep(w, rows, queries, seeds, start, stop, add)
    return _each(
        lambda short: w.call("llvm.x86.avx2.pmadd.wd", _INTS, short, _SHORTS([1] * 16)), sums
    )


def _products(w: Writer, rows: Any, queries: list[Any], words: Any) -> Sums:
    """This and the next are in code that LLVM fits to any CPU."""

    def add(total: Any, strip: Any, query: Any) -> Any:
        return w.call("llvm.fmuladd.v8f32", _FLOATS, strip, query, total)

    return _sweep(w, rows, queries, [_FLOATS(None)] * len(queries), INDEX(0), words, add)


def _differences(w: Writer, rows: Any, queries: list[Any], words: Any) -> Sums:
    def add(total: Any, strip: Any, query: Any) -> Any:
        return w.ir.fadd(total, w.call("llvm.fabs.v8f32", _FLOATS, w.ir.fsub(strip, query)))

    return _sweep(w, rows, queries, [_FLOATS(None)] * len(queries), INDEX(0), words, add)


def _sweep(
    w: Writer,
    rows: Any,
    queries: list[Any],
    seeds: list[Any],
    start: Any,
    stop: Any,
    add: Callable[[Any, Any, Any], Any],
) -> Sums:
    """The innermost loop. Words come four at a time, and the sketch is padded to suit."""
    b = w.ir
    sums = [[w.variable(seed) for _ in _STRIPS] for seed in seeds]
    first, last = b.udiv(start, INDEX(4)), b.udiv(stop, INDEX(4))
    b.assume(b.icmp_signed("<", first, last))
    with w.loop(first, last) as step:
        for offset in range(4):
            word = b.add(b.mul(step.index, INDEX(4)), INDEX(offset))
            spread = [w.splat(w.load(F32, query, word)) for query in queries]
            for strip in _STRIPS:
                cells = w.load(_FLOATS, rows, b.mul(word, INDEX(TILE)), strip * LANES)
                for query, of_query in zip(spread, sums, strict=True):
                    b.store(add(b.load(of_query[strip]), cells, query), of_query[strip])
    return _each(b.load, sums)


def _each(change: Callable[[Any], Any], sums: Sums) -> Sums:
    return [[change(value) for value in of_query] for of_query in sums]


class _Job(NamedTuple):
    """The arguments of a scorer."""

    rows: Any
    norms: Any
    words: Any
    code: Any
    coded: Any
    coded_stride: Any
    states: Any
    state_stride: Any
    count: Any
    scores: Any
    masks: Any


def _write_scorer(module: Any, summer: Summer, kinds: list[Any]) -> Any:
    """A function of its own for each way of summing, so that it has all the registers."""
    function = ir.Function(
        module, ir.FunctionType(INDEX, kinds), module.get_unique_name(summer.__name__)
    )
    function.linkage = "internal"
    function.attributes.add("noinline")
    w, job = Writer(ir.IRBuilder(function.append_basic_block())), _Job(*function.args)
    b, found = w.ir, w.variable(INDEX(0))
    pairs = b.udiv(job.count, INDEX(2))
    with w.loop(INDEX(0), pairs) as pair:
        first = b.mul(pair.index, INDEX(2))
        _score(w, job, summer, [first, b.add(first, INDEX(1))], found)
    with b.if_then(b.trunc(job.count, ir.IntType(1))):
        _score(w, job, summer, [b.sub(job.count, INDEX(1))], found)
    b.ret(b.load(found))
    return function


def _score(w: Writer, job: _Job, summer: Summer, places: list[Any], found: Any) -> None:
    b = w.ir

    def within(values: Any, limit: Any) -> Any:
        return b.zext(b.bitcast(b.fcmp_ordered("<=", values, limit), ir.IntType(LANES)), INDEX)

    def least(left: Any, right: Any) -> Any:
        return b.select(b.fcmp_ordered("<", left, right), left, right)

    queries = [w.at(job.coded, b.mul(place, job.coded_stride)) for place in places]
    for place, sums in zip(places, summer(w, job.rows, queries, job.words), strict=True):
        state = w.at(job.states, b.mul(place, job.state_stride))
        is_own = b.icmp_signed("==", w.load(I32, state, CODE), job.code)
        limit = w.splat(w.load(F32, state, b.select(is_own, INDEX(OWN_GATE), INDEX(OTHER_GATE))))
        factor = w.splat(w.load(F32, state, FACTOR))
        scores = [
            w.call(
                "llvm.fmuladd.v8f32",
                _FLOATS,
                factor,
                sums[s],
                w.load(_FLOATS, job.norms, s * LANES),
            )
            for s in _STRIPS
        ]
        with b.if_then(
            b.icmp_unsigned("!=", within(reduce(least, scores), limit), INDEX(0)), likely=False
        ):
            mask = b.shl(place, INDEX(TILE))
            for strip, values in enumerate(scores):
                w.store(values, job.scores, b.mul(place, INDEX(TILE)), strip * LANES)
                mask = b.or_(mask, b.shl(within(values, limit), INDEX(strip * LANES)))
            w.store(mask, job.masks, b.load(found))
            b.store(b.add(b.load(found), INDEX(1)), found)


@intrinsic  # type: ignore[untyped-decorator]
def score_tile(
    _: Any,
    mode: Any,
    cells: Any,
    norms: Any,
    code: Any,
    coded: Any,
    states: Any,
    scores: Any,
    masks: Any,
) -> Any:
    """Score a tile of class `code` against each query of `states`, as `norm + factor * sum`.

    Seldom is any score within a query's limit. Only then are its scores stored, and a mask with
    its place in the high half and a bit for each such row in the low. Returns how many masks.
    """

    def write(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        rows, its_norms, its_coded, its_states, its_scores, its_masks = (
            context.make_array(signature.args[i])(context, b, arguments[i])
            for i in (1, 2, 4, 5, 6, 7)
        )
        words = b.extract_value(rows.shape, 0)
        job = _Job(
            rows=rows.data,
            norms=its_norms.data,
            words=words,
            code=arguments[3],
            coded=its_coded.data,
            coded_stride=b.extract_value(its_coded.shape, 1),
            states=b.bitcast(its_states.data, F32.as_pointer()),
            state_stride=INDEX(states.dtype.size // 4),
            count=its_states.nitems,
            scores=its_scores.data,
            masks=its_masks.data,
        )
        few = b.icmp_signed("<=", words, INDEX(SEGMENT))
        ways: list[tuple[int, Any, Summer]] = [
            (FLOATS, cgutils.true_bit, _products),
            (MANHATTAN, cgutils.true_bit, _differences),
        ]
        if HAS_BYTES:
            ways += [(BYTES, few, _few_bytes), (BYTES, b.not_(few), _many_bytes)]
        found = Writer(b).variable(INDEX(0))
        for which, applies, summer in ways:
            with b.if_then(b.and_(applies, b.icmp_signed("==", arguments[0], INDEX(which)))):
                b.store(b.call(_write_scorer(b.module, summer, [a.type for a in job]), job), found)
        return b.load(found)

    return types.int64(mode, cells, norms, code, coded, states, scores, masks), write
