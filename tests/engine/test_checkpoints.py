"""A snapshot and its changes give back what the engine held."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.recfunctions import append_fields, repack_fields

from osnnd.errors import Refused
from osnnd.model import edits
from osnnd.model.edits import erasure
from osnnd.store.snapshots import pack, read_snapshot, unpack, write_snapshot
from tests.engine.rig import Rig
from tests.support import CENTRES, small_model


def through_disk(snapshot):
    write_snapshot(snapshot, file := io.BytesIO())
    return read_snapshot(io.BytesIO(file.getvalue()), "The snapshot")


class Checkpointed(Rig):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.settings, self.saved = settings, {}
        self.checkpoint()

    def checkpoint(self):
        """Returns how many bytes of changes were saved."""
        self.drain()
        size = 0
        for name, part in self.engine.stateful_parts().items():
            changes = part.changes(self.now) if name in self.saved else None
            if changes is None:
                self.saved[name] = [through_disk(part.snapshot())]
            elif changes:
                size += len(packed := b"".join(pack(changes)))
                self.saved[name].append(unpack(memoryview(packed)))
            part.mark_saved(whole=changes is None)
        return size

    def restarted(self, **settings):
        rig = Rig(self.engine.served.active, **self.settings | settings)
        rig.now = self.now
        for name, part in rig.engine.stateful_parts().items():
            part.restore(self.saved[name], rig.now)
        rig.engine.restore(through_disk(self.engine.snapshot()))
        return rig


def held(rig):
    """All that can be asked of the pending results and the groups. Asking changes them."""
    recent, kept = rig.engine.stateful_parts()["pending"], rig.buffer
    pool = kept.groups.pool
    return (
        recent.counts(rig.now)["pending"],
        [recent.explain("cam", row_id, rig.now) for row_id in range(40)],
        rig.feedback(range(40), "ant"),
        rig.drain()["drift"]["aks"],
        [(g["group"], g["size"], g["members"]) for g in kept.listing()],
        list(pool.members.values()),
        pool.vectors[pool.slots()].tolist(),
    )


STEPS = ["known", "strangers", "truth", "rename", "wait", "drop", "checkpoint", "checkpoint"]


@settings(max_examples=max(40, settings().max_examples // 5))
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 35)), max_size=25))
def test_a_restart_after_a_checkpoint_holds_what_the_engine_held(steps):
    limits = {"keep_seconds": 100}
    rig = Checkpointed(feedback=limits | {"max_pending": 30}, groups=limits | {"max_vectors": 100})
    for step, n in steps:
        active = rig.engine.served.active
        if step == "known":
            rig.send(ids=list(range(n, n + 5)), x=[CENTRES["ant"]] * 5)
        elif step == "strangers":
            x = [[60 * (n % 3 + 1) + row / 100, 60] for row in range(n + 1)]
            rig.send(ids=list(range(n + 1)), x=x, metas=[{"photo": n}] * len(x))
        elif step == "truth":
            rig.send(id=n, truth=["ant", "bee", "eel"][n % 3])
        elif step == "rename" and f"name {n}" not in active.code_of:
            old = active.header.classes[0]
            rig.edit(edits.renamed(active, old, f"name {n}"), renamed={old: f"name {n}"})
        elif step == "wait":
            rig.wait(2 * n)
        elif step == "drop" and (groups := rig.buffer.listing()):
            rig.buffer.drop(groups[0]["group"])
        elif step == "checkpoint":
            rig.checkpoint()
        rig.drain()
    rig.checkpoint()

    assert held(rig.restarted()) == held(rig)


def test_a_checkpoint_costs_what_has_changed_and_not_what_is_held():
    rig = Checkpointed()
    strangers = np.random.default_rng(0).uniform(100, 200, (20_000, 2)).astype("<f4")
    rig.send(ids=list(range(20_000)), x=strangers.tobytes())
    assert rig.checkpoint() > 1_000_000
    assert rig.checkpoint() == 0

    rig.send(id="one more", x=CENTRES["ant"])
    rig.send(id=7, truth=False)
    assert 0 < rig.checkpoint() < 2_000


def test_a_forgotten_vector_does_not_stay_in_the_saved_changes():
    rig = Checkpointed(groups={"keep_seconds": 60})
    rig.send(x=[60, 60])
    for _ in range(3):
        rig.checkpoint()
        assert any(len(step["vectors"]) for step in rig.saved["groups"]) == (rig.now < 1_120)
        rig.wait(60)


@pytest.mark.parametrize(("limit", "matched"), [(10_000, 3_000), (10, 10)])
def test_pending_results_are_restored_within_the_present_limit(limit, matched):
    rig = Checkpointed()
    rig.send(ids=list(range(3000)), x=bytes(24_000))
    rig.checkpoint()

    restarted = rig.restarted(feedback={"max_pending": limit})

    assert restarted.feedback(range(3000), "ant")["matched"] == matched
    assert restarted.drain()["drift"]["sources"]["cam"]["known_truths"] == min(1000, matched)


@pytest.mark.parametrize(
    "change",
    [
        lambda records: append_fields(records, "later", np.ones(len(records)), usemask=False),
        lambda records: repack_fields(records[list(records.dtype.names[::-1])]),
    ],
    ids=["a field more", "another order"],
)
def test_stored_results_are_read_by_the_names_of_their_fields(change):
    rig = Checkpointed()
    rig.send(ids=list(range(7)), x=[CENTRES["ant"]] * 7)
    rig.checkpoint()
    rig.saved["pending"][-1]["records"] = change(rig.saved["pending"][-1]["records"])

    assert held(rig.restarted()) == held(rig)


def test_a_checkpoint_from_before_an_erasure_does_not_bring_the_class_back():
    rig = Checkpointed()
    rig.send(ids=[0, 1], x=[CENTRES["ant"], [60, 60]])
    rig.checkpoint()
    restarted = Rig()
    erase_ant(restarted)
    parts = restarted.engine.stateful_parts()

    parts["pending"].restore(rig.saved["pending"], rig.now)
    restarted.engine.restore(None)

    assert restarted.engine.explain("cam", 0, rig.now)["label"] == ""
    with pytest.raises(Refused, match="before the last erasure"):
        parts["groups"].restore(rig.saved["groups"], rig.now)


def erase_ant(rig):
    traced = erasure.trace("ant", erasure.Outline.of(small_model()), [])
    rig.edit(edits.without_class(small_model(), "ant"), erased=traced)


@pytest.mark.parametrize("name", Rig().engine.stateful_parts())
def test_an_erasure_reaches_every_stateful_part(name):
    rig = Rig(small_model(threshold=0.1), learn={"from_truth": True})
    poor_frame = np.array([-1.25, -1.75])
    rig.send(ids=[0, 1], x=[CENTRES["ant"], poor_frame.tolist()], metas=[None, "a photo"])
    rig.send(id=2, x=CENTRES["ant"], meta="a photo", track=1, end=True)
    rig.drain()

    def traces():
        saved = b"".join(pack(rig.engine.stateful_parts()[name].snapshot()))
        return [trace for trace in (b"\xa3ant", b"a photo", poor_frame.tobytes()) if trace in saved]

    assert bool(traces()) == (name != "tracks")  # an ended track holds only ids and times
    erase_ant(rig)
    assert traces() == []
