"""Verdicts on tracks, and what a track counts as elsewhere."""

from dataclasses import replace

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.core.rules import RULES
from osnnd.errors import Refused
from osnnd.model import FitOptions, edits, fit
from osnnd.model.edits import erasure
from osnnd.wire.codec.coalescing import decode_all
from osnnd.wire.commands import Enroll
from osnnd.wire.events import GroupFormed, TrackJudged
from osnnd.wire.fields import TrackTruth
from tests.engine.rig import Rig
from tests.engine.world import traffic, world_model
from tests.support import CENTRES, FAR, shared_file, small_model

PLACES = {"a": CENTRES["ant"], "b": CENTRES["bee"], "c": CENTRES["cat"], "?": FAR}


def visit(rig, frames, track=1, end=True, source="cam"):
    for place, frame in enumerate(frames):
        is_last = end and place == len(frames) - 1
        rig.send(source, x=PLACES[frame], id=f"{track}.{place}", track=track, end=is_last)
    return rig.drain()


def told(rig, *keys):
    news = (event.body() for event in rig.events if isinstance(event, TrackJudged))
    return [tuple(body[key] for key in keys or ("kind", "label", "frames")) for body in news]


def truth(rig, track, name):
    counts = rig.engine.take_feedback([TrackTruth("cam", track, name)], rig.now)
    return counts["matched"], counts["corrected"]


def picked(rig, **keys):
    return rig.engine.pick(Enroll.from_keys({"class": "new", **keys}), rig.now)


@pytest.mark.parametrize(
    ("frames", "verdict", "end"),
    [
        ("aaaaaa", ("ant", 3), "ant"),
        ("??????", (None, 4), None),
        ("a", ("ant", 1), "ant"),
        ("?", (None, 1), None),
        ("?a?aaa", ("ant", 6), "ant"),  # blurred frames
        ("baaaaa", ("ant", 4), "ant"),  # one frame of someone else
        ("a???????", (None, 6), None),
        ("ab", (None, 2), None),
        ("abcabc", (None, 6), None),
        ("a?a?a?a?a?a?", ("ant", 10), "ant"),  # never clear, but not told late
    ],
)
def test_a_track_gets_one_verdict_and_one_end(frames, verdict, end):
    visit(rig := Rig(), frames)

    assert told(rig) == [("verdict", *verdict), ("end", end, len(frames))]


@pytest.mark.parametrize("frames", ["????aaaa", "????aaaaaaaaaa"])
def test_a_verdict_that_turns_out_wrong_is_changed_once(frames):
    status = visit(rig := Rig(), frames)

    assert told(rig, "kind", "label") == [("verdict", None), ("change", "ant"), ("end", "ant")]
    assert [e.body().get("previous", "absent") for e in rig.events[-3:]] == [
        "absent",
        None,
        "absent",
    ]
    assert status["tracks"] == {"open": 0, "ended": 1, "unknown": 0, "changed": 1, "pushed_out": 0}


@pytest.mark.parametrize(("aks", "label"), [(0.5, "ant"), (0.95, None)])
def test_a_model_that_is_expected_to_reject_many_known_frames_needs_fewer_votes(aks, label):
    header = small_model().header
    expected = header.expected.model_copy(update={"aks": aks, "aus": 0.95})
    model = replace(small_model(), header=header.model_copy(update={"expected": expected}))

    visit(rig := Rig(model), "a??a??a???")

    assert told(rig)[-1] == ("end", label, 10)


def test_the_best_vector_is_the_surest_of_a_class_and_the_most_typical_of_a_stranger():
    rig = Rig()
    known = [[1, 1], CENTRES["bee"], [0.1, 0], [2, 2], FAR]
    strange = [[-900, 900], [500, -310], FAR, [510, -300], [505, -305], CENTRES["ant"]]
    for track, x in enumerate((known, strange)):
        ids = list(range(len(x)))
        rig.send(x=x, ids=ids, metas=[{"n": i} for i in ids], track=track, end=True, ts=7)
    rig.drain()

    first, second = (best for kind, best in told(rig, "kind", "best") if kind == "end")
    assert (first["id"], msgpack.unpackb(first["meta"]), bytes(first["ts"])) == (2, {"n": 2}, b"\7")
    assert second["id"] in (1, 2, 3, 4)


