"""The local rule against its definition, which is written out here in plain float64."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from osnnd.core import OSNN, evaluate
from osnnd.core.gallery import Gallery
from osnnd.core.rules import make_rule
from osnnd.core.types import LARGEST, METRICS
from tests.damage import fewer_examples

RULE = make_rule("local", 1.0)
X, Y = load_digits(return_X_y=True)


def plain(rows, codes, query, metric):
    """The score, and each class's weight."""
    if metric == "cosine":
        rows, query = (x / np.sqrt((x**2).sum(axis=-1, keepdims=True)) for x in (rows, query))
    gaps = rows - query
    to_query = np.abs(gaps).sum(axis=1) if metric == "manhattan" else np.sqrt((gaps**2).sum(axis=1))
    near = np.argsort(to_query, kind="stable")[:32]
    kind = "cityblock" if metric == "manhattan" else "sqeuclidean"
    q, among = cdist(query[None], rows[near], kind)[0], cdist(rows[near], rows[near], kind)
    k, K = (np.exp(-d / (q.mean() or 1)) for d in (q, among))
    w = np.linalg.solve(K + 0.1 * np.eye(len(near)), k)
    sums = np.array([w[codes[near] == c].sum() if c in codes[near] else -np.inf for c in range(5)])
    radius = q.mean() if metric == "manhattan" else np.sqrt(q.mean())
    return (1 - w @ k) * np.sqrt(radius) * np.exp(-sums.max()), sums


@fewer_examples
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([2, 5, 31, 32, 33, 200]),
    dim=st.sampled_from([1, 3, 64, 70]),
    coarse=st.booleans(),
    metric=st.sampled_from(METRICS),
)
def test_scores_and_classes_equal_the_definition(seed, count, dim, coarse, metric):
    random = np.random.default_rng(seed)
    values = (
        1.0 * random.integers(1, 3, (count + 6, dim))
        if coarse
        else random.normal(1e3, size=(count + 6, dim))
    )
    values[random.integers(0, count + 6, 6)] = values[random.integers(0, count, 6)]
    rows, queries, codes = values[:count], values[count:], np.arange(count) % min(count, 5)

    found = RULE.search(Gallery(rows, codes, metric), queries)

    for query, score, code in zip(queries, found.score, found.best_code, strict=True):
        expected, sums = plain(rows, codes, query, metric)
        assert score == pytest.approx(expected, rel=1e-9)
        assert sums[code] == pytest.approx(sums.max(), abs=1e-9)


def test_an_answer_has_the_same_bits_in_any_batch_and_thread():
    clf = OSNN(1.0, rule="local", n_jobs=2).fit(X[:1_000], Y[:1_000])

    together = clf.rule_score(X[1_000:])

    assert [clf.rule_score(x[None])[0] for x in X[1_000:1_040]] == together[:40].tolist()
    assert np.array_equal(clf.set_params(n_jobs=1).rule_score(X[1_000:]), together)


@pytest.mark.parametrize(
    "setting", [{"NUMBA_DISABLE_JIT": "1"}, {"NUMBA_CPU_NAME": "generic"}], ids=str
)
def test_it_has_the_same_bits_without_the_compiler_and_on_a_plain_cpu(setting, tmp_path):
    program = (
        "import numpy as np; from osnnd.core import OSNN\n"
        "X = np.random.default_rng(0).normal(size=(42, 9))\n"
        "clf = OSNN(1.0, rule='local').fit(X[2:], np.arange(40) % 3)\n"
        "scores = clf.rule_score(X[:2]).tolist()\n"
    )
    exec(program, here := {})
    env = os.environ | setting | {"NUMBA_CACHE_DIR": str(tmp_path)}

    there = subprocess.check_output([sys.executable, "-c", f"{program}print(scores)"], env=env)

    assert json.loads(there) == here["scores"]


@pytest.mark.parametrize("power", [-900, -300, 300, 900])
def test_the_score_follows_the_root_of_any_scale(power):
    def scores(factor):
        return OSNN(1.0, rule="local").fit(factor * X[:99], Y[:99]).rule_score(factor * X[99:109])

    assert scores(2.0**power) == pytest.approx(scores(1) * 2.0 ** (power / 2), rel=1e-9, abs=0)


def test_distances_beyond_float64_are_unknown():
    clf = OSNN(LARGEST / 2, rule="local").fit([[1.7e308, 1.7e308], [1.6e308, -1.7e308]], [0, 1])

    assert clf.predict([[-1.7e308, 0]]).tolist() == [-1]


def test_many_rows_outweigh_one_nearer_row_of_another_class():
    rows, labels = (
        [[0.2, 0], *(0.25 * np.array([[0, 1], [0, -1], [-1, 0], [-1, 1], [-1, -1]]))],
        "baaaaa",
    )

    clf = OSNN(9.0, rule="local").fit(rows, list(labels))

    assert (clf.predict([[0, 0]])[0], clf.ratio([[0, 0]])[0]) == ("a", pytest.approx(0.8))


def test_auto_chooses_it_on_digits_and_gains():
    train = (np.arange(len(Y)) % 2 == 0) & (Y < 6)
    auto, papers = (OSNN(rule=rule).fit(X[train], Y[train]) for rule in ("auto", "ratio"))

    gained, before = (evaluate(Y[1::2], c.predict(X[1::2]), c.classes_).na for c in (auto, papers))

    assert auto.rule_ == "local"
    assert gained > before + 0.01


def test_with_few_groups_auto_keeps_to_the_ratio():
    assert OSNN(rule="auto").fit(X[:600], Y[:600], groups=np.arange(600) // 200).rule_ == "ratio"
