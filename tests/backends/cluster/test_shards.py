"""Shards and workers, in this process and without Ray."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd import __version__
from osnnd.backends.cluster import layout as layouts
from osnnd.backends.cluster import shard as shards
from osnnd.backends.cluster.gallery import ClusterGallery
from osnnd.backends.cluster.reconciler import next_step
from osnnd.backends.cluster.searcher import Searcher
from osnnd.backends.cluster.status import Wanted
from osnnd.backends.cluster.worker import SearchWorker
from osnnd.core.gallery import Gallery
from osnnd.core.rules import make_rule
from osnnd.core.search.neighbours import Exclusion
from osnnd.core.types import METRICS, NONE
from osnnd.errors import Refused
from osnnd.model import FitOptions, edits, fit
from osnnd.model.edits.classes import blank_model
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Segment
from tests.support import small_model, with_table


class Workers:
    """Stands in for the reconciler, with real workers. Those of the shards in `down` are gone."""

    def __init__(self, count, down=()):
        self.workers = {s: SearchWorker(__version__, 1) for s in range(count) if s not in down}
        self.searcher = Searcher(self, count, threads=1)
        self.sent_rows, self._wanted = 0, Wanted(set(), set())

    def adopt(self, model):
        return replace(model, make_gallery=partial(ClusterGallery, self.searcher))

    def deliver(self, layout):
        self._wanted.galleries.add(layout.key)
        self._wanted.pieces.update(p.name for plan in layout.plans.values() for p in plan.pieces)
        for shard in layout.plans.keys() & self.workers.keys():
            worker = self.workers[shard]
            while layout.key not in (held := worker.keep_only(self._wanted)).galleries:
                if isinstance(step := next_step(layout, shard, held), layouts.Chunk):
                    self.sent_rows += len(step.codes)
                    worker.receive(step)
                else:
                    worker.load(layout.key, step)

    def call(self, method, key, asked, search):
        return {s: self.workers[s].search(key, search) for s in asked & self.workers.keys()}, False


@pytest.fixture(autouse=True, scope="module")
def small_steps():
    """So that a few rows are cut, sent, scanned and merged in many steps."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ("_FEWEST_CUT_ROWS", 2), ("_SENT_BYTES", 200), ("_SCANNED_ROWS", 7):
            patch.setattr(layouts, name, value)
        patch.setattr(shards, "_MOST_UNMERGED", 2)
        yield


@given(
    seed=st.integers(0, 2**32),
    sizes=st.sampled_from([[0], [1], [2], [5, 1], [60], [40, 9, 1]]),
    classes=st.sampled_from([1, 2, 3, 60]),
    removed=st.sampled_from([0, 0.3, 0.9]),
    count=st.sampled_from([1, 2, 3, 7]),
    down=st.sampled_from([(), (0,), range(7)]),
    unit=st.sampled_from([1, 2.0**-1074, 2.0**1022]),
    metric=st.sampled_from(METRICS),
    rule=st.sampled_from([make_rule("ratio", 0.8), make_rule("cv", 1.0), make_rule("local", 1.0)]),
    skips=st.sampled_from(["nothing", "rows", "groups"]),
)
def test_shards_up_or_down_give_the_whole_gallerys_neighbours_ties_included(
    seed, sizes, classes, removed, count, down, unit, metric, rule, skips
):
    random = np.random.default_rng(seed)
    *parts, queries = (random.choice([-3, -1, 1, 2, 3], (n, 3)) * float(unit) for n in [*sizes, 20])
    queries[0], queries[1, 0] = 0, np.nan
    kept = random.random(sum(sizes)) >= removed
    codes = np.full(len(kept), NONE, np.int32)
    codes[kept] = np.arange(kept.sum()) % classes
    segments = [
        Segment.of(part, random.integers(0, 4, len(part)), 0, first_id=100 * place)
        for place, part in enumerate(parts)
    ]
    model = Workers(count, down).adopt(blank_model(metric, 0.8, dim=3))
    gallery = model.gallery_of(RowTable(tuple(segments), codes))
    whole, excluded = Gallery(np.concatenate(parts)[kept], codes[kept], metric), None
    if skips != "nothing" and kept.any():
        rows, groups = random.integers(0, kept.sum(), 20), random.integers(0, 9, kept.sum())
        excluded = Exclusion(rows, random.integers(NONE, 2, 20))
        if skips == "groups":
            excluded = excluded._replace(group=groups[rows], groups=groups)
            excluded.row[2] = excluded.group[2] = NONE

    found = rule.search(gallery, queries, excluded)

    np.testing.assert_equal(vars(found), vars(rule.search(whole, queries, excluded)))


@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine", "rule": "local"}, {"scale": "whiten", "rule": "cv"}]
)
def test_an_edit_gives_the_local_model_and_sends_only_its_new_rows(options, monkeypatch):
    monkeypatch.setattr("osnnd.model.row_table.SMALL_BYTES", 0)
    random = np.random.default_rng(0)
    y = np.arange(330) % 11
    X = (3 * random.normal(size=(11, 6))[y] + random.normal(size=(330, 6))).astype("f4")
    local = fit(X[y < 10], y[y < 10].astype(str).tolist(), FitOptions(**options))[0]
    spread = (workers := Workers(3)).adopt(local)
    spread.gallery.send()

    for edit in (
        lambda model: edits.enrolled(model, "10", X[y == 10]),
        lambda model: edits.merged(model, ["1"], "7"),
        lambda model: edits.without_class(model, "3"),
    ):
        local, spread = edit(local), edit(spread)
        assert spread.id == local.id  # which covers the figures from held-out rows
        assert spread.answer(spread.search(X)) == local.answer(local.search(X))

    assert workers.sent_rows == len(X)
    assert workers.searcher.counts["local_blocks"] == 0
    assert all(not segment.parts for segment in spread.table.segments[1:])


def test_a_step_that_a_restarted_worker_gets_out_of_turn_is_ignored():
    model = Workers(1).adopt(small_model(dim=8))
    layout, worker = model.gallery.layout, SearchWorker(__version__, 1)
    (piece,) = (plan := layout.plans[0]).pieces

    worker.receive(layout.chunk(piece, 6))
    worker.load(layout.key, plan)

    held = worker.keep_only(Wanted({layout.key}, {piece.name}))
    assert (held.galleries, next_step(layout, 0, held).start) == (set(), 0)


def test_a_zero_row_under_cosine_is_refused_without_a_gallery():
    model = blank_model("cosine", 0.8, dim=2)
    model = with_table(model, np.array([[1.0, 0], [0, 0]]), np.arange(2))

    with pytest.raises(Refused, match=r"Row 1 .* no direction"):
        model.check_rows()
