"""When the compiled search is used, what it chooses, and how it fares without a cache or AVX2."""

import json
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from osnnd.core import OSNN
from osnnd.core.gallery import Gallery
from osnnd.core.search.blas_index import BlasIndex
from osnnd.core.search.kernel import KernelIndex, warm_up
from osnnd.core.search.kernel.tiles import BYTES, FLOATS, HAS_BYTES, HAS_VNNI
from osnnd.core.search.neighbours import Exclusion
from osnnd.core.search.points import UnitRows
from osnnd.core.threads import in_threads
from osnnd.core.transforms import Scaling, scaled_rows
from osnnd.core.types import METRICS, NONE

RANDOM = np.random.default_rng(0)
CODES = np.arange(6_200) % 50
BLOBS = RANDOM.normal(size=(50, 128))[CODES] + RANDOM.normal(size=(6_200, 128)) * 3


def python(code, **environment):
    command = [sys.executable, "-c", code]
    result = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


SHAPES = {
    "full rank": (BLOBS, BYTES if HAS_BYTES else FLOATS, False),
    "low rank": (BLOBS[:, :4] @ BLOBS[:4] + 1e-3 * BLOBS, None, True),
    "one outlier": (BLOBS * np.r_[1e4, np.ones(6_199)][:, None], FLOATS, False),
}


@pytest.mark.parametrize(("points", "mode", "projected"), SHAPES.values(), ids=SHAPES)
def test_the_plan_suits_the_data_and_leaves_few_rows_to_measure(points, mode, projected):
    index = KernelIndex(points[:6_000], CODES[:6_000], "euclidean")

    assert (index.plan.axes is not None) == projected
    assert mode in (None, index.plan.mode)
    assert index.rows_measured(points[6_000:]) < 100


def same(one, other):
    columns = zip(vars(one).values(), vars(other).values(), strict=True)
    return all(np.array_equal(a, b, equal_nan=True) for a, b in columns)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("classes", [3, 300, 9_000])
def test_far_clusters_are_passed_over_and_no_answer_changes(metric, classes):
    random = np.random.default_rng(classes)
    codes = random.integers(0, classes, 20_000)
    rows = np.round(
        random.normal(size=(classes, 4))[codes] * 9 + random.normal(size=(20_000, 4)), 1
    )
    points = UnitRows(rows + 50) if metric == "cosine" else rows
    queries, own = points[:300], np.arange(300)
    index = KernelIndex(points, codes, metric)
    edited = np.where((codes % 7 == 1) | (random.random(20_000) < 0.1), NONE, codes)
    edited[own] = codes[own]

    assert index.rows_scanned(queries) < 10_000
    for labels in (codes, edited):
        kernel, blas = index.relabelled(labels), BlasIndex(points, labels, metric)
        for excluded in (None, Exclusion(own, np.where(own % 2, labels[own], NONE))):
            for nearest in (0, 32):
                asked = queries, excluded, nearest
                assert same(kernel.search(*asked), blas.search(*asked))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("compiled", [False, True])
def test_rows_that_are_scaled_as_they_are_read_give_the_answers_of_a_scaled_copy(metric, compiled):
    rows = BLOBS[:900, :21].astype(np.float32)
    scaling = Scaling.learn(rows, "standard", metric)
    lazy = Gallery(scaled_rows(rows, scaling), CODES[:900], metric)
    lazy.settle(compiled)
    queries = scaling.apply(BLOBS[880:950, :21].astype(np.float32))

    assert same(lazy.search(queries), Gallery(lazy.rows[:], CODES[:900], metric).search(queries))


def test_scaling_and_cosine_keep_no_copy_of_the_rows():
    rows = np.tile(BLOBS.astype(np.float32), (8, 1))
    scaling = Scaling.learn(rows, "minmax", "cosine")
    tracemalloc.start()

    gallery = Gallery(scaled_rows(rows, scaling), np.tile(CODES, 8), "cosine")
    gallery.settle(compiled=True)

    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < (0.5 if HAS_BYTES else 1.2) * rows.nbytes


def test_a_gallery_that_grew_a_little_keeps_its_kind_of_sketch():
    first, *grown = (Gallery(BLOBS[:n], CODES[:n], "euclidean") for n in (3_000, 3_500, 4_000))
    plan = first.settle(compiled=True).plan

    for gallery, before in zip(grown, [first, grown[0]], strict=True):
        gallery.reuse_plan_of(before)
        gallery.settle(compiled=True)

    assert [gallery.settle(compiled=True).plan is plan for gallery in grown] == [True, False]


def test_threads_and_blocks_change_no_answer():
    gallery = Gallery(BLOBS[:3_000], CODES[:3_000], "cosine")
    gallery.settle(compiled=True)

    one, many = (gallery.search(np.tile(BLOBS, (2, 1)), threads=threads) for threads in (1, 3))

    assert same(one, many)


def test_an_estimator_that_used_the_kernel_still_pickles():
    warm_up()
    clf = OSNN(n_jobs=-1).fit(BLOBS[:3_000], CODES[:3_000])
    ratios = clf.ratio(BLOBS[3_000:])

    assert isinstance(clf._gallery.expect(0), KernelIndex)
    assert pickle.loads(pickle.dumps(clf)).ratio(BLOBS[3_000:]).tolist() == ratios.tolist()