def test_tracks_belong_to_their_source_and_an_id_can_be_used_again():
    rig = Rig()
    visit(rig, "aa", end=False)
    visit(rig, "bb", source="yard", end=False)
    rig.send(track="1", end=True)
    visit(rig, "c")

    ends = [row[1:] for row in told(rig, "kind", "source", "label", "frames") if row[0] == "end"]
    assert ends == [("cam", "ant", 2), ("cam", "cat", 1)]


@given(
    st.lists(st.tuples(st.sampled_from("ab?"), st.sampled_from([1, "x", None]), st.booleans())),
    st.integers(1, 9),
)
def test_the_news_is_the_same_however_the_vectors_are_sent(rows, block_rows):
    lone, merged, batch = (
        Rig(feedback={"max_pending": 9}, groups={"keep_seconds": 0.0}) for _ in "123"
    )
    bodies = [
        {"x": PLACES[frame], "id": place, "track": track, "end": end}
        for place, (frame, track, end) in enumerate(rows)
    ]
    for body in bodies:
        lone.send(**body)
    for message in decode_all(([b"cam", msgpack.packb(body)] for body in bodies), 1 << 20):
        merged.engine.admit(message, merged.now)
    columns = {key + "s": [body[key] for body in bodies] for key in ("id", "track", "end")}
    batch.send(x=[body["x"] for body in bodies], **columns)
    for rig, size in (lone, 1), (merged, 1024), (batch, block_rows):
        rig.drain(size)
        rig.wait(11)

    keys = "kind", "track", "label", "frames", "best"
    news = [sorted(told(rig, *keys), key=lambda row: str(row[1])) for rig in (lone, merged, batch)]
    assert news[0] == news[1] == news[2]
    ends = [frames for kind, frames in told(lone, "kind", "frames") if kind == "end"]
    assert sum(ends) == sum(track is not None for _, track, _ in rows)
    assert told(lone, "kind").count(("verdict",)) == len(ends)


def test_a_bad_vector_does_not_vote_but_still_ends_its_track():
    rig = Rig()
    rig.send(x=[[0, 0], [np.nan, 0]], ids=[1, 2], tracks=[1, 1], ends=[False, True])
    rig.send(x=[[0, 0], [1]], ids=[3, 4], track=2, end=True)
    rig.send(x=[0, 0], id=5, track=3)
    rig.send(x=[1], id=6, track=3, end=True)
    rig.send(x=[0, 0], id=7, track=1.5)
    rig.send(x=[0, 0], id=8, track=4, end="yes")
    rig.send(track=4)

    assert rig.drain()["tracks"]["open"] == 0
    assert [row[1:] for row in told(rig) if row[0] == "end"] == [("ant", 1)] * 3
    assert {row_id for row_id, _ in rig.errors()} == {2, 4, 6, 7, 8, None}


def test_a_silent_track_ends_unless_the_daemon_was_not_listening():
    rig = Rig(tracks={"idle_seconds": 5.0})
    visit(rig, "aa", end=False)
    rig.wait(60, listening=False)
    rig.wait(4.9)
    assert told(rig) == []

    rig.wait(0.1)
    assert told(rig, "kind", "last_seen") == [("verdict", 1_000), ("end", 1_000)]


def test_the_longest_silent_track_makes_room(monkeypatch):
    rig = Rig(tracks={"max_open": 2})
    for track in 1, 2, 1, 3:
        status = visit(rig, "a", track, end=False)
    assert told(rig, "kind", "track") == [("verdict", 2), ("end", 2)]
    assert (status["tracks"]["open"], status["tracks"]["pushed_out"]) == (2, 1)

    monkeypatch.setattr("osnnd.engine.tracks.tracks._MOST_BYTES", 100_000)
    rig = Rig()
    rig.send(x=[FAR] * 10, ids=[*range(10)], tracks=[*range(10)], meta=bytes(30_000))
    assert rig.drain()["tracks"]["open"] == 3
    rig.send(x=[FAR] * 5_000, ids=[*range(5_000)], track=9)
    assert rig.drain()["tracks"]["open"] == 3


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_names_a_track_and_rejects_a_stranger(rule):
    random, centres = np.random.default_rng(0), 10 * np.eye(8)
    rows = np.repeat(centres[:6], 30, axis=0) + random.normal(size=(180, 8))
    limit = "auto" if rule == "cv" else None  # alone, that rule rejects only between classes
    options = FitOptions(rule=rule, max_distance=limit)
    rig = Rig(fit(rows, list(np.repeat([*"abcdef"], 30)), options)[0])
    for track in 2, 7:
        x = centres[track] + random.normal(size=(10, 8))
        rig.send(x=x.tolist(), ids=[*range(10)], track=track, end=True)
    rig.drain()

    ends = [label for kind, label in told(rig, "kind", "label") if kind == "end"]
    assert ends == ["c", None]


