"""When the compiled search is used, what it chooses, and how it fares without a cache or AVX2."""

import json
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

from osnnd.core import OSNN
from osnnd.core.gallery import Gallery
from osnnd.core.search.kernel import KernelIndex, warm_up
from osnnd.core.search.kernel.tiles import BYTES, FLOATS, HAS_BYTES
from osnnd.core.threads import in_threads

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

    assert all(
        np.array_equal(a, b) for a, b in zip(vars(one).values(), vars(many).values(), strict=True)
    )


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
X = np.random.default_rng(0).normal(size=({rows}, 40))
clf = OSNN(0.9).fit(X, np.arange(len(X)) % 7)
ratios = clf.ratio(X[:{queries}] + 0.5)
index = type(*clf._gallery._indexes.values()).__name__
print(json.dumps(["numba" in sys.modules, index, ratios[:500].tolist()]))
"""


def test_a_small_job_loads_no_numba_and_a_middling_one_waits_for_no_compile(tmp_path):
    small = python(JOB.format(rows=2_000, queries=2_000))
    middling = python(JOB.format(rows=10_000, queries=5_000), NUMBA_CACHE_DIR=str(tmp_path))

    assert small[:2] == [False, "BlasIndex"]
    assert middling[:2] == [True, "BlasIndex"]


def test_a_large_job_works_without_numba():
    without = "import sys; sys.modules['numba'] = None" + JOB.format(rows=10_000, queries=5_000)

    assert python(without)[1] == "BlasIndex"


def test_a_cpu_without_avx2_gives_the_same_answers(tmp_path):
    warm_up()
    job = JOB.format(rows=10_000, queries=5_000)
    portable = (
        "from osnnd.core.search import kernel as k; k.warm_up(); assert not k.tiles.HAS_BYTES"
    )

    generic = python(portable + job, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))

    assert generic == python(job)
    assert generic[1] == "KernelIndex"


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
