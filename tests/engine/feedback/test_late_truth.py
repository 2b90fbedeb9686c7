from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.model import edits
from osnnd.model.edits import erasure
from tests.engine.rig import Rig
from tests.support import CENTRES, FAR, small_model

ANT, DOG = CENTRES["ant"], CENTRES["dog"]


def feedback(status):
    return tuple(status["feedback"][key] for key in ("pending", "matched", "unmatched", "expired"))


def test_truth_is_matched_by_source_and_the_text_of_the_id_and_the_last_one_counts():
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

    assert feedback(status) == (1, 3, 1, 0)
    assert (status["drift"]["aks"], status["drift"]["known_truths"], status["received"]) == (
        0,
        2,
        3,
    )


def test_an_inline_truth_can_be_corrected_too():
    rig = Rig()
    rig.send(id=1, x=ANT, truth="ant")
    rig.send(id=1, truth="bee")

    status = rig.drain()

    assert (feedback(status), status["drift"]["aks"]) == ((0, 1, 0, 0), 0)


def test_results_expire_by_age_and_by_count():
    rig = Rig(feedback={"keep_seconds": 60, "max_pending": 3})
    rig.send(ids=[1, 2, 3, 4], x=[ANT] * 4)
    assert feedback(rig.drain()) == (3, 0, 0, 1)

    rig.wait(60)
    assert rig.feedback([1, 2], "ant")["matched"] == 1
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
    rig, latest, results, matched, corrected = Rig(), {}, [], 0, 0
    for source, row_id, step in steps:
        if step in "tb":
            rig.send(source, id=row_id, truth="ant" if step == "t" else "bee")
            if result := latest.get((source, row_id)):
                matched += 1
                corrected += result["truth"] not in (None, step)
                result["truth"] = step
        else:
            rig.send(source, id=row_id, x={"v": ANT, "u": FAR, "n": [np.nan, 0]}[step])
            if step != "n":
                results.append({"answer": step, "truth": None})
                latest[source, row_id] = results[-1]
        if block_rows == 1:
            rig.drain()

    status = rig.drain(block_rows)

    rights = [result["answer"] + result["truth"] == "vt" for result in results if result["truth"]]
    pending = sum(not result["truth"] for result in latest.values())
    unmatched = sum(step in "tb" for *_, step in steps) - matched
    assert feedback(status) == (pending, matched, unmatched, len(results) - len(rights) - pending)
    assert status["feedback"]["corrected"] == corrected
    totals = rig.engine.totals(small_model().id, 0)
    for figures in (status["drift"], totals):
        assert figures["aks"] == (sum(rights) / len(rights) if rights else None)
        assert figures["known_truths"] == len(rights)


def test_matching_still_works_after_the_ring_has_gone_round_many_times():
    rig, ids = Rig(feedback={"max_pending": 500}), count()
    for _ in range(30):
        rig.send(ids=[f"frame-{next(ids)}" for _ in range(700)], x=bytes(5600))
    rig.drain()

    ids = [f"frame-{i}" for i in range(21_000)]
    assert rig.feedback(ids[:-500], "ant")["matched"] == 0
    assert rig.feedback(ids[-500:], "ant")["matched"] == 500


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
    totals = rig.engine.totals(first.id, 0)
    assert (totals["aus"], totals["unknown_truths"], totals["classified"]) == (1, 1, 1)


def test_only_so_many_models_are_remembered():
    rig = Rig()
    for number in range(210):
        rig.install(small_model(threshold=number / 1000))
        rig.send(id=number, x=ANT)
        status = rig.drain()

    assert feedback(status) == (200, 0, 0, 10)
    assert rig.engine.explain("cam", 10, rig.now)["threshold"] == 0.01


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

    explained = rig.engine.explain("cam", "5", rig.now)

    assert (explained["model"], explained["label"]) == (small_model().id, "ant")
    assert explained["neighbours"] == [
        {"class": "ant", "row": 1, "row_id": 1, "distance": 1},
        {"class": "bee", "row": 5, "row_id": 5, "distance": np.sqrt(65)},
    ]
    assert rig.engine.explain("other", 5, rig.now) is None


def accuracy(figures):
    return tuple(figures[key] for key in ("aks", "known_truths", "aus", "unknown_truths"))


def answered(x, count=4, **settings):
    rig = Rig(**settings)
    rig.send(ids=list(range(count)), x=[x] * count)
    rig.drain()
    return rig


