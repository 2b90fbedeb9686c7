"""Score 32 rows of the sketch against the queries, a few at a time, in vector registers.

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

from osnnd.core.vector_code import F32, I32, INDEX, Writer, vector

TILE = 32
SEGMENT = 16  # words whose byte products are summed in 16 bits, before they are widened

BYTES, FLOATS, MANHATTAN = range(3)
FACTOR, CODE, OWN_GATE, OTHER_GATE = range(4)
"""The four-byte fields with which each query's state must begin."""

# Asked of numba, not of the CPU, so that NUMBA_CPU_NAME=generic gives the portable paths.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_BYTES, HAS_VNNI = "+avx2" in _FEATURES, "+avx512vnni" in _FEATURES

binding.initialize_native_asmparser()  # for the instructions that are written out below

# Either way eight sums are in flight, which hides the time that each addition takes.
_LANES, _TOGETHER = (16, 4) if HAS_VNNI else (8, 2)
_STRIPS = range(TILE // _LANES)
_BYTES, _SHORTS = vector(ir.IntType(8), 32), vector(ir.IntType(16), 16)
_INTS, _FLOATS = vector(I32, _LANES), vector(F32, _LANES)

Sums: TypeAlias = list[list[Any]]
"""A vector for each query and each strip of rows."""
Summer: TypeAlias = Callable[[Writer, Any, list[Any], Any], Sums]


def _wide_bytes(w: Writer, rows: Any, queries: list[Any], words: Any) -> Sums:
    """Dot products at 64 multiplications an instruction, summed in 32 bits. It needs AVX-512 VNNI.

    Rows are stored plus 128, as the instruction wants one side unsigned. A query's words are
    followed by a seed, which takes that offset out again.
    """
    b = w.ir

    def add(total: Any, strip: Any, query: Any) -> Any:
        operands = [total, b.bitcast(strip, _INTS), b.bitcast(query, _INTS)]
        kind = ir.FunctionType(_INTS, [_INTS] * 3)
        return b.asm(kind, "vpdpbusd $3, $2, $0", "=v,0,v,v", operands, False)

    seeds = [w.splat(w.load(I32, query, words), _LANES) for query in queries]
    sums = _sweep(w, rows, queries, seeds, INDEX(0), words, add)
    return _each(lambda total: b.sitofp(total, _FLOATS), sums)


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
    """The same with AVX2, at 32 multiplications an instruction, and with a seed for each segment.

    The 16-bit sums may wrap on the way, but `sketch` ensures that each segment's true sum fits.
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
        return w.call(f"llvm.fmuladd.v{_LANES}f32", _FLOATS, strip, query, total)

    return _sweep(w, rows, queries, [_FLOATS(None)] * len(queries), INDEX(0), words, add)


def _differences(w: Writer, rows: Any, queries: list[Any], words: Any) -> Sums:
    def add(total: Any, strip: Any, query: Any) -> Any:
        return w.ir.fadd(total, w.call(f"llvm.fabs.v{_LANES}f32", _FLOATS, w.ir.fsub(strip, query)))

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
            spread = [w.splat(w.load(F32, query, word), _LANES) for query in queries]
            for strip in _STRIPS:
                cells = w.load(_FLOATS, rows, b.mul(word, INDEX(TILE)), strip * _LANES)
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
    places: Any
    count: Any
    scores: Any
    score_stride: Any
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
    sets = b.udiv(job.count, INDEX(_TOGETHER))
    with w.loop(INDEX(0), sets) as one_set:
        first = b.mul(one_set.index, INDEX(_TOGETHER))
        places = [w.load(INDEX, job.places, first, turn) for turn in range(_TOGETHER)]
        _score(w, job, summer, places, found)
    with w.loop(b.mul(sets, INDEX(_TOGETHER)), job.count) as rest:
        _score(w, job, summer, [w.load(INDEX, job.places, rest.index)], found)
    b.ret(b.load(found))
    return function


def _score(w: Writer, job: _Job, summer: Summer, places: list[Any], found: Any) -> None:
    b = w.ir

    def within(values: Any, limit: Any) -> Any:
        return b.zext(b.bitcast(b.fcmp_ordered("<=", values, limit), ir.IntType(_LANES)), INDEX)

    def least(left: Any, right: Any) -> Any:
        return b.select(b.fcmp_ordered("<", left, right), left, right)

    queries = [w.at(job.coded, b.mul(place, job.coded_stride)) for place in places]
    for place, sums in zip(places, summer(w, job.rows, queries, job.words), strict=True):
        state = w.at(job.states, b.mul(place, job.state_stride))
        is_own = b.icmp_signed("==", w.load(I32, state, CODE), job.code)
        gate = w.load(F32, state, b.select(is_own, INDEX(OWN_GATE), INDEX(OTHER_GATE)))
        limit, factor = w.splat(gate, _LANES), w.splat(w.load(F32, state, FACTOR), _LANES)
        scores = [
            w.call(
                f"llvm.fmuladd.v{_LANES}f32",
                _FLOATS,
                factor,
                sums[s],
                w.load(_FLOATS, job.norms, s * _LANES),
            )
            for s in _STRIPS
        ]
        with b.if_then(
            b.icmp_unsigned("!=", within(reduce(least, scores), limit), INDEX(0)), likely=False
        ):
            mask = b.shl(place, INDEX(TILE))
            for strip, values in enumerate(scores):
                w.store(values, job.scores, b.mul(place, job.score_stride), strip * _LANES)
                mask = b.or_(mask, b.shl(within(values, limit), INDEX(strip * _LANES)))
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
    places: Any,
    count: Any,
    scores: Any,
    masks: Any,
) -> Any:
    """Score a tile of class `code` against the queries at the first `count` of `places`.

    A score is `norm + factor * sum`, and is seldom within a query's gate. Only then are its scores
    stored, and a mask with its place in the high half and a bit for each such row in the low.
    Returns how many masks.
    """

    def write(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        rows, its_norms, its_coded, its_states, its_places, its_scores, its_masks = (
            context.make_array(signature.args[i])(context, b, arguments[i])
            for i in (1, 2, 4, 5, 6, 8, 9)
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
            places=its_places.data,
            count=arguments[7],
            scores=its_scores.data,
            score_stride=b.udiv(b.extract_value(its_scores.strides, 0), INDEX(4)),
            masks=its_masks.data,
        )
        few = b.icmp_signed("<=", words, INDEX(SEGMENT))
        ways: list[tuple[int, Any, Summer]] = [
            (FLOATS, cgutils.true_bit, _products),
            (MANHATTAN, cgutils.true_bit, _differences),
        ]
        if HAS_VNNI:
            ways += [(BYTES, cgutils.true_bit, _wide_bytes)]
        elif HAS_BYTES:
            ways += [(BYTES, few, _few_bytes), (BYTES, b.not_(few), _many_bytes)]
        found = Writer(b).variable(INDEX(0))
        for which, applies, summer in ways:
            with b.if_then(b.and_(applies, b.icmp_signed("==", arguments[0], INDEX(which)))):
                b.store(b.call(_write_scorer(b.module, summer, [a.type for a in job]), job), found)
        return b.load(found)

    return types.int64(mode, cells, norms, code, coded, states, places, count, scores, masks), write
