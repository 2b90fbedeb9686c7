import numpy as np
import pytest
from scipy.stats import binomtest

from osnnd.model import FitOptions, fit
from tests.engine.rig import Rig
from tests.engine.test_checkpoints import through_disk
from tests.engine.world import traffic, world_model
from tests.support import CENTRES, FAR, shared_file


class World(Rig):
    def __init__(self, **drift):
        super().__init__(world_model(), drift=drift)
        self.random = np.random.default_rng(2)

    def stream(self, count, source="cam", **how):
        self.send(source, **traffic(self.random, count, **how))
        return self.drain()["drift"]


def test_a_report_has_the_parts_of_aks_intervals_sources_and_the_worst_classes():
    rig = Rig()
    ant, bee = CENTRES["ant"], CENTRES["bee"]
    rig.send("a", ids=[0] * 5, x=[ant, ant, bee, FAR, FAR], truths=["ant"] * 4 + ["bee"])
    rig.send("b", ids=[0] * 2, x=[bee, FAR], truths=["bee", False])

    report = rig.drain()["drift"]

    assert [report[key] for key in ("aks", "mis", "fu", "aus", "na")] == [
        3 / 6,
        1 / 6,
        2 / 6,
        1,
        0.75,
    ]
    assert report["intervals"]["fu"] == pytest.approx(
        binomtest(2, 6).proportion_ci(method="wilson")
    )
    assert {name: (s["aks"], s["aus"]) for name, s in report["sources"].items()} == {
        "a": (0.4, None),
        "b": (1, 1),
    }
    assert report["worst_classes"] == [
        {"class": "ant", "truths": 4, "misnamed": 1, "rejected": 1},
        {"class": "bee", "truths": 2, "misnamed": 0, "rejected": 1},
    ]


def test_a_fall_in_aks_is_announced_once_and_so_is_its_end():
    world = World()
    assert not world.stream(3_000, accuracy=0.9)["alarms"]

    (alarm,) = world.stream(500, accuracy=0.7)["alarms"]
    assert (alarm["baseline"], alarm["value"]) == pytest.approx((0.9, 0.7), abs=0.07)
    assert world.stream(10_000, accuracy=0.7)["alarms"] == [alarm]

    world.stream(2_000, accuracy=0.9)
    world.wait(30)
    assert world.alarms() == [("alarm", "aks", None), ("clear", "aks", None)]


def test_a_condition_that_keeps_returning_is_one_alarm():
    world = World(clear_seconds=30)
    world.stream(3_000, accuracy=0.9)
    for _ in range(5):
        world.stream(500, accuracy=0.5)
        world.stream(500, accuracy=1)
        world.wait(29)
    assert world.alarms() == [("alarm", "aks", None)]

    world.wait(1)
    assert world.alarms()[1:] == [("clear", "aks", None)]


def test_a_silence_that_keeps_returning_is_not_announced_each_time():
    rig = Rig(drift={"expect_sources": ["door"], "silence_seconds": 60})
    for _ in range(10):
        rig.wait(61)
        rig.send("door", x=FAR)
        rig.wait(1)
    assert [kind for kind, *_ in rig.alarms()] == ["alarm", "clear", "alarm"]

    for _ in range(3):
        rig.send("door", x=FAR)
        rig.wait(30)
    assert rig.alarms()[3:] == [("clear", "silence", "door")]


def test_a_model_that_is_far_worse_than_expected_from_the_start_is_an_alarm():
    world = World()

    (alarm,) = world.stream(150, accuracy=0.25)["alarms"]

    assert (alarm["measure"], alarm["test"]) == ("aks", "expected")
    assert alarm["baseline"] == pytest.approx(world_model().header.expected.aks)
    world.install()
    restored = World()
    restored.install()
    restored.engine.restore(through_disk(world.engine.snapshot()))
    assert not restored.stream(3_000, accuracy=0.25)["alarms"]