def test_a_corrected_truth_leaves_no_trace_of_the_mistake():
    rig = answered(ANT, shadow=small_model("ant bee"))
    for row_id, mistake in enumerate(["bee", False, "antt", "ant"]):
        rig.feedback([row_id], mistake)

    counts = rig.feedback(range(5), "ant")

    status = rig.drain()
    assert counts == {"matched": 4, "corrected": 3, "unmatched": 1}
    assert (status["unseen_truths"], status["drift"]["worst_classes"]) == ({}, [])
    for figures in (
        status["drift"],
        status["drift"]["sources"]["cam"],
        status["shadow"],
        *status["shadow"]["same_rows"].values(),
        rig.engine.totals(small_model().id, 0),
    ):
        assert accuracy(figures) == (1, 4, None, 0)


def rename(rig, old, new):
    model = rig.engine.served.active
    edit = (
        edits.merged(model, [old], new) if new in model.code_of else edits.renamed(model, old, new)
    )
    rig.edit(edit, renamed={old: new})


@pytest.mark.parametrize(
    ("renames", "truth"),
    [
        (["ant anna"], "anna"),
        (["ant anna"], "ant"),
        (["ant anna", "anna zoe"], "zoe"),
        (["ant bee"], "bee"),
        (["bee ant"], "bee"),
        (["ant cat", "cat bee", "bee all"], "all"),
        (["ant tmp", "bee ant", "tmp bee"], "bee"),
    ],
)
def test_a_truth_may_name_a_class_as_it_was_called_then_or_since(renames, truth):
    rig = answered(ANT, shadow=small_model(threshold=0.7))
    for pair in renames:
        rename(rig, *pair.split())

    rig.feedback(range(4), truth)

    status = rig.drain()
    assert accuracy(status["drift"]) == accuracy(status["shadow"]) == (1, 4, None, 0)


def test_a_truth_that_lags_behind_a_rename_counts_until_the_name_is_used_again():
    rig = Rig()
    rename(rig, "ant", "anna")
    rig.send(x=ANT, truth="ant")
    assert accuracy(rig.drain()["drift"]) == (1, 1, None, 0)

    rename(rig, "bee", "ant")
    rig.send(x=ANT, truth="ant")
    assert accuracy(rig.drain()["drift"]) == (0.5, 2, None, 0)


def test_a_merge_that_was_rolled_back_no_longer_counts():
    rig = answered(ANT)
    rename(rig, "ant", "bee")
    rig.install(small_model())

    rig.send(x=ANT, truth="bee")

    assert rig.drain()["drift"]["aks"] == 0


def test_an_erased_name_is_blanked_but_its_late_truth_is_judged_rightly():
    rig = answered(ANT)
    rename(rig, "ant", "anna")
    before = rig.engine.served.active
    traced = erasure.trace("anna", erasure.Outline.of(before), [erasure.Outline.of(small_model())])
    rig.edit(edits.without_class(before, "anna"), erased=traced)

    rig.feedback([0], "ant")
    rig.feedback([1], "anna")
    rig.send(x=FAR, truth="anna")

    status, recent = rig.drain(), rig.engine.stateful_parts()["pending"]
    assert (accuracy(status["drift"]), status["unseen_truths"]) == ((1, 2, 1, 1), {})
    assert recent.explain("cam", 2, rig.now)["label"] == ""
    for name in ("'ant'", "'anna'"):
        assert name not in repr([recent.snapshot(), rig.engine.snapshot()])


def test_a_shadow_is_compared_with_the_active_model_on_the_same_rows():
    rig = answered(ANT, 50)
    rig.feedback(range(40), "bee")
    rig.install(small_model(), shadow=small_model("bee cat"))
    rig.feedback(range(40, 50), "bee")
    rig.send(ids=[0] * 4, x=[CENTRES["bee"]] * 3 + [ANT], truths=["bee", "bee", "cat", "ant"])

    same_rows = rig.drain()["shadow"]["same_rows"]

    assert accuracy(same_rows["active"]) == (3 / 4, 4, None, 0)
    assert accuracy(same_rows["shadow"]) == (2 / 3, 3, 1, 1)


def test_a_shadow_of_another_embedder_is_compared_on_the_ids_that_both_were_sent():
    rig = Rig(shadow=small_model(embedder="new"))
    rig.send(ids=[1, 2], x=[ANT, FAR], truths=["ant", "ant"])
    rig.drain()
    rig.send(ids=[1, 3], x=[FAR, ANT], truths=["ant", "ant"], embedder="new")

    same_rows = rig.drain()["shadow"]["same_rows"]

    assert [accuracy(same_rows[side])[:2] for side in ("active", "shadow")] == [(1, 1), (0, 1)]