def test_a_track_follows_a_rename_and_a_swap():
    rig = Rig()
    visit(rig, "aaa", 1, end=False)
    visit(rig, "bbb", 2, end=False)
    rig.edit(edits.renamed(small_model(), "ant", "emmet"), renamed={"ant": "emmet"})
    visit(rig, "a", 1)
    rig.install(after := small_model("ant cat"))
    rig.wait(11)

    assert told(rig, "kind", "track", "label", "nearest")[2:] == [
        ("end", 1, "emmet", "emmet"),
        ("change", 2, None, None),
        ("end", 2, None, None),
    ]
    assert told(rig, "model")[-1] == (after.id,)


def test_a_stranger_who_is_enrolled_while_waiting_soon_gets_the_name():
    rig = Rig()
    visit(rig, "?" * 200, end=False)
    rig.edit(edits.enrolled(small_model(), "dana", np.array([FAR])))
    visit(rig, "?" * 4, end=False)

    assert told(rig) == [("verdict", None, 4), ("change", "dana", 204)]


def test_an_open_track_that_is_enrolled_gets_the_name_at_once():
    rig = Rig()
    visit(rig, "????", 1, end=False)
    visit(rig, "????", 2, end=False)
    taken = picked(rig, track=1)
    rig.edit(
        edits.enrolled(small_model(), "dana", taken.vectors), enrolled=taken, enrolled_as="dana"
    )
    rig.wait(11)

    assert told(rig, "kind", "track", "label")[2:] == [
        ("change", 1, "dana"),
        ("end", 1, "dana"),
        ("end", 2, None),
    ]


