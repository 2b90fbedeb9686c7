"""Crashes, backups and the settings that a start cannot apply, on a real daemon."""

import json
import resource
import signal
import sqlite3
import time
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from osnnd.client import Control
from osnnd.errors import Refused
from osnnd.model import save
from osnnd.store.backup import restore
from osnnd.store.checkpoints import Checkpoints
from tests.support import CENTRES, large_model, run, small_model, with_table

STRANGERS = [[60 + n / 10, 60] for n in range(6)]


def teach(daemon):
    """An edit, results with and without their truth, and a group. Returns what it then holds."""
    daemon.ask("enroll", **{"class": "eel"}, x=[[-20, -20], [-21, -20]])
    sender = daemon.sender()
    sender.send(ids=list(range(4)), x=[CENTRES["ant"]] * 4, truths=["bee", None, None, None])
    sender.send(ids=list("abcdef"), x=STRANGERS, metas=[{"photo": n} for n in range(6)])
    daemon.status_when(lambda status: status["groups"]["kept"] == 6)
    return held(daemon)


def held(daemon):
    status, groups = daemon.ask("status"), daemon.ask("groups")["groups"]
    return (
        [status["model"], status["feedback"]["pending"], status["drift"]["known_truths"]],
        [(group["group"], group["members"]) for group in groups],
        [(entry["cause"], entry.get("class")) for entry in daemon.ask("history")["history"]],
    )


def corrects_the_mistake(daemon):
    reply = daemon.ask("feedback", items=[{"source": "cam", "id": 0, "truth": "ant"}])
    return (reply["corrected"], daemon.ask("status")["drift"]["aks"]) == (1, 1)


def wait_for_a_checkpoint(daemon, after):
    def saved_at(name):
        return Checkpoints(daemon.state_dir, name).load()[0][-1]["time"]

    def stored_truths():
        with closing(sqlite3.connect(daemon.state_dir / "state.sqlite")) as db:
            return b'"known_truths": 1' in b"".join(*db.execute("SELECT content FROM snapshots"))

    daemon.status_when(lambda _: min(map(saved_at, ("pending", "groups"))) > after)
    daemon.status_when(lambda _: stored_truths())


def test_a_kill_loses_nothing_that_a_checkpoint_has_and_is_told(daemon):
    assert daemon.ask("status")["startup"]["unclean"] is False
    teach(daemon)
    began = time.time()
    daemon.sender().send(id="last", x=[60, 60.1])
    daemon.status_when(lambda status: status["groups"]["kept"] == 7)
    before = held(daemon)
    wait_for_a_checkpoint(daemon, began)

    daemon.stop(signal.SIGKILL)

    startup = daemon.start().ask("status")["startup"]
    assert (startup["unclean"], startup["last_checkpoint"] > began) == (True, True)
    assert "did not stop cleanly" in daemon.ctl("status").stdout
    assert held(daemon) == before
    assert before[2][0] == ("enroll", "eel")
    assert corrects_the_mistake(daemon)
    daemon.stop()
    assert daemon.start().ask("status")["startup"]["unclean"] is False


def test_a_backup_of_a_daemon_with_a_full_disk_is_restored_whole(new_daemon):
    daemon, heir = new_daemon().start(), new_daemon()
    before, file = teach(daemon), daemon.folder / "door.backup"
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    daemon.ctl("backup", file)
    restored = run("osnnd", "restore", file, "--state-dir", heir.state_dir)

    assert "point state_dir at this folder" in restored.stdout
    assert held(heir.start()) == before
    assert corrects_the_mistake(heir)
    assert not heir.ask("status")["startup"]["unclean"]
    assert heir.ask("rollback")["model"] == small_model().id
    heir.stop()
    files = [file, *(path for path in heir.state_dir.rglob("*") if path.is_file())]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert "not a backup" in daemon.ctl("backup", daemon.model_file, expect=1).stderr
    assert "The copy is whole" in daemon.ctl("export", daemon.folder / "copy.osnn").stderr


def test_a_backup_is_of_one_moment_and_restore_takes_nothing_less(new_daemon, folder):
    model, file = large_model(40_000, 128), folder / "backup"
    daemon = new_daemon(model, state__keep_models=1).start()
    pieces = [daemon.ask("backup")]
    daemon.reload(small_model(dim=128))
    while pieces[-1]["data"]:
        pieces.append(daemon.ask("backup", backup=pieces[0]["backup"]))
    file.write_bytes(whole := b"".join(piece["data"] for piece in pieces))

    assert (len(pieces) > 2, restore(file, folder / "new")) == (True, model.id)
    with pytest.raises(Refused, match="not empty"):
        restore(file, folder / "new")
    for damaged in (whole[:-100], whole[:-9_000] + b"?" + whole[-8_999:], b""):
        file.write_bytes(damaged)
        with pytest.raises(Refused, match="Copy it again"):
            restore(file, folder / "other")
    file.write_bytes(whole)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("../outside", "")
    with pytest.raises(Refused, match="does not know"):
        restore(file, folder / "other")
    assert list((folder / "other").iterdir()) == []

    unfinished = daemon.ask("backup")["backup"]
    daemon.ask("erase", **{"class": "ant"})
    assert daemon.ask("backup", backup=unfinished)["code"] == "not_found"


