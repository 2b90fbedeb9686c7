"""Curating the rows of a running daemon."""

import json
import signal

import numpy as np
import pytest

from osnnd.client import Control
from osnnd.errors import Refused
from osnnd.model import load, save
from tests.support import large_model, run, small_model


def listed(control, name, key="row_id"):
    return [row.get(key) for row in control.rows(name)["rows"]]


def test_the_photo_behind_a_wrong_answer_is_found_and_dropped(daemon):
    labels, sender = daemon.listener("label/"), daemon.sender()
    with Control(daemon.control) as control:
        sender.send(id="frame-1", x=[0.1, 0.2], meta={"photo": b"\xff\xd8"})
        labels.take(1)
        (wrong,) = control.enroll("bee", members=["frame-1"], force=True)["row_ids"]
        sender.send(id="frame-2", x=[0.1, 0.21])
        labels.take(1)

        nearest = control.explain("frame-2", "cam")["neighbours"][0]
        (suspect,) = control.audit()["rows"]
        assert (nearest["row_id"], nearest["meta"]) == (wrong, {"photo": b"\xff\xd8"})
        assert (suspect["source"], suspect["id"], suspect["looks_like"]) == (
            "cam",
            "frame-1",
            "ant",
        )
        assert "cam/frame-1" in daemon.ctl("explain", "frame-2", "--source", "cam").stdout
        assert "cam/frame-1" in daemon.ctl("audit").stdout

        assert json.loads(daemon.ctl("move", str(wrong), "ant", "--json").stdout)["moved"] == 1
        assert json.loads(daemon.ctl("rows", "ant", "--json").stdout)["rows"][3]["row_id"] == wrong
        assert "Removed 2 row" in daemon.ctl("remove", f"0,{wrong}").stdout
        assert listed(control, "ant", "origin") == ["fitted"] * 2
        control.rollback()
        assert listed(control, "ant") == [0, 1, 2, wrong]
        assert control.rows("ant", offset=1, limit=2)["rows"] == control.rows("ant")["rows"][1:3]


def test_row_ids_outlast_a_crash_and_an_export_and_a_rollback_frees_none(daemon):
    with Control(daemon.control) as control:
        assert control.enroll("dog", [[40, 40]])["row_ids"] == [9]
        control.rollback()
        assert control.remove([3, 4, 5])["classes_ended"] == ["bee"]
    daemon.stop(signal.SIGKILL)

    with Control(daemon.start().control) as control:
        control.enroll("dog", [[40, 40], [41, 40]], ids=["a", None], metas=[None, {"n": 1}])
        control.export(daemon.folder / "out.osnn")
        assert (listed(control, "dog", "id"), listed(control, "dog", "meta")) == (
            ["a", None],
            [None, {"n": 1}],
        )
        for refused, code in (
            (lambda: control.remove([0, 9]), "not_found"),
            (lambda: control.rows("bee"), "not_found"),
            (lambda: control.move(0, " "), "bad_request"),
            (lambda: control.enroll("eel", [[9, 90]], metas=[1, 2]), "bad_request"),
            (lambda: control.enroll("eel", [[9, 90]], metas=[bytes(70_000)]), "too_large"),
            (
                lambda: control.request("enroll", x=[9, 90], ids=1, **{"class": "eel"}),
                "bad_message",
            ),
        ):
            with pytest.raises(Refused) as refusal:
                refused()
            assert refusal.value.code == code

    assert load(daemon.folder / "out.osnn").table.row_ids.tolist() == [0, 1, 2, 6, 7, 8, 10, 11]


def test_fit_and_enroll_keep_an_id_and_a_meta_from_a_file(new_daemon, folder):
    rows = "".join(
        f"{i}.jpg,{'ab'[i // 6]},day {i % 2},{i // 6 * 50 + i % 6},1\n" for i in range(12)
    )
    (table := folder / "faces.csv").write_text(f"photo,label,when,p,q\n{rows}odd.jpg,b,,2.5,1\n")
    (more := folder / "more.csv").write_text("photo,p,q\nnew.jpg,200,1\n")

    fitted = run("osnnd", "fit", table, "-o", folder / "m.osnn", "--id", "photo", "--meta", "when")
    (suspect,) = json.loads(run("osnnd", "audit", folder / "m.osnn", "--json").stdout)["rows"]
    daemon = new_daemon(load(folder / "m.osnn")).start()
    daemon.ctl("enroll", "c", "--data", more, "--meta", "photo")

    assert "1 of 13 rows checked look misfiled. `osnnd audit" in fitted.stderr
    assert (suspect["id"], suspect["looks_like"], "meta" in suspect) == ("odd.jpg", "a", False)
    with Control(daemon.control) as control:
        assert listed(control, "a", "meta")[:2] == [{"when": "day 0"}, {"when": "day 1"}]
        assert listed(control, "c", "meta") == [{"photo": "new.jpg"}]


