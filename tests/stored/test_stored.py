"""What each format version stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from osnnd.model import load, load_bytes, to_bytes
from osnnd.store.outbox import Outbox
from tests.support import small_model

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
each_version = pytest.mark.parametrize("stored", FOLDERS, ids=lambda folder: folder.name)


@each_version
def test_a_model_keeps_its_id_and_its_answers(stored):
    expected = json.loads((stored / "expected.json").read_text())
    for name, told in expected["models"].items():
        model = load(stored / f"{name}.osnn")

        found = model.search(np.array(expected["queries"]))

        assert {"id": model.id, "results": list(model.answer(found))} == told
        assert load_bytes(to_bytes(model)).id == model.id


@each_version
def test_a_state_folder_keeps_all_that_it_held(stored, new_daemon):
    expected = json.loads((stored / "expected.json").read_text())
    daemon = new_daemon(
        **{f"{key}__keep_seconds": 1e10 for key in ("feedback", "groups", "journal")}
    )
    shutil.copytree(stored / "state", daemon.state_dir)
    shutil.copy(stored / "configured.osnn", daemon.model_file)

    status = daemon.start().ask("status")

    assert (status["startup"]["outcome"], status["unsaved_edits"]) == ("stored", True)
    assert status["classes"] == ["ant", "bee", "cat", "eel"]
    assert (status["drift"]["known_truths"], bool(status["shadow"])) == (5, True)
    assert daemon.ask("history") == expected["history"]
    assert status["learn"]["rows"] == (0 if stored.name == "version-1" else 5)
    assert daemon.ask("groups")["groups"] == expected["groups"]["groups"] != []
    assert daemon.ask("rows", **{"class": "eel"})["total"] == 2
    assert daemon.ask("explain", source="cam", id="ant-0")["neighbours"][0]["row_id"] == 0
    if "journal" in expected:
        assert daemon.ask("journal") == expected["journal"]
        assert daemon.ask("explain", source="cam", track=7)["label"] == "bee"
    late = [{"source": "cam", "id": "ant-0", "truth": "ant"}]
    assert daemon.ask("feedback", items=late)["matched"] == 1
    assert daemon.reload(small_model("ant dog"), discard_edits=True)["code"] == "erased"
    assert daemon.ask("rollback")["model"] == expected["history"]["rollback_to"][0]


def test_an_outbox_keeps_its_messages(folder):
    shutil.copy(FOLDERS[1] / "state/outbox.sqlite", folder)

    bodies = [json.loads(row[-1]) for row in Outbox(folder).load()]

    assert [(body["kind"], body["label"]) for body in bodies] == [
        ("verdict", "bee"),
        ("end", "bee"),
    ]