def test_a_restart_refuses_other_input_as_reload_does(daemon):
    daemon.stop()
    save(other := small_model(dim=3), daemon.model_file)
    save(other, by_hand := daemon.folder / "other.osnn")

    status = daemon.start().ask("status")

    assert (status["model"], status["startup"]["outcome"]) == (small_model().id, "incompatible")
    assert daemon.reload(other)["code"] == "incompatible"
    daemon.stop()
    assert "--force" in run("osnnd", "run", by_hand, "--config", daemon.config, expect=1).stderr


def test_a_daemon_taught_from_nothing_follows_its_settings_or_says_why_not(new_daemon):
    daemon = new_daemon()
    daemon.configure(model=None)
    daemon.start()
    assert "not named yet" in daemon.ask("enroll", **{"class": "stray"}, x=[1, 2, 3])["needs"]
    daemon.ask("erase", **{"class": "stray"})
    assert daemon.ask("status")["dim"] is None
    daemon.ask("enroll", **{"class": "ant"}, x=[[0, 0], [0, 1]])
    daemon.stop()
    daemon.configure(empty__max_distance=1.5)

    message = daemon.start().ask("status")["startup"]["message"]

    assert "`osnnctl threshold --max-distance 1.5` applies it" in message
    reply = json.loads(daemon.ctl("threshold", "0.5", "--max-distance", "1.5", "--json").stdout)
    assert (reply["threshold"], reply["max_distance"]) == (0.5, 1.5)
    assert daemon.ask("threshold", value="auto")["threshold_source"] == "estimated"
    assert daemon.ask("threshold")["code"] == "bad_request"


def test_a_name_has_one_spelling_and_erasure_reaches_every_place_that_holds_it(new_daemon):
    rows = np.repeat([[0, 0], [10, 0], [0, 10], [10, 10]], 2, axis=0) + np.tile(
        [[0], [0.5]], (4, 1)
    )
    old = small_model("ant bee cat dog")
    header = old.header.changed(classes=("Zoe\u0308 ", "Zo\u00eb", "cat", "dog"), rows=8)
    stored = with_table(replace(old, header=header), rows.astype("<f4"), np.repeat(np.arange(4), 2))
    daemon = new_daemon(stored).start()
    daemon.sender().send(ids=[1, 2], x=[[0, 0], [90, 90]], truths=[None, "Yann"])
    daemon.status_when(lambda status: status["unseen_truths"])

    with Control(daemon.control) as control:
        assert len(control.status()["classes"]) == 4
        assert control.enroll("\u00a0cat\0", [[0, 10.2]])["class"] == "cat"
        control.enroll(" Xavier ", [[-30, -30]])
        control.rollback()
        with pytest.raises(Refused, match="blank"):
            control.rename("cat", " ")
        removed = [control.erase(name)["removed"] for name in ("Xavier", "Yann", "Zoe\u0308")]
        control.feedback([("cam", 1, "Zo\u00eb"), ("cam", 2, "Xavier")])

        assert (removed, control.status()["classes"]) == ([0, 0, 4], ["cat", "dog"])
        assert control.explain(1, "cam")["label"] == ""
    daemon.stop(signal.SIGKILL)
    content = daemon.stored_bytes()
    assert [name for name in (b"Xavier", b"Yann", b"Zoe\\u", b"Zo\\u") if name in content] == []


def test_a_truth_that_overtakes_its_vector_waits_for_it(new_daemon):
    daemon = new_daemon(large_model(20_000, 64), input__socket="pull").start()
    x = np.random.default_rng(0).normal(size=(5_000, 64)).astype("<f4")
    daemon.sender().send(ids=list(range(5_000)), x=x.tobytes())
    daemon.status_when(lambda status: status["received"])

    reply = daemon.ask("feedback", items=[{"source": "cam", "id": 4_999, "truth": "ant"}])

    assert reply["matched"] + reply["waiting"] == 1
    assert daemon.status_when(lambda s: s["feedback"]["matched"])["feedback"]["unmatched"] == 0
    assert "No truth matched" in daemon.ctl("feedback", "none", "ant", expect=1).stderr


def test_each_send_has_ids_of_its_own_also_after_a_restart(daemon):
    np.save(rows := daemon.folder / "rows.npy", np.zeros((3, 2)))

    def first_id(*options):
        return json.loads(daemon.ctl("send", rows, "--json", *options).stdout)["first_id"]

    assert first_id() == 0
    daemon.stop()
    daemon.start()
    assert (first_id(), daemon.ask("send", source="other", count=1)["first_id"]) == (3, 0)
    assert daemon.ask("status")["feedback"]["pending"] == 6
