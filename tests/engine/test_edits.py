"""The engine under live edits, with few classes, and under other rules than the ratio."""

import math
from dataclasses import replace

import numpy as np
import pytest

from osnnd.model import edits
from osnnd.model.edits.revision import with_threshold
from tests.engine.rig import Rig
from tests.engine.world import traffic, world_model
from tests.support import CENTRES, FAR, small_model


def explained(rig, row_id):
    return rig.engine.explain("cam", row_id, rig.now)


def test_a_blank_model_takes_any_dimension_and_calls_it_unknown():
    rig = Rig(edits.blank_model("cosine", 0.8))
    rig.send(id="a", x=[1, 2, 3], truth="ant")
    rig.send(ids=["b", "zero", "nan"], x=[[1, 2], [0, 0], [math.nan, 1]])
    rig.send(id="c", x=np.ones(5, "<f4").tobytes())
    rig.send(id="empty", x=[])

    status = rig.drain()

    assert rig.column("ids") == ["a", "b", "c"]
    for name in ("labels", "nearest", "ratios", "distances", "scores"):
        assert rig.column(name) == [None] * 3
    assert rig.errors() == [
        ("zero", "zero_vector"),
        ("nan", "not_finite"),
        ("empty", "bad_dimension"),
    ]
    assert (status["dim"], status["unknown"], status["groups"]["on"]) == (None, 3, False)
    assert (explained(rig, "a")["decided_by"], explained(rig, "a")["neighbours"]) == (
        "too_few_classes",
        [],
    )


def test_one_class_rejects_what_lies_beyond_its_spread():
    rig = Rig(
        edits.without_class(small_model("ant bee"), "bee"),
        shadow=edits.blank_model("euclidean", 0.8, dim=2),
    )
    rig.send(ids=list(range(300)), x=[[0, -1.5]] * 300, truths=["ant"] * 300)

    status = rig.drain()

    assert [set(rig.column(name)) for name in ("labels", "nearest", "ratios")] == [
        {None},
        {"ant"},
        {None},
    ]
    assert status["drift"]["aks"] == 0
    assert status["shadow"]["agreed"] == 300
    assert [found["class"] for found in explained(rig, 0)["neighbours"]] == ["ant"]


def test_an_edit_keeps_windows_baselines_and_the_tallies_of_renamed_classes():
    rig = Rig(world_model())
    rig.send(**traffic(np.random.default_rng(0), 600, accuracy=0.9))
    rig.send(id="waits", x=world_model().rows[0].tolist())
    before = rig.drain()["drift"]
    worst = before["worst_classes"][0]

    rig.edit(edits.renamed(world_model(), worst["class"], "zed"), renamed={worst["class"]: "zed"})

    after = rig.drain()["drift"]
    assert before["baselines"]["aks"] > 0.8
    assert [after[key] for key in ("aks", "vectors")] == [before[key] for key in ("aks", "vectors")]
    assert after["baselines"] == pytest.approx(before["baselines"])
    assert {**worst, "class": "zed"} in after["worst_classes"]
    rig.send(id="waits", truth="c39")
    assert rig.drain()["drift"]["known_truths"] == before["known_truths"] + 1

    rig.install(with_threshold(world_model(), 0.7))
    assert rig.drain()["drift"]["known_truths"] == 0


@pytest.mark.parametrize(
    ("header", "x", "label", "reason", "decided_by"),
    [
        ({}, CENTRES["ant"], "ant", None, "threshold"),
        ({"far_distance": 6.0}, [5, 0], None, "ambiguous", "threshold"),
        ({}, FAR, None, "far", "threshold"),
        ({"rule": "blend", "threshold": 30.0}, FAR, "bee", None, "threshold"),
        ({"rule": "relative", "typical": (0.1,) * 3}, [0, -4], None, "far", "threshold"),
        ({"max_distance": 1.0}, [0, -3], None, "far", "max_distance"),
        ({"rule": "max", "typical": (5.0,) * 3}, [4.8, 0], "ant", None, "typical_distance"),
        ({"rule": "cv", "threshold": 1.0}, [4.9, 0], None, "far", "second_neighbour"),
    ],
)
def test_explain_names_what_decided_under_any_rule(header, x, label, reason, decided_by):
    rig = Rig(replace(small_model(), header=small_model().header.changed(**header)))
    rig.send(id=1, x=x)
    rig.drain()

    told = explained(rig, 1)

    assert (told["label"], told["reason"], told["decided_by"]) == (label, reason, decided_by)
    assert ([told["score"]], [reason]) == (rig.column("scores"), rig.column("reasons"))


def test_a_search_that_ends_later_judges_only_the_vectors_that_are_still_there():
    rig = Rig()
    rig.send(ids=[1, 2], x=[FAR, FAR])
    rig.drain()
    rig.edit(edits.enrolled(small_model(), "eel", np.add([FAR], [[0, 1], [1, 0]])))
    stale, groups = rig.engine.to_rejudge(), rig.buffer.groups
    groups.release(stale.slots[:1])
    rig.send(id=3, x=[-9_000.0, 9_000.0])  # which takes the free slot
    rig.drain()

    rig.engine.rejudge(stale, stale.model.search(stale.vectors))

    assert groups.pool.facts["accepted"][stale.slots].tolist() == [False, True]
    assert (len(groups.pool), rig.engine.to_rejudge()) == (2, None)
