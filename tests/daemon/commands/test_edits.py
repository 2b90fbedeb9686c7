"""Groups and live edits on a real daemon, a story a test."""

import json
import signal

import numpy as np
import pytest

from osnnd.client import Control
from osnnd.errors import Refused
from osnnd.model import fit, load, save
from tests.support import small_model

NAMES = ["ann", "bob", "cyd", "dana", "eve"]
FACES = dict(zip(NAMES, 6 * np.eye(5, 32), strict=True))


def photos(name, count, seed=0):
    random = np.random.default_rng([NAMES.index(name), seed])
    return (FACES[name] + 0.2 * random.normal(size=(count, 32))).astype("<f4")


def show(daemon, name, count, seed=0):
    """Send photos, and return what was published about them."""
    if getattr(daemon, "wired", None) is not daemon.process:
        daemon.wired, daemon.door = daemon.process, daemon.sender()
        daemon.news = daemon.listener("label/", "unknown/", "group/")
    told = []
    for n, x in enumerate(photos(name, count, seed)):
        daemon.door.send("door", id=f"{name}{n}", x=x.tobytes(), meta={"file": f"{name}{n}.jpg"})
        told.append(daemon.news.next())
        while told[-1]["topic"] != "unknown/door/" and not told[-1].get("label"):
            told.append(daemon.news.next())
    return told


def traces(daemon, vectors):
    content = daemon.stored_bytes()
    return sum(x.astype(kind).tobytes() in content for x in vectors for kind in ("<f4", "<f8"))


def test_a_door_camera_is_taught_from_nothing(new_daemon):
    daemon = new_daemon()
    daemon.configure(model=None)
    daemon.start()
    assert show(daemon, "ann", 3)[-1]["nearest"] is None
    assert daemon.ask("enroll", x=b"\0" * 8, **{"class": "ann"})["code"] == "bad_request"
    daemon.ctl("enroll", "ann", "--ids", "ann0", "ann1", "ann2")
    np.savez(daemon.folder / "bob.npz", X=photos("bob", 3))
    daemon.ctl("enroll", "bob", "--data", daemon.folder / "bob.npz")
    assert daemon.ask("enroll", x=photos("cyd", 3).tobytes(), **{"class": "cyd"})["added"] == 3
    assert daemon.ask("enroll", x=photos("cyd", 3).tobytes(), **{"class": "cyd"})["added"] == 0
    assert show(daemon, "ann", 1, seed=1)[-1]["label"] == "ann"
    assert "not a model" in daemon.ctl("export", daemon.folder / "bob.npz", expect=1).stderr

    told = show(daemon, "dana", 6)
    (news,) = [body for body in told if body["topic"] == "group/"]
    assert told[-1]["group"] == news["group"]
    assert "dana5.jpg" in daemon.ctl("groups").stdout
    assert daemon.stop() == 0
    assert "jpg" not in "".join(daemon.lines)

    daemon.start()
    assert show(daemon, "dana", 1, seed=1)[-1]["group"] == news["group"]
    command = "enroll", "dana", "--group", news["group"], "--exclude", "dana1", "dana2", "--json"
    reply = json.loads(daemon.ctl(*command).stdout)
    assert (reply["added"], reply["conflicts"], daemon.ask("groups")["groups"]) == (5, [], [])
    assert show(daemon, "dana", 1, seed=2)[-1]["label"] == "dana"

    twin = {"class": "robert", "x": photos("bob", 3, seed=1).tolist()}
    assert daemon.ask("enroll", **twin, dry_run=True)["conflicts"][0]["class"] == "bob"
    refusal = daemon.ask("enroll", **twin)
    assert (refusal["code"], "'bob'" in refusal["message"]) == ("conflict", True)
    assert daemon.ask("enroll", **twin, force=True)["previous"] == reply["model"]
    assert daemon.ask("rollback")["model"] == reply["model"]

    both = np.vstack([photos("eve", 4), -photos("eve", 3)])
    np.save(daemon.folder / "both.npy", both)
    command = "enroll", "eve", "--data", daemon.folder / "both.npy"
    assert "3 with the rows 4, 5, 6" in daemon.ctl(*command, expect=1).stderr
    assert "4 vector(s): 0, 1, 2, 3" in daemon.ctl(*command, "--dry-run").stdout
    with Control(daemon.control) as control:
        with pytest.raises(Refused) as refused:
            control.enroll("eve", x=both)
        assert refused.value.code == "mixed"
        assert control.enroll("eve", x=both, force=True)["parts"] == refused.value.details["parts"]
        control.rollback()

    said = daemon.ctl("erase", "bob").stdout
    assert ("untouched" in said, "kept unknown vector(s) that may be bob" in said) == (True, True)
    daemon.stop(signal.SIGKILL)
    assert daemon.start().ask("status")["classes"] == ["ann", "cyd", "dana"]
    assert traces(daemon, photos("bob", 3)) == 0 < traces(daemon, photos("cyd", 3))
    assert "'cyd', 'dana'" in daemon.ctl("rollback", expect=1).stderr  # it would go back to ann
    daemon.ctl("rollback", "--discard-edits")
    assert daemon.ask("status")["classes"] == ["ann"]
    assert daemon.ask("erase", **{"class": "ann"})["ok"]
    assert show(daemon, "ann", 1)[-1]["label"] is None