JOB = """
import json, sys
import numpy as np
from osnnd.core import OSNN
X = np.random.default_rng(0).normal(size=({rows}, {dim}))
clf = OSNN(0.9).fit(X, np.arange(len(X)) % 7)

def search():
    ratios = clf.ratio(X[:{queries}] + 0.5)
    index = type(*clf._gallery._indexes.values()).__name__
    return ["numba" in sys.modules, index, ratios[:500].tolist()]
"""
ONCE = JOB + "print(json.dumps(search()))"
MIDDLING = {"rows": 10_000, "dim": 40, "queries": 5_000}
UNTIL_COMPILED = """
from osnnd.core.search import choice
first = search()
choice._compilation().wait()
later = search()
from osnnd.core.search.kernel import scan, tiles
print(json.dumps([first, later, sum(scan.scan.stats.cache_misses.values()), tiles.HAS_BYTES]))
"""


def test_a_small_job_loads_no_numba():
    assert python(ONCE.format(rows=2_000, dim=40, queries=2_000))[:2] == [False, "BlasIndex"]


@pytest.mark.parametrize(("rule", "calls"), [("ratio", 30), ("local", 1)])
def test_a_compiled_kernel_is_soon_taken_from_the_cache(rule, calls):
    warm_up()
    job = JOB.format(rows=10_000, dim=40, queries=1_000).replace("0.9", f"0.9, rule={rule!r}")
    no_child = "sys.executable = ''\nfrom osnnd.core import compiling\n"
    no_child += "compiling.Compilation.is_over = lambda _: False\n"

    last = python(job + no_child + f"print(json.dumps([search() for _ in range({calls})][-1]))")

    assert last[1] == "KernelIndex"


def test_a_child_compiles_while_the_job_goes_on_and_a_cpu_without_avx2_agrees(tmp_path):
    first, later, compiled_here, has_bytes = python(
        JOB.format(**MIDDLING) + UNTIL_COMPILED,
        NUMBA_CPU_NAME="generic",
        NUMBA_CACHE_DIR=str(tmp_path),
    )

    assert (first[:2], later[:2]) == ([False, "BlasIndex"], [True, "KernelIndex"])
    assert first[2] == later[2]
    assert (compiled_here, has_bytes) == (0, False)


def test_a_large_job_works_without_numba():
    without = "import sys; sys.modules['numba'] = None" + ONCE.format(**MIDDLING | {"dim": 200})

    assert python(without)[1] == "BlasIndex"


WITH_AVX2 = """
import json
import numpy as np
from osnnd.core.search.blas_index import BlasIndex
from osnnd.core.search.kernel import KernelIndex, sketch, tiles
from tests.core.search.test_search import SHAPES, as_tuples

wrong, codes = [], np.arange(700) % 5
for name, shape in SHAPES.items():
    for dim in (3, 17, 64, 150, 333):
        rows, queries = np.split(shape(np.random.default_rng(dim), (743, dim)).astype(float), [700])
        kernel = KernelIndex(rows, codes, "euclidean", sketch.Plan(tiles.BYTES))
        blas = BlasIndex(rows, codes, "euclidean")
        if as_tuples(kernel.search(queries)) != as_tuples(blas.search(queries)):
            wrong.append([name, dim])
print(json.dumps([tiles.HAS_BYTES, tiles.HAS_VNNI, wrong]))
"""


@pytest.mark.skipif(not HAS_VNNI, reason="without VNNI, the other tests scan with AVX2 already")
def test_a_cpu_with_avx2_but_no_vnni_gives_the_same_answers(tmp_path):
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}

    assert python(WITH_AVX2, **avx2, NUMBA_CACHE_DIR=str(tmp_path)) == [True, False, []]


CACHED = """
import resource, sys
sys.path.insert(0, {folder!r})
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
from sample import twice
print([twice(2), sum(twice.stats.cache_hits.values())])
"""


def test_the_cache_is_used_and_a_full_damaged_or_missing_one_is_not_fatal(tmp_path):
    source = "from osnnd.core.jit import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"
    (tmp_path / "sample.py").write_text(source)

    def run(room=-1, cache=tmp_path / "cache"):
        code = CACHED.format(folder=str(tmp_path), room=room)
        return python(
            code,
            NUMBA_CACHE_DIR=str(cache),
            XDG_CACHE_HOME="/dev/null/none",
            PYTHONDONTWRITEBYTECODE="1",
        )

    assert [run(room=0), run(), run()] == [[4, 0], [4, 0], [4, 1]]
    for path in (tmp_path / "cache").rglob("*.nb?"):
        path.write_bytes(b"junk")
    assert [run(), run()] == [[4, 0], [4, 1]]
    (tmp_path / "__pycache__").touch()
    assert run(cache="/dev/null/none") == [4, 0]


def test_an_error_in_a_thread_is_raised_and_a_held_up_thread_delays_only_its_own_item():
    last_is_done = threading.Event()

    def work(item):
        if item == 0:
            assert last_is_done.wait(60)
        elif item == 9:
            last_is_done.set()
        return 1 / (10 - item)

    assert in_threads(work, range(10), 2) == [1 / n for n in range(10, 0, -1)]
    with pytest.raises(ZeroDivisionError):
        in_threads(work, range(11), 2)