@pytest.mark.parametrize("rows", [0, 5_000, 70_000], ids=["one file", "segments", "mapped"])
def test_no_byte_of_what_is_erased_stays_and_the_rest_is_backed_up(new_daemon, folder, rows):
    model = large_model(rows, 128) if rows else small_model(dim=128)
    daemon = new_daemon(model, state__keep_models=2).start()
    secret = np.random.default_rng(1).normal(9, size=(4, 128)).astype(np.float32)
    metas = [f"private photo {i}" for i in range(4)]

    def traces():
        stored = daemon.stored_bytes()
        return [
            x.tobytes() in stored or meta.encode() in stored
            for x, meta in zip(secret, metas, strict=True)
        ]

    with Control(daemon.control) as control:
        ids = control.enroll("dana-secret", secret, metas=metas)["row_ids"]
        control.export(with_dana := folder / "dana.osnn")
        assert control.remove([ids[0], 1], for_good=True)["removed"] == 2
        assert traces() == [False, True, True, True]
        assert model.rows[1].tobytes() not in daemon.stored_bytes()
        with pytest.raises(Refused, match="erased"):
            control.reload(with_dana, discard_edits=True)

        control.remove(ids[1])  # and then the models that held this row leave the history
        control.rename("ant", "yak")
        control.rename("yak", "ant")
        assert control.erase("dana-secret")["not_deleted"] == []
        assert traces() == [False] * 4
        assert b"dana-secret" not in daemon.stored_bytes()
        control.enroll("eel", -secret)
        backup = control.backup(folder / "backup")

    restored = new_daemon(model)
    assert (
        run("osnnd", "restore", folder / "backup", "--state-dir", restored.state_dir).returncode
        == 0
    )
    assert restored.start().ask("status")["model"] == backup["model"]


@pytest.mark.parametrize("rows", [0, 5_000], ids=["one file", "segments"])
def test_rows_that_were_removed_can_still_be_erased(new_daemon, rows):
    daemon = new_daemon(large_model(rows, 128) if rows else small_model(dim=128)).start()
    secret = np.random.default_rng(1).normal(9, size=(9, 128)).astype(np.float32)

    def traces():
        return [place for place, x in enumerate(secret) if x.tobytes() in daemon.stored_bytes()]

    with Control(daemon.control) as control:
        first = control.enroll("visitor", secret[:2])["row_ids"]
        control.enroll("visitor", secret[2:4])
        control.remove(first)
        control.rename("visitor", "dana")
        control.erase("dana")
        assert (traces(), b"visitor" in daemon.stored_bytes()) == ([], False)

        stray, one, *rest = control.enroll("eve", secret[4:], force=True)["row_ids"]
        control.move(stray, "ant")
        control.remove([one, *rest])
        assert control.remove(one, for_good=True)["removed"] == 1
        assert 5 not in traces()
        control.erase("eve")
        assert traces() == [4]


def test_segments_are_joined_after_the_reply_without_a_swap(new_daemon):
    daemon = new_daemon(large_model(5_000, 128), state__keep_models=1).start()
    random = np.random.default_rng(0)

    with Control(daemon.control) as control:
        reply = control.enroll("dog", random.normal(9, size=(400, 128)))
        assert daemon.logged("done", command="join")["changed"] is False
        assert (control.status()["model"], len(control.history()["history"])) == (reply["model"], 2)
        assert listed(control, "dog") == reply["row_ids"]

    assert len(list(daemon.state_dir.glob("models/*.segment"))) == 1


def test_a_damaged_segment_is_mended_from_the_configured_file(new_daemon):
    daemon = new_daemon(small_model(dim=128)).start()
    daemon.stop()
    save(large_model(70_000, 128), daemon.model_file)
    daemon.start()
    edited = daemon.ask("rename", **{"from": "ant", "to": "yak"})["model"]
    daemon.stop()
    (segment,) = daemon.state_dir.glob("models/*.segment")
    with segment.open("r+b") as file:
        file.seek(9_000_000)
        file.write(b"damage")

    assert daemon.start().ask("status")["model"] == edited