def test_erasing_a_resident_keeps_the_record_of_who_else_came():
    photos, met = (np.load(shared_file(f"data/orl-{name}.npz")) for name in ("dlib", "visits-dlib"))
    known, x, y = ["s01", "s02", "s03", "s04"], met["X"], met["y"]
    rows = np.concatenate([np.flatnonzero(photos["y"] == name)[:4] for name in known])
    # So strict that many of the residents' own visits are unknown.
    model, _ = fit(photos["X"][rows], photos["y"][rows].tolist(), FitOptions(threshold=0.5))
    for name in known:
        rig = Rig(model)
        rig.send(x=x.tobytes(), ids=[*range(len(x))], tracks=[row // 12 for row in range(len(x))])
        rig.drain()
        rig.wait(11)
        erased = erasure.trace(name, erasure.Outline.of(model), [])
        rig.edit(edits.without_class(model, name), erased=erased)

        gone = [y[int(one.id)] for one in rig.events[-1].sightings]
        left = [y[member.id] for member in rig.buffer.groups.pool.members.values()]
        assert name in gone
        assert name not in left
        assert len(gone) - gone.count(name) <= 0.05 * len(left)
        assert len(left) + len(gone) == told(rig, "kind", "label").count(("end", None))


def test_a_track_goes_on_from_a_blank_model_and_to_one_of_another_dimension():
    rig = Rig(edits.blank_model("euclidean", None))
    for dim in 2, 3, 3, 5:
        rig.send(x=[1] * dim, track=1)
    rig.drain()
    rig.install(small_model())
    visit(rig, "???", end=False)
    rig.install(small_model(dim=3))
    rig.wait(11)

    assert told(rig) == [("verdict", None, 4), ("end", None, 7)]
    assert rig.drain()["groups"]["kept"] == 0


def test_a_visit_is_one_sighting_however_long_it_is():
    rig = Rig(groups={"min_size": 3})
    assert visit(rig, "?" * 50, 1)["groups"]["kept"] == 1
    assert visit(rig, "aaaa?", 2)["groups"]["kept"] == 1
    for track in 3, 4, 5:
        visit(rig, "?" * 6, track, end=False)
        status = visit(rig, "?", track)

    (formed,) = (event for event in rig.events if isinstance(event, GroupFormed))
    assert [member["track"] for member in formed.members] == [1, 3, 4]
    assert told(rig, "group")[-4:] == [(None,), *[(formed.group,)] * 3]
    assert rig.engine.groups(rig.now)["groups"][0]["size"] == status["groups"]["kept"] == 4


def test_a_long_visit_with_wrong_answers_raises_no_alarm_but_as_many_vectors_do():
    def alarms(**keys):
        rig, random = Rig(world_model()), np.random.default_rng(0)
        rig.send(**traffic(random, 1_000, accuracy=0.95))
        rig.send(**traffic(random, 500, accuracy=0.3), **keys)
        rig.drain()
        return rig.alarms()

    assert alarms(track=1) == []
    assert ("alarm", "aks", None) in alarms(tracks=[*range(500)])


def test_a_truth_about_a_track_counts_once_and_judges_its_answer():
    rig = Rig(shadow=small_model("ant bee"))
    for track, frames in enumerate(["?aaab", "??a???", "bb?b"]):
        x = [PLACES[frame] for frame in frames]
        rig.send(x=x, ids=[*range(len(x))], track=track, end=True)  # each has the same ids
    rig.drain()

    assert [truth(rig, 0, "ant"), truth(rig, "1", False), truth(rig, 9, "ant")] == [(1, 0)] * 2 + [
        (0, 0)
    ]
    rig.send(track=2, truth="ant")
    drift = rig.drain()["drift"]
    assert [drift[key] for key in ("known_truths", "aks", "unknown_truths", "aus")] == [
        2,
        0.5,
        1,
        1,
    ]
    assert truth(rig, 2, "bee") == (1, 1)
    assert rig.drain()["drift"]["aks"] == 1


def test_a_truth_about_an_open_track_can_be_corrected_after_its_end():
    rig = Rig()
    rig.send(x=[[2, 2]] * 3, ids=[1, 2, 3], track=1)
    rig.drain()
    assert truth(rig, 1, "bee") == (1, 0)
    visit(rig, "aa")

    assert truth(rig, 1, "ant") == (1, 1)
    assert rig.drain()["drift"]["known_truths"] == 1


def test_a_truth_about_a_track_is_learnt_as_one_vector():
    visit(rig := Rig(learn={"from_truth": True}), "??????")
    truth(rig, 1, "ant")

    examples = rig.engine.truths_to_learn(rig.now).examples
    assert (examples.names, examples.vectors.tolist()) == (["ant"], [FAR])


def test_explain_shows_the_vector_that_stands_for_the_track():
    visit(rig := Rig(), "?baa?a")

    shown = rig.engine.explain_track("cam", "1", rig.now)

    assert [shown[key] for key in ("label", "id", "track", "frames")] == ["ant", "1.2", 1, 6]
    assert rig.engine.explain_track("yard", 1, rig.now) is None


def test_enrolment_takes_a_few_varied_frames_and_not_the_one_of_someone_else():
    rig, x = Rig(), FAR + np.random.default_rng(0).normal(size=(12, 2))
    x[5], x[:3] = CENTRES["ant"], x[0]
    visit(rig, "bbb", 7)  # an earlier use of the id
    rig.send(x=x.tolist(), ids=[*range(12)], track=7, end=True)
    rig.drain()

    taken = picked(rig, track=7)

    assert len(np.unique(taken.vectors, axis=0)) == len(taken.vectors) == 4
    assert np.abs(taken.vectors - FAR).max() < 5
    rig.edit(edits.enrolled(small_model(), "new", taken.vectors), enrolled=taken)
    assert rig.drain()["groups"]["kept"] == 0


def test_a_strangers_track_can_be_enrolled_after_its_frames_have_gone():
    rig = Rig()
    visit(rig, "????", 7)
    visit(rig, "aaaa", 8)
    rig.buffer.recent.clear()

    assert picked(rig, members=[{"track": "7"}]).vectors.tolist() == [FAR]
    with pytest.raises(Refused, match="No vector is kept for the track '8'"):
        picked(rig, track=8)
    visit(rig, "????", 7, source="yard")
    with pytest.raises(Refused, match="Name the source"):
        picked(rig, track=7)
    assert picked(rig, track=7, source="yard").names[0].source == "yard"