def test_corrected_truths_end_their_alarm_and_leave_the_baseline():
    world = World()
    batch = traffic(world.random, 400, accuracy=1)
    truths = batch.pop("truths")
    world.send(**batch)
    world.drain()
    world.feedback(range(150), "c0")
    assert world.alarms() == [("alarm", "aks", None)]

    for row_id, truth in enumerate(truths):
        world.feedback([row_id], truth)
    world.wait(30)

    assert world.alarms()[1:] == [("clear", "aks", None)]
    assert world.drain()["drift"]["baselines"]["aks"] > 0.99


def test_poor_frames_of_a_steady_mix_of_visits_raise_no_alarm_but_a_change_does():
    world = World()
    for _ in range(10):
        world.stream(300, unknown_share=0.2, frames=12, blur=0.4)
    assert world.alarms() == []

    world.stream(300, unknown_share=0.7, frames=12, blur=0.4)
    assert ("alarm", "ratio", None) in world.alarms()


@pytest.mark.parametrize("people", [2, 4, 8])
def test_real_faces_in_video_frames_raise_no_alarm(people):
    photos, frames = (np.load(shared_file(f"data/orl{n}-dlib.npz")) for n in ("", "-visits"))
    enrolled = (np.arange(400) % 10 < 4) & (np.arange(400) < 10 * people)
    rig = Rig(fit(photos["X"][enrolled], photos["y"][enrolled].tolist(), FitOptions())[0])
    visits = frames["X"].reshape(72, 12, -1)

    for order in (np.arange(72), np.random.default_rng(0).integers(0, 72, 500)):
        rig.send(ids=[0] * 12 * len(order), x=visits[order].tobytes())
        rig.drain()

    assert rig.alarms() == []


def test_a_fall_in_aus_is_an_alarm_of_its_own():
    world = World()
    world.stream(1_000, unknown_share=1, accuracy=1)
    world.send(**traffic(world.random, 200), truths=[False] * 200)
    world.drain()

    assert world.alarms() == [("alarm", "aus", None)]


def test_the_source_that_went_wrong_is_named():
    world = World()
    for accuracy in [0.95] * 10 + [0.5] * 4:
        world.stream(500, "good", accuracy=0.95)
        world.stream(40, "bad", accuracy=accuracy)

    assert ("alarm", "aks", "bad") in world.alarms()
    assert ("alarm", "aks", "good") not in world.alarms()


