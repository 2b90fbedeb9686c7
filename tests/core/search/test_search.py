"""The search against the plain definition, which is written out here without any prefilter."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from osnnd.core import OSNN
from osnnd.core.gallery import Gallery
from osnnd.core.gallery_part import GalleryPart
from osnnd.core.rows import compact_copy
from osnnd.core.search.blas_index import BlasIndex
from osnnd.core.search.kernel import KernelIndex
from osnnd.core.search.kernel.sketch import Plan
from osnnd.core.search.kernel.tiles import BYTES, FLOATS, HAS_BYTES
from osnnd.core.search.neighbours import Exclusion
from osnnd.core.types import METRICS, NONE
from tests.damage import fewer_examples


def distances(rows, query, metric):
    rows, query = rows.astype(float), query.astype(float)
    if metric == "cosine":
        rows = rows / np.sqrt((rows**2).sum(axis=1))[:, None]
        query = query / np.sqrt((query**2).sum())
    gaps = rows - query
    return np.abs(gaps).sum(axis=1) if metric == "manhattan" else np.sqrt((gaps**2).sum(axis=1))


def plain(rows, codes, query, metric, hidden_row=NONE, hidden_code=NONE):
    d = distances(rows, query, metric)
    d[(np.arange(len(rows)) == hidden_row) | (codes == hidden_code)] = np.inf
    row = d.argmin()
    other = np.where(codes == codes[row], np.inf, d).argmin()
    return row, d[row], other, d[other], d[row] / d[other] if d[other] else 1.0


def axes_for(dim):
    return np.linalg.qr(np.random.default_rng(0).normal(size=(dim, min(100, (dim + 1) // 2))))[0]


PATHS = {
    "blas": lambda *gallery: BlasIndex(*gallery),
    "chosen": lambda *gallery: KernelIndex(*gallery),
    "floats": lambda *gallery: KernelIndex(*gallery, Plan(FLOATS)),
    "float components": lambda p, *rest: KernelIndex(p, *rest, Plan(FLOATS, axes_for(p.shape[1]))),
    "bytes": lambda *gallery: KernelIndex(*gallery, Plan(BYTES)),
    "byte components": lambda p, *rest: KernelIndex(p, *rest, Plan(BYTES, axes_for(p.shape[1]))),
}


@pytest.fixture(params=PATHS, scope="module")
def gallery_of(request):
    """Makes galleries that are held to one way of searching."""
    if "byte" in request.param and not HAS_BYTES:
        pytest.skip("this CPU lacks AVX2")

    def make(rows, codes, metric):
        gallery = Gallery(compact_copy(rows), codes, metric)
        (part,) = gallery.parts
        part._compiled = lambda codes, may_project: PATHS[request.param](part.points, codes, metric)
        gallery.settle(compiled=True)
        return gallery

    return make


def as_tuples(found):
    columns = found.row, found.distance, found.other_row, found.other_distance, found.ratio
    return list(zip(*columns, strict=True))


SHAPES = {
    "normal": lambda r, size: r.normal(size=size),
    "ties": lambda r, size: r.integers(1, 4, size),
    "bytes": lambda r, size: r.integers(1, 256, size).astype(np.uint8),
    "large integers": lambda r, size: r.integers(2**52, 2**52 + 9, size),
    "half": lambda r, size: r.normal(3, size=size).astype(np.float16),
    "offset": lambda r, size: 1e9 + r.normal(size=size),
    "float32 offset": lambda r, size: (1e4 + r.normal(size=size) / 100).astype(np.float32),
    "far clusters": lambda r, size: r.normal(size=size) + r.integers(0, 3, (size[0], 1)) * 1e7,
    "near ties": lambda r, size: r.integers(1, 3, size) + r.normal(size=size) * 1e-9,
    "signs": lambda r, size: r.choice([-1, 1], (size[0], 1)) * (1 + r.random(size) / 99),
    "one outlier": lambda r, size: r.normal(size=size) * np.r_[1e12, np.ones(size[0] - 1)][:, None],
    "far queries": lambda r, size: (
        r.normal(size=size) * np.r_[np.ones(size[0] - 12), 99.0 ** np.arange(-3, 9)][:, None]
    ),
    "low rank": lambda r, size: r.normal(size=(size[0], 2)) @ r.normal(size=(2, size[1])),
    "mixed columns": lambda r, size: r.normal(size=size) * 10.0 ** r.integers(-30, 30, size[1]),
    "mixed rows": lambda r, size: r.normal(size=size) * 10.0 ** r.integers(-60, 60, (size[0], 1)),
}


@st.composite
def problems(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = draw(st.sampled_from([6, 7, 40, 700]))
    dim = draw(st.sampled_from([1, 2, 3, 17, 64, 150, 333]))
    classes = draw(st.sampled_from([3, 5, count]))
    values = SHAPES[draw(st.sampled_from(sorted(SHAPES)))](random, (count + 12, dim))
    values[random.integers(0, count + 12, 4)] = values[random.integers(0, count, 4)]
    return values[:count], random.permutation(count) % classes, values[count:]


@given(problems(), st.sampled_from(METRICS))
def test_search_equals_the_definition_bit_for_bit(gallery_of, problem, metric):
    rows, codes, queries = problem
    found = gallery_of(rows, codes, metric).search(queries)

    assert as_tuples(found) == [plain(rows, codes, query, metric) for query in queries]
    assert found.code.tolist() == codes[found.row].tolist()


@given(problems(), st.sampled_from(METRICS))
def test_hidden_rows_and_classes_are_not_seen(gallery_of, problem, metric):
    rows, codes, _ = problem
    own = np.arange(6)
    excluded = Exclusion(own, np.where(own % 2, codes[own], NONE))
    found = gallery_of(rows, codes, metric).search(rows[own], excluded)

    assert as_tuples(found) == [
        plain(rows, codes, rows[i], metric, i, excluded.code[i]) for i in own
    ]


@given(problems(), st.sampled_from(METRICS), st.sampled_from([1, 2, 3]))
def test_with_groups_hidden_any_number_of_classes_may_be_left(gallery_of, problem, metric, classes):
    rows, codes, _ = problem
    codes, groups, own = codes % classes, np.arange(len(rows)) % 2, np.arange(6)
    excluded = Exclusion((own + 1) % 6, np.where(own < 3, codes[own], NONE), groups[own], groups)

    found = gallery_of(rows, codes, metric).search(rows[own], excluded)

    for i, answer in enumerate(as_tuples(found)):
        seen = (groups != groups[i]) & (codes != excluded.code[i])
        seen = np.flatnonzero(seen & (np.arange(len(rows)) != excluded.row[i]))
        expected = [NONE, np.nan, NONE, np.nan, 1]
        if len(seen):
            row, near, other, far, ratio = plain(rows[seen], codes[seen], rows[i], metric)
            expected[:2] = seen[row], near
            if len(set(codes[seen])) > 1:
                expected[2:] = seen[other], far, ratio
        np.testing.assert_array_equal(answer, expected)


@given(problems(), st.sampled_from(METRICS))
def test_a_lone_query_gets_the_answer_it_gets_in_a_batch(gallery_of, problem, metric):
    rows, codes, queries = problem
    gallery = gallery_of(rows, codes, metric)

    alone = [as_tuples(gallery.search(query[None]))[0] for query in queries]

    assert alone == as_tuples(gallery.search(np.asfortranarray(queries)))


@pytest.mark.filterwarnings("error")
@given(
    arrays(np.float64, (7, 3), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from(["euclidean", "manhattan"]),
)
def test_ratio_is_right_for_any_finite_floats(gallery_of, values, metric):
    rows, query, codes = values[:6], values[6], np.arange(6) % 3
    power = 1 if metric == "manhattan" else 2
    exact = [
        sum(abs(Fraction(a) - Fraction(b)) ** power for a, b in zip(row, query, strict=True))
        for row in rows
    ]
    near, far = sorted(min(exact[code::3]) for code in range(3))[:2]

    found = gallery_of(rows, codes, metric).search(query[None])

    assert found.ratio[0] ** power == pytest.approx(
        float(near / far) if far else 1, rel=1e-13, abs=1e-300
    )
    assert exact[found.row[0]] <= near * (1 + Fraction(1, 10**13))
    assert math.isfinite(found.distance[0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("power", [-1070, -600, 600, 1019])
def test_scaling_by_a_power_of_two_changes_no_ratio(metric, power):
    values = np.random.default_rng(0).integers(1, 16, (90, 5)) * np.tile([1.0, -1], 45)[:, None]
    rows, queries, labels = values[:60], values[60:], np.arange(60) % 4
    usual = OSNN(0.8, metric).fit(rows, labels)

    extreme = OSNN(0.8, metric).fit(np.ldexp(rows, power), labels)

    assert extreme.ratio(np.ldexp(queries, power)).tolist() == usual.ratio(queries).tolist()


@given(problems(), st.sampled_from(METRICS), st.sampled_from([1, 5, 32]), st.booleans())
@fewer_examples
def test_the_nearest_rows_equal_the_definition(gallery_of, problem, metric, count, hides):
    rows, codes, queries = problem
    gallery, own = gallery_of(rows, codes, metric), np.arange(len(queries)) % len(rows)
    excluded = Exclusion(own, np.where(own % 2, codes[own], NONE)) if hides else None

    found = gallery.search(queries, excluded, nearest=count)

    assert as_tuples(found) == as_tuples(gallery.search(queries, excluded))
    for place, query in enumerate(queries):
        d = distances(rows, query, metric)
        if hides:
            d[(np.arange(len(rows)) == own[place]) | (codes == excluded.code[place])] = np.inf
        near = np.argsort(d, kind="stable")[: min(count, np.isfinite(d).sum())]
        assert found.near_rows[place].tolist() == [*near, *[NONE] * (count - len(near))]
        assert found.near_distances[place, : len(near)].tolist() == d[near].tolist()


@pytest.mark.parametrize("compiled", [False, True])
@given(problem=problems(), metric=st.sampled_from(METRICS), seed=st.integers(0, 2**32))
@fewer_examples
def test_parts_with_removed_rows_answer_as_the_rows_that_are_left(problem, metric, seed, compiled):
    (rows, codes, queries), random = problem, np.random.default_rng(seed)
    rows, queries = compact_copy(rows), queries.astype(float)
    cuts = np.unique(random.integers(1, len(rows), random.integers(4)))
    parts = [GalleryPart(part, metric) for part in np.split(rows, cuts)]
    Gallery.of_parts(parts, codes, codes).settle(compiled)  # whose indexes are then relabelled
    kept = random.random(len(rows)) < random.choice([0.3, 0.9, 1])
    kept[random.integers(len(rows))] = True
    left = np.unique(
        random.integers(random.choice([1, 2, 9]), size=kept.sum()), return_inverse=True
    )[1]
    classes = np.full(len(rows), NONE)
    classes[kept] = left
    own, groups = random.integers(len(left), size=12), random.integers(9, size=len(left))
    hidden = np.where(random.random(12) < 0.5, left[own], NONE)
    cut, whole = Gallery.of_parts(parts, classes, left), Gallery(rows[kept], left, metric)
    cut.settle(compiled)

    assert np.array_equal(cut.rows, whole.rows)
    for excluded in (None, Exclusion(own, hidden), Exclusion(own, hidden, groups[own], groups)):
        nearest = random.choice([0, 32]).item()
        found, expected = (vars(g.search(queries, excluded, nearest=nearest)) for g in (cut, whole))
        np.testing.assert_equal(found, expected)


def test_parts_put_distances_in_order_that_a_float_cannot_hold():
    rows, codes = np.array([[1.7e308, 1.7e308], [1.6e308, 1.6e308]]), np.arange(2)
    parts = [GalleryPart(row[None], "euclidean") for row in rows]

    found = Gallery.of_parts(parts, codes, codes).search(-rows[:1])

    assert (found.row[0], found.ratio[0]) == (1, pytest.approx(3.3 / 3.4))


def test_a_gallery_of_equal_rows_is_searched_in_bounded_memory(gallery_of):
    gallery = gallery_of(np.ones((20_000, 4), np.float32), np.arange(20_000) % 2, "euclidean")
    tracemalloc.start()
    found = gallery.search(np.zeros((400, 4)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert set(as_tuples(found)) == {(0, 2.0, 1, 2.0, 1.0)}
    assert peak < 300e6


@pytest.mark.parametrize("dim", [7, 8, 9, 128, 129, 1_000, 8_193, 65_536])
@pytest.mark.parametrize("metric", METRICS)
def test_sums_are_taken_in_numpys_order_at_any_length(gallery_of, dim, metric):
    rows, codes = np.random.default_rng(dim).normal(size=(9, dim)), np.arange(6) % 2

    found = gallery_of(rows[:6], codes, metric).search(rows[6:])

    assert as_tuples(found) == [plain(rows[:6], codes, query, metric) for query in rows[6:]]


def test_queries_of_extreme_scale_beside_ordinary_ones(gallery_of):
    rows, codes = np.array([[0.0, 0], [4, 0], [0, 3e-170]]), np.array([0, 1, 2])

    found = gallery_of(rows, codes, "euclidean").search(np.array([[0, 1e-170], [1e300, 0], [3, 0]]))

    assert found.ratio.tolist() == pytest.approx([0.5, 1, 1 / 3])
    assert found.distance.tolist() == [1e-170, 1e300, 1]


def test_many_queries_are_searched_in_blocks():
    random = np.random.default_rng(0)
    clf = OSNN(0.8).fit(random.normal(size=(30_000, 8)), np.arange(30_000) % 10)
    queries = random.normal(size=(30_000, 8))
    tracemalloc.start()
    clf.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 200e6  # all the scores at once would take 3.6 GB


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("classes", [1, 3])
def test_a_query_that_is_not_finite_finds_nothing_and_harms_no_other(gallery_of, metric, classes):
    rows = np.random.default_rng(0).normal(size=(45, 4))
    gallery = gallery_of(rows[:40], np.arange(40) % classes, metric)
    queries = rows[40:].copy()
    queries[[0, 2, 4], [0, 1, 3]] = np.nan, np.inf, -np.inf

    found, sound = gallery.search(queries), gallery.search(queries[1::2])

    assert found.row.tolist() == [NONE, sound.row[0], NONE, sound.row[1], NONE]
    assert found.ratio.tolist() == [1, sound.ratio[0], 1, sound.ratio[1], 1]
    assert (found.code[::2] == NONE).all()
    assert np.isnan(found.distance[::2]).all()
