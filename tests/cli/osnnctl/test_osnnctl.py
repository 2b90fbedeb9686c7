import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import zmq
from typer.testing import CliRunner

from osnnd.cli.osnnctl import app
from tests.support import (
    FAR,
    once_connected,
    program,
    run,
    run_json,
    running,
    saved,
    shared_file,
    small_model,
)

SECOND = small_model("ant bee cat dog")


def test_the_daemon_is_found_in_every_way_and_options_go_before_or_after(new_daemon):
    named, default = new_daemon().start(), new_daemon(control__bind=None).start()
    misleading = {**os.environ, "OSNND_CONTROL": default.control}

    def found(*arguments, **options):
        return json.loads(run("osnnctl", *arguments, **options).stdout)["run"]

    assert {
        found("--control", named.control, "--json", "status", env=misleading),
        found("status", "--control", named.control, "--config", default.config, "--json"),
        found("--json", "status", "--config", named.config, "--timeout", 9, env=misleading),
        found("status", "--json", env={**os.environ, "OSNND_CONTROL": named.control}),
    } == {named.ready["run"]}
    assert found("status", "--json") == default.ready["run"]
    assert found("status", "--json", "--config", default.config) == default.ready["run"]


def test_the_model_commands_say_what_they_did(daemon):
    saved(SECOND, daemon.folder)
    first = small_model().id

    assert SECOND.id in daemon.ctl("reload", f"{SECOND.id}.osnn", cwd=daemon.folder).stdout
    assert f"Serving {first}" in daemon.ctl("rollback").stdout
    assert "Already serving" in daemon.ctl("reload").stdout
    assert "Shadowing" in daemon.ctl("shadow", daemon.folder / f"{SECOND.id}.osnn").stdout
    assert f"{SECOND.id} agreed on 0 of 0" in daemon.ctl("status").stdout
    assert f"Serving {SECOND.id}" in daemon.ctl("promote").stdout
    assert "No shadow" in daemon.ctl("shadow", "--stop").stdout
    assert "promote" in daemon.ctl("history").stdout.splitlines()[1]


def test_enroll_takes_the_rows_of_others_only_on_purpose(daemon):
    (daemon.folder / "rows.csv").write_text("x,z,label\n50,50,dana\n51,50,dana\n50,51,eve\n")

    def enroll(*words):
        rest = "--data", str(daemon.folder / "rows.csv"), "--dry-run", "--force", "--json"
        result = CliRunner().invoke(app, ["--control", daemon.control, "enroll", *words, *rest])
        return result.exception or json.loads(result.stdout)["added"]

    assert (enroll("dana"), enroll("fay", "--all-rows")) == (2, 3)
    assert "only: 'dana', 'eve'" in str(enroll("fay"))


def test_exit_codes_tell_refused_usage_unreachable_and_unanswered_apart(daemon):
    refused = daemon.ctl("reload", daemon.config, "--json", expect=1)
    assert json.loads(refused.stdout)["code"] == "bad_model"
    assert "Still serving" in refused.stderr

    daemon.ctl("status", "--timeout", 0, expect=2)

    nowhere = f"ipc://{daemon.folder}/nowhere"
    assert (
        nowhere in run("osnnctl", "status", "--control", nowhere, "--timeout", 0.1, expect=3).stderr
    )

    daemon.socket(zmq.ROUTER).bind(nowhere)
    once_connected(lambda: run("osnnctl", "reload", "--control", nowhere, "--timeout", 1, expect=4))


@pytest.mark.parametrize("socket", ["sub", "pull"])
def test_send_gets_every_row_answered_through_a_small_queue(new_daemon, socket):
    daemon = new_daemon(input__socket=socket, input__queue_bytes=30_000).start()
    rows = "0,0,ant\n" * 15_000 + "500,-300,elk\n" * 5_000
    (daemon.folder / "rows.csv").write_text(rows)

    sent = daemon.ctl("send", daemon.folder / "rows.csv", "--truth", "--json")

    assert json.loads(sent.stdout) == {
        "ok": True,
        "sent": 20_000,
        "labelled": 15_000,
        "unknown": 5_000,
        "first_id": 0,
    }
    assert "AKS 1.000" in daemon.ctl("status").stdout


def test_send_keeps_to_its_rate_and_reports_refused_rows(new_daemon):
    daemon = new_daemon(small_model("bee cat", metric="cosine")).start()
    np.savez(daemon.folder / "rows.npz", X=[[1, 0]] * 20 + [[0, 0]])
    command = ["--control", daemon.control, "send", str(daemon.folder / "rows.npz"), "--rate", "10"]
    began = time.monotonic()

    refusal = CliRunner().invoke(app, command).exception

    assert "refused 1 of 21 rows. Row 20" in str(refusal)
    assert time.monotonic() - began >= 2  # over the second that connecting may take


@pytest.mark.parametrize("as_json", [False, True])
def test_tail_prints_any_name_and_meta_as_text(daemon, as_json):
    command = [program("osnnctl"), "--control", daemon.control, "tail", "unknown/", "-n", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(command + ["--json"] * as_json, **pipes) as tail:
        assert "Listening" in tail.stderr.readline()
        meta = {"\1": [b"\1", float("nan")]}
        daemon.sender().send("\x1b[2J", ids=[1, "\x9b\n"], x=[[0, 0], FAR], metas=[0, meta])
        (line,) = tail.stdout.read().splitlines()

    assert line.isprintable()
    if as_json:
        assert (json.loads(line)["id"], json.loads(line)["meta"]) == (
            "\x9b\n",
            {"\1": ["01", None]},
        )


def test_real_intents_stream_through_a_swap_and_equal_predict(new_daemon, monkeypatch):
    data = dict(np.load(shared_file("data/clinc150.npz")))
    X, y, split = data["X"], data["y"], data["split"]
    intents = np.random.default_rng(0).permutation(np.setdiff1d(y, ["oos"]))
    daemon, expected = new_daemon(), {}
    monkeypatch.chdir(daemon.folder)
    np.savez("test.npz", X=X[split == "test"], y=y[split == "test"])
    for path, known in (("model.osnn", intents[:75]), ("all.osnn", intents)):
        train = (split == "train") & np.isin(y, known)
        np.savez("train.npz", X=X[train], y=y[train])
        model = run_json("osnnd", "fit", "train.npz", "-o", path, "--metric", "cosine")["model"]
        lines = run("osnnd", "predict", path, "test.npz", "--json").stdout.splitlines()
        expected[model] = [json.loads(line) for line in lines]
    labels = daemon.start().listener("label/")

    command = ["--control", daemon.control, "send", "test.npz", "--truth", "--rate", "1500"]
    with subprocess.Popen([program("osnnctl"), *command]) as sending:
        results = labels.take(1_000)
        sending.send_signal(signal.SIGSTOP)  # so that the swap is part-way, however long it takes
        try:
            daemon.ctl("reload", Path("all.osnn"))
        finally:
            sending.send_signal(signal.SIGCONT)
        results += labels.take(4_500)

    assert sending.returncode == 0
    assert [result["id"] for result in results] == list(range(5_500))
    results = [{"reason": None, "runner_up": None} | result for result in results]
    assert all(expected[r["model"]][r["id"]].items() <= r.items() for r in results)
    assert [results[0]["model"], results[-1]["model"]] == list(expected)
    assert daemon.ask("status")["classified"] == 5_500
