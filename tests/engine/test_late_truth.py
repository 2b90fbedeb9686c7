import io
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.store.snapshots import read_snapshot, write_snapshot
from osnnd.wire.fields import LateTruth
from tests.engine.rig import Rig
from tests.support import CENTRES, FAR, small_model

ANT, DOG = CENTRES["ant"], CENTRES["dog"]


def feedback(status):
    return tuple(status["feedback"][key] for key in ("pending", "matched", "unmatched", "expired"))


def test_truth_is_matched_by_source_and_the_text_of_the_id_and_counts_once():
    rig = Rig()
    rig.send("a", ids=[123, "7", "x"], x=[ANT, ANT, FAR])
    for source, row_id, truth in [
        ("a", "123", "ant"),
        ("a", 123.0, "bee"),
        ("b", 7, "ant"),
        ("a", 7.0, "bee"),
    ]:
        rig.send(source, id=row_id, truth=truth)

    status = rig.drain()

    assert feedback(status) == (1, 2, 2, 0)
    assert (status["drift"]["aks"], status["drift"]["known_truths"], status["received"]) == (
        0.5,
        2,
        3,
    )


def test_a_result_with_inline_truth_waits_for_no_other():
    rig = Rig()
    rig.send(id=1, x=ANT, truth="ant")
    rig.send(id=1, truth="bee")

    status = rig.drain()

    assert (feedback(status), status["drift"]["aks"]) == ((0, 0, 1, 0), 1)


def test_results_expire_by_age_and_by_count():
    rig = Rig(feedback={"keep_seconds": 60, "max_pending": 3})
    rig.send(ids=[1, 2, 3, 4], x=[ANT] * 4)
    assert feedback(rig.drain()) == (3, 0, 0, 1)

    rig.wait(60)
    assert rig.engine.take_feedback([LateTruth("cam", i, "ant") for i in (1, 2)], rig.now)[0] == 1
    rig.wait(1)
    assert feedback(rig.drain()) == (0, 1, 1, 3)


def test_inline_truth_counts_even_when_nothing_is_kept():
    rig = Rig(feedback={"keep_seconds": 0, "max_pending": 0})
    rig.send(ids=list(range(3000)), x=bytes(24_000), truths=["ant"] * 3000)

    assert rig.drain()["drift"]["known_truths"] == 1000


STEPS = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 5), st.sampled_from("vvuntb")))


@given(STEPS, st.sampled_from([1, 3, 1024]))
def test_matching_agrees_with_a_plain_dictionary(steps, block_rows):
    """v, u: a vector that is named, or unknown; n: a bad one; t, b: a truth that is ant, or bee."""
    rig, waiting, rights, unmatched, replaced = Rig(), {}, [], 0, 0
    for source, row_id, step in steps:
        if step in "tb":
            rig.send(source, id=row_id, truth="ant" if step == "t" else "bee")
            if (answer := waiting.pop((source, row_id), None)) is None:
                unmatched += 1
            else:
                rights.append(answer + step == "vt")
        else:
            rig.send(source, id=row_id, x={"v": ANT, "u": FAR, "n": [np.nan, 0]}[step])
            if step != "n":
                replaced += (source, row_id) in waiting
                waiting[source, row_id] = step

    status = rig.drain(block_rows)

    assert feedback(status) == (len(waiting), len(rights), unmatched, replaced)
    assert status["drift"]["aks"] == (sum(rights) / len(rights) if rights else None)


def test_matching_still_works_after_the_ring_has_gone_round_many_times():
    rig, ids = Rig(feedback={"max_pending": 500}), count()
    for _ in range(30):
        rig.send(ids=[f"frame-{next(ids)}" for _ in range(700)], x=bytes(5600))
    rig.drain()

    truths = [LateTruth("cam", f"frame-{i}", "ant") for i in range(21_000)]
    assert rig.engine.take_feedback(truths[:-500], rig.now)[0] == 0
    assert rig.engine.take_feedback(truths[-500:], rig.now)[0] == 500


def test_truth_after_a_swap_goes_to_the_model_that_answered():
    rig, first = Rig(), small_model()
    rig.send(id=1, x=DOG)
    rig.drain()
    rig.install(small_model("ant bee cat dog"))
    rig.send(id=1, truth="dog")

    status = rig.drain()

    assert (feedback(status), status["drift"]["aks"], status["drift"]["aus"]) == (
        (0, 1, 0, 0),
        None,
        None,
    )
    totals = rig.engine.monitor.totals.of_model(first.id)
    assert (totals["aus"], totals["unknown_truths"], totals["classified"]) == (1, 1, 1)


def test_only_so_many_models_are_remembered():
    rig = Rig()
    for number in range(210):
        rig.install(small_model(threshold=number / 1000))
        rig.send(id=number, x=ANT)
        status = rig.drain()

    assert feedback(status) == (200, 0, 0, 10)
    assert rig.engine.monitor.recent.explain("cam", 10, rig.now)["threshold"] == 0.01


def test_a_shadow_gets_late_truth_too():
    rig = Rig(shadow=small_model("ant bee cat dog"))
    rig.send(id=1, x=DOG)
    rig.send(id=1, truth="dog")

    status = rig.drain()

    assert (status["drift"]["aus"], status["shadow"]["aks"]) == (1, 1)


def test_truths_that_name_no_class_are_tallied_within_bounds():
    rig = Rig()
    rig.send(ids=[0] * 4, x=[ANT] * 4, truths=["Ant", "Ant", False, "ant"])
    assert rig.drain()["unseen_truths"] == {"Ant": 2}

    rig.send(ids=[0] * 5000, x=bytes(40_000), truths=[f"name {i}" for i in range(5000)])
    names = rig.drain()["unseen_truths"]
    assert (len(names), next(iter(names))) == (100, "Ant")


def test_explain_names_both_neighbours_even_after_a_swap():
    rig = Rig()
    rig.send(id=5, x=[1.5, 0.5], truth="ant")
    rig.drain()
    rig.install(small_model("cat dog"))

    explained = rig.engine.monitor.recent.explain("cam", "5", rig.now)

    assert (explained["model"], explained["label"]) == (small_model().id, "ant")
    assert explained["neighbours"] == [
        {"class": "ant", "row": 1, "distance": 1},
        {"class": "bee", "row": 5, "distance": np.sqrt(65)},
    ]
    assert rig.engine.monitor.recent.explain("other", 5, rig.now) is None


def through_disk(snapshot):
    write_snapshot(snapshot, file := io.BytesIO())
    return read_snapshot(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(("limit", "matched"), [(10_000, 2_999), (10, 10)])
def test_pending_results_are_restored_within_the_present_limit(limit, matched):
    before, after = Rig(), Rig(feedback={"max_pending": limit})
    before.send(ids=list(range(3000)), x=bytes(24_000), truths=["ant"] + [None] * 2999)
    before.drain()
    monitor = before.engine.monitor

    after.engine.monitor.restore(
        *map(through_disk, (monitor.snapshot(), monitor.pending_snapshot()))
    )

    truths = [LateTruth("cam", i, "ant") for i in range(3000)]
    assert after.engine.take_feedback(truths, after.now)[0] == matched
    assert after.drain()["drift"]["sources"]["cam"]["known_truths"] == min(1000, 1 + matched)