def test_erasure_reaches_every_byte_and_cannot_be_undone(new_daemon):
    def fitted(names):
        return fit(np.vstack([photos(n, 6) for n in names]), np.repeat(names, 6).tolist())[0]

    clean, full = fitted(NAMES[:2]), fitted(NAMES[:4])
    daemon = new_daemon(clean).start()
    show(daemon, "dana", 6)  # kept as unknown vectors, then on disk over a restart
    daemon.stop()
    leavers = np.vstack([photos("cyd", 6), photos("dana", 6)])
    assert traces(daemon, leavers) > 0
    daemon.start().reload(full)
    daemon.reload(fitted(NAMES[1:]), cmd="shadow")
    assert daemon.ask("rename", **{"from": "cyd", "to": 7})["changed"]
    daemon.ctl("merge", "dana", "7")
    assert daemon.ask("erase", **{"class": "dana"})["code"] == "not_found"

    reply = daemon.ask("erase", **{"class": 7})

    assert (reply["removed"], reply["shadow_stopped"], traces(daemon, leavers)) == (12, True, 0)
    history = daemon.ask("history")
    assert {entry["model"] for entry in history["history"]} == {reply["model"], clean.id}
    assert full.id not in json.dumps(history)
    assert daemon.reload(full, discard_edits=True)["code"] == "erased"
    assert daemon.reload(full, cmd="shadow")["code"] == "erased"
    daemon.ctl("export", daemon.folder / "kept.osnn")
    daemon.stop()
    assert traces(daemon, leavers) == 0

    save(full, daemon.model_file)
    status = daemon.start().ask("status")
    assert (status["startup"]["outcome"], status["model"]) == ("erased", reply["model"])
    while daemon.ask("rollback")["ok"]:
        assert daemon.ask("status")["classes"] == ["ann", "bob"]
    assert daemon.ask("reload", force=True)["model"] == full.id


def test_edits_are_not_dropped_by_accident(daemon):
    swaps, sender, other = daemon.listener("model/"), daemon.sender(), small_model("ant bee")
    sender.send(x=[0, 0], truth="ant")
    daemon.status_when(lambda status: status["drift"]["known_truths"])

    edited = json.loads(daemon.ctl("threshold", "0.5", "--json").stdout)["model"]

    status = daemon.ask("status")
    assert (swaps.next()["cause"], status["threshold"]) == ("threshold", 0.5)
    assert (status["unsaved_edits"], status["drift"]["known_truths"]) == (True, 1)
    assert daemon.ask("threshold", value=1.5)["code"] == "bad_request"
    assert daemon.ask("reload")["code"] == "unsaved_edits"
    daemon.reload(other, cmd="shadow")
    assert daemon.ask("promote", force=True)["code"] == "unsaved_edits"
    assert "Cannot write" in daemon.ctl("export", daemon.folder / "no/such", expect=1).stderr

    daemon.stop()
    save(other, daemon.model_file)
    status = daemon.start().ask("status")
    assert (status["model"], status["startup"]["outcome"]) == (edited, "unsaved_edits")
    assert status["drift"]["known_truths"] == 1

    daemon.ctl("export", daemon.folder / "edited.osnn")
    assert load(daemon.folder / "edited.osnn").id == edited
    assert daemon.ask("reload")["model"] == other.id
    daemon.ask("rename", **{"from": "ant", "to": "emu"})
    daemon.ctl("reload", "--discard-edits")
    assert daemon.ask("rollback")["ok"]
    assert daemon.ask("status")["unsaved_edits"]
