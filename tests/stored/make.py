"""Store today's formats as a new fixture: python -m tests.stored.make FOLDER

Never remake an old one. It stands for what users have on their disks.
"""

import json
import shutil
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

from osnnd.model import FitOptions, fit, save
from osnnd.model.edits import enrolled
from osnnd.model.edits.rows import moved, without_rows
from osnnd.model.segment import Note
from osnnd.model.segment_file import save_segment
from tests.support import Daemon, small_model

MODELS = {
    "plain": FitOptions(),
    "whitened": FitOptions(scale="whiten", rule="relative", max_distance="auto", target_aus=0.8),
    "variant": FitOptions(metric="cosine", scale="standard", rule="medmin", embedder="made-up"),
}


def store_models(folder):
    random, codes = np.random.default_rng(0), np.arange(60) % 4
    X = random.normal(size=(4, 3))[codes] + random.normal(size=(60, 3)) / 4
    queries, told = (X[:8] + random.normal(size=(8, 3)) / 2).round(2), {}
    for name, options in MODELS.items():
        labels, groups = ["abcd"[code] for code in codes], np.arange(60) // 12
        unknowns = 3 * random.normal(size=(30, 3)) if name == "variant" else None
        model, _ = fit(X, labels, options, features=list("xyz"), groups=groups, unknowns=unknowns)
        save(model, folder / f"{name}.osnn")
        found = model.search(queries)
        told[name] = {"id": model.id, "results": list(model.answer(found))}
    told["segmented"] = store_segments(model, X, queries, folder)
    return {"queries": queries.tolist(), "models": told}


def store_segments(model, X, queries, folder):
    """A model as the state folder keeps a large one, with a row added, moved and removed."""
    with mock.patch("osnnd.model.row_table.SMALL_BYTES", 0):
        model = enrolled(model, "e", -X[:2], [Note("cam", 7, b"\x81\xa1n\x01"), Note()])
        model = without_rows(moved(model, np.array([0]), "b"), np.array([1]))
    for segment in model.table.segments:
        save_segment(segment, folder)
    save(model, folder / "segmented.osnn", by_segments=True)
    return {"id": model.id, "results": list(model.answer(model.search(queries)))}


def store_state(daemon, folder):
    """An erasure, an edit, a shadow, learnt rows, results that wait for theirs, and a group.

    Also a visit, in the journal and in the outbox.
    """
    labels, sender = daemon.start().listener("label/"), daemon.sender()
    assert daemon.ask("erase", **{"class": "dog"})["ok"]
    assert daemon.ask("enroll", **{"class": "eel"}, x=[[-20, -20], [-21, -20]])["ok"]
    assert daemon.reload(small_model("ant bee"), cmd="shadow")["ok"]
    for number in range(6):
        sender.send(id=f"ant-{number}", x=[number / 10, 0], truth="ant" if number > 1 else None)
        sender.send(id=f"stranger-{number}", x=[60 + number / 10, 60], meta={"photo": number})
    sender.send(id="learnt", x=[-30, 30], truth="cat")
    sender.send(ids=["frame-1", "frame-2"], x=[[10, 0]] * 2, track=7, end=True, meta="a visit")
    labels.take(15)
    daemon.status_when(lambda status: status["webhooks"][0]["queued"] == 2)
    assert daemon.ask("learn", action="now")["learn"]["rows"]
    for old, new in ("eel", "elk"), ("elk", "eel"):  # each reply waits for a checkpoint
        assert daemon.ask("rename", **{"from": old, "to": new})["ok"]
    told = {name: daemon.ask(name) for name in ("history", "groups", "journal")}
    daemon.stop(signal.SIGKILL)  # which leaves the logs of changes
    shutil.copytree(daemon.state_dir, folder / "state")
    shutil.copy(daemon.model_file, folder / "configured.osnn")
    return told


def main(folder):
    folder.mkdir()
    with (
        TemporaryDirectory(prefix="osnnd-") as home,
        closing(Daemon(Path(home), small_model("ant bee cat dog"))) as daemon,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        daemon.configure(learn__from_truth=True, webhook__url=url)
        told = store_models(folder) | store_state(daemon, folder)
    (folder / "expected.json").write_text(json.dumps(told) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