@pytest.mark.parametrize("frames", [1, 10])
def test_a_steady_stream_raises_no_alarm_and_every_truth_is_counted(frames):
    world = World()
    for _ in range(10):
        world.stream(5_000 // frames, unknown_share=0.2, accuracy=0.8, frames=frames)

    totals = world.engine.totals(world_model().id, 0)
    assert world.alarms() == []
    assert totals["known_truths"] + totals["unknown_truths"] == 50_000


def test_late_truth_about_any_one_frame_of_an_episode_counts_for_alarms():
    world = World()
    for accuracy in (0.95, 0.5):
        batch = traffic(world.random, 400, accuracy=accuracy, frames=10)
        truths = batch.pop("truths")
        world.send(**batch)
        for row in range(7, 4_000, 10):
            world.send(id=row, truth=truths[row])
        world.drain()

    assert world.alarms() == [("alarm", "aks", None)]


@pytest.mark.parametrize("frames", [1, 10])
def test_without_truth_more_unknowns_raise_alarms_and_the_estimate_but_no_aks(frames):
    world = World(window_vectors=1_000 * frames)
    calm = world.stream(2_000, unknown_share=0.05, frames=frames)
    strange = world.stream(1_000, unknown_share=0.4, frames=frames)

    assert not calm["alarms"]
    assert {alarm["measure"] for alarm in strange["alarms"]} == {"ratio", "unknown_share"}
    assert [calm["unknown_share"], strange["unknown_share"]] == pytest.approx([0.05, 0.4], abs=0.05)
    assert (strange["aks"], strange["aus"], strange["estimates"]) == (None, None, ["unknown_share"])


@pytest.mark.parametrize(("noise", "count"), [(0.45, 100), (0, 5_000)])
def test_an_input_that_is_stuck_on_one_far_thing_is_noticed(noise, count):
    world = World()
    world.stream(1_000)

    x = np.float32(9 + noise * world.random.normal(size=(count, 24)))
    world.send(ids=[0] * count, x=x.tobytes())
    world.drain()

    assert ("alarm", "ratio", None) in world.alarms()


def test_a_floor_needs_no_good_start():
    learning, floored = World(), World(min_aks=0.85)

    assert not learning.stream(3_000, accuracy=0.78)["alarms"]
    (alarm,) = floored.stream(1_000, accuracy=0.78)["alarms"]
    assert (alarm["measure"], alarm["baseline"], alarm["test"]) == ("aks", 0.85, "floor")
    floored.stream(3_000, accuracy=0.9)
    floored.wait(30)
    assert floored.alarms()[1:] == [("clear", "aks", None)]


@pytest.fixture
def alarmed():
    world = World()
    world.stream(1_000, accuracy=0.95)
    assert world.stream(300, accuracy=0.6)["alarms"]
    return world


@pytest.mark.parametrize("swap", [False, True])
def test_a_rebaseline_or_a_swap_ends_the_alarm_and_learns_anew(alarmed, swap):
    alarmed.install(world_model(0.81) if swap else None)
    assert alarmed.drain()["drift"]["known_truths"] == (0 if swap else 1_000)

    assert alarmed.stream(3_000, accuracy=0.8)["baselines"]["aks"] == pytest.approx(0.8, abs=0.05)
    assert alarmed.alarms() == [("alarm", "aks", None), ("clear", "aks", None)]


def test_a_restored_monitor_carries_on_without_announcing_again(alarmed):
    restored = World()
    restored.engine.restore(through_disk(alarmed.engine.snapshot()))
    restored.wait(1)
    assert restored.drain()["drift"] == alarmed.drain()["drift"]

    restored.stream(1_000, accuracy=0.95)
    restored.wait(30)
    assert restored.alarms() == [("clear", "aks", None)]


def test_baselines_of_an_earlier_era_are_not_restored(alarmed):
    restored = World()
    restored.install()
    restored.engine.restore(alarmed.engine.snapshot())
    restored.wait(1)

    assert restored.drain()["drift"]["baselines"]["aks"] is None
    assert restored.alarms() == [("clear", "aks", None)]


def test_sources_past_the_cap_count_only_for_all_until_a_slot_is_free():
    rig = Rig(feedback={"keep_seconds": 60})
    for source in range(101):
        rig.send(str(source), x=FAR, truth=False)
    report = rig.drain()["drift"]
    assert (len(report["sources"]), report["unknown_truths"]) == (100, 101)

    rig.wait(3_601)
    rig.send("new", x=FAR)
    sources = rig.drain()["drift"]["sources"]
    assert ("0" in sources, sources["new"]["unknown_truths"], len(sources)) == (False, 0, 100)


def test_silence_is_an_alarm_until_the_source_is_heard_again():
    rig = Rig(drift={"expect_sources": ["door", "gate"], "silence_seconds": 60})
    rig.wait(59)
    rig.send("door", x=FAR)
    rig.send("gate", id=1, truth="ant")
    rig.send_frames([b"gate", b"junk"])
    rig.wait(2)
    rig.wait(2)
    assert rig.alarms() == [("alarm", "silence", "gate")]

    rig.wait(600, listening=False)
    rig.wait(1)
    assert len(rig.alarms()) == 1

    rig.send("gate", x=FAR)
    rig.wait(1)
    assert rig.alarms()[1:] == [("clear", "silence", "gate")]
