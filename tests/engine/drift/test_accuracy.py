from tests.engine.rig import Rig
from tests.support import CENTRES, FAR, small_model

ANT, BEE, DOG = CENTRES["ant"], CENTRES["bee"], CENTRES["dog"]


def figures(report):
    return tuple(report[key] for key in ("aks", "aus", "na", "known_truths", "unknown_truths"))


def test_answers_are_judged_against_inline_truth():
    rig = Rig()
    for x, truth in [(ANT, "ant"), (BEE, "ant"), (FAR, "ant"), (BEE, "bee"), (ANT, None)]:
        rig.send(x=x, truth=truth)
    assert figures(rig.drain()["drift"]) == (0.5, None, None, 4, 0)

    rig.send(ids=[1, 2, 3, 4], x=[FAR, FAR, FAR, ANT], truths=[False, "dog", 7, False])
    assert figures(rig.drain()["drift"]) == (0.5, 0.75, 0.625, 4, 4)


def test_each_kind_of_truth_has_its_own_sliding_window():
    rig = Rig(drift={"window_truths": 4})
    rig.send(x=FAR, truth=False)
    for x in [FAR] * 10 + [ANT] * 3:
        rig.send(x=x, truth="ant")

    assert figures(rig.drain()["drift"]) == (0.75, 1, 0.875, 4, 1)


def test_a_swap_starts_new_windows_and_judges_by_the_new_classes():
    rig = Rig()
    rig.send(x=DOG, truth="dog")
    assert figures(rig.drain()["drift"]) == (None, 1, None, 0, 1)

    rig.install(small_model("ant bee cat dog"))
    rig.send(x=DOG, truth="dog")
    assert figures(rig.drain()["drift"]) == (1, None, None, 1, 0)


def test_a_shadow_sees_vectors_and_truths_and_publishes_nothing():
    rig = Rig(shadow=small_model("ant bee cat dog"))
    rig.send(ids=[1, 2, 3], x=[ANT, [float("nan"), 0], DOG], truths=["ant", "ant", "dog"])

    shadow = rig.drain()["shadow"]

    assert rig.column("labels") == ["ant", None]
    assert (shadow["compared"], shadow["agreed"], shadow["aks"]) == (2, 1, 1)


def test_a_shadow_of_another_embedder_takes_its_own_vectors_and_is_compared_by_id():
    rig = Rig(small_model(embedder="old"), small_model("ant bee dog", dim=3, embedder="new"))
    for row, x in enumerate([ANT, DOG]):
        rig.send(id=row, x=x, embedder="old")
        rig.send(id=str(row), x=[*x, 0], embedder="new", truth="dog")
    rig.send(id=9, x=ANT, embedder="new")

    status = rig.drain(rows=3)

    assert (rig.column("ids"), rig.errors()) == ([0, 1], [(9, "bad_dimension")])
    assert (status["received"], status["classified"], status["shadow_only"]) == (5, 2, 2)
    assert [status["shadow"][key] for key in ("compared", "agreed", "aks")] == [2, 1, 0.5]
