"""Late truth, alarms and metrics on a real daemon, and the commands that go with them."""

import io
import json
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
import urllib.request
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from osnnd.client import Publisher
from osnnd.store.snapshots import read_snapshot
from tests.engine.world import traffic, world_model
from tests.support import FAR, PATIENCE, ROOT, program, running, small_model

RULES = ROOT / "configs/alerts.yml"


def raise_alarm(daemon):
    random, sender = np.random.default_rng(0), daemon.sender()
    sender.send(**traffic(random, 1_000, accuracy=0.95))
    sender.send(**traffic(random, 500, accuracy=0.6))
    return daemon.status_when(lambda status: status["classified"] == 1_500)["drift"]


def stored_alarms(daemon):
    with closing(sqlite3.connect(daemon.state_dir / "state.sqlite")) as db:
        found = db.execute("SELECT content FROM snapshots").fetchone()
    return found and read_snapshot(io.BytesIO(found[0]), "It")["alarms"]


def test_an_alarm_is_published_logged_and_outlives_a_kill_until_rebaselined(new_daemon):
    daemon = new_daemon(world_model()).start()
    notices = daemon.listener("drift/")
    daemon.ctl("status", "--check")

    before = raise_alarm(daemon)
    (alarm,) = before["alarms"]
    assert {"kind": "alarm", **alarm}.items() <= notices.next().items()
    assert daemon.logged("alarm")["measure"] == "aks"
    daemon.status_when(lambda _: stored_alarms(daemon))
    daemon.stop(signal.SIGKILL)

    after = daemon.start().ask("status")["drift"]
    assert (after["alarms"], after["baselines"]["aks"]) == ([alarm], before["baselines"]["aks"])
    assert "AKS fell" in daemon.ctl("status", "--check", expect=1).stdout

    daemon.ctl("drift", "--rebaseline")
    daemon.stop(signal.SIGKILL)
    daemon.start().ctl("status", "--check")
    assert [entry["kind"] for entry in daemon.ask("drift")["alarms"]] == ["alarm", "clear"]


def test_an_alarm_ends_at_the_start_if_a_kill_came_just_after_a_rebaseline(new_daemon):
    daemon = new_daemon(world_model()).start()
    raise_alarm(daemon)
    daemon.stop()
    with closing(sqlite3.connect(daemon.state_dir / "state.sqlite")) as db, db:
        db.execute("UPDATE settings SET value = value + 1 WHERE name = 'era'")

    told = daemon.start().ask("drift")

    assert [entry["kind"] for entry in told["alarms"]] == ["alarm", "clear"]
    assert told["current"]["alarms"] == []


def test_truth_comes_by_socket_command_or_file_also_after_a_swap_and_a_restart(daemon):
    daemon.sender().send(ids=list(range(6)), x=[[0, 0]] * 4 + [FAR] * 2)
    daemon.status_when(lambda status: status["classified"] == 6)
    daemon.reload(small_model("cat dog"))
    daemon.stop()
    daemon.start()
    (daemon.folder / "truth.csv").write_text(
        "\ufeffID;Truth\r\n2;Ant\r\n3;\r\n4;FALSE\r\n99;ant\r\n"
    )
    (daemon.folder / "truth.jsonl").write_text('{"source": "cam", "id": 3, "truth": "bee"}\n')

    with Publisher(daemon.input, "cam") as publisher:
        publisher.feedback(0, "ant")
    daemon.status_when(lambda status: status["feedback"]["matched"])
    said = [
        daemon.ctl("feedback", *arguments).stdout
        for arguments in (
            [1, "ant", "--source", "cam"],
            [5, "--unknown", "--source", "cam"],
            ["--file", daemon.folder / "truth.csv", "--source", "cam"],
            ["--file", daemon.folder / "truth.jsonl"],
        )
    ]

    assert [line[:22] for line in said] == [
        f"{matched} matched, {unmatched} unmatched"
        for matched, unmatched in [(1, 0), (1, 0), (2, 1), (1, 0)]
    ]
    first = daemon.ask("history")["history"][-1]
    assert [first[key] for key in ("aks", "aus", "classified")] == [2 / 3, 2 / 3, 6]
    assert daemon.ask("status")["unseen_truths"] == {"Ant": 1}


def test_bad_feedback_is_refused_before_any_is_sent(daemon):
    (daemon.folder / "truth.csv").write_text("id,truth\n1,ant\n2,ant,extra\n")

    assert (
        "Line 3" in daemon.ctl("feedback", "--file", daemon.folder / "truth.csv", expect=1).stderr
    )
    daemon.ctl("feedback", "1", expect=2)
    daemon.ctl("feedback", "1", "ant", "--unknown", expect=2)
    assert daemon.ask("status")["feedback"]["unmatched"] == 0


def test_explain_and_status_point_at_the_cause(daemon):
    daemon.sender().send(id="a", x=[1.5, 0.5], truth="Ant")
    daemon.status_when(lambda status: status["classified"])

    lines = daemon.ctl("explain", "a", "--source", "cam").stdout.splitlines()

    assert lines[0].startswith("ant, as the ratio 0.1240")
    assert [line.split()[-3:] for line in lines[3:]] == [["ant", "1", "1"], ["bee", "5", "8.06226"]]
    assert "No recent result" in daemon.ctl("explain", "a", expect=1).stderr
    assert "not valid text" in daemon.ctl("explain", "\udcff", expect=1).stderr
    assert "Ant 1 (is it ant?)" in daemon.ctl("status").stdout


def test_a_damaged_pending_file_costs_only_the_pending_results(daemon):
    daemon.stop()
    (daemon.state_dir / "pending.npz").write_bytes(b"junk")

    assert "damaged" in daemon.launch().logged("drift_not_kept")["message"]
    daemon.logged("ready")


def test_silence_is_published(new_daemon):
    daemon = new_daemon(drift__expect_sources=["door"], drift__silence_seconds=0.2).start()
    assert daemon.logged("alarm")["source"] == "door"
    notices, sender = daemon.listener("drift/"), daemon.sender()

    # One vector would do, unless a busy machine let it grow old before the daemon looked.
    while daemon.ask("status")["drift"]["alarms"]:
        sender.send("door", x=[0, 0])

    assert [notice["kind"] for notice in notices.take(2)] == ["clear", "alarm"]


def test_past_windows_are_kept_listed_and_drawn(new_daemon):
    daemon = new_daemon(world_model(), drift__interval_seconds=0.05).start()
    raise_alarm(daemon)
    daemon.logged("drift", known_truths=1_000)
    daemon.reload(world_model(0.81))
    daemon.stop()
    windows = daemon.start().ask("drift")["windows"]

    daemon.ctl("drift", "--plot", daemon.folder / "drift.png")

    assert windows[-1]["known_truths"] == 1_000
    assert f"{windows[-1]['aks']:.3f}" in daemon.ctl("drift").stdout
    assert (daemon.folder / "drift.png").read_bytes().startswith(b"\x89PNG")


def test_watch_shows_changes_as_they_come(daemon):
    command = [program("osnnctl"), "--control", daemon.control, "status", "--watch"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with running(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as watch:
        assert any("0 classified" in line for line in watch.stdout)
        daemon.sender().send(x=FAR)
        assert any("1 classified" in line and "a second" in line for line in watch.stdout)
        watch.send_signal(signal.SIGINT)
        assert watch.wait() == 0


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


def scrape(daemon):
    families = text_string_to_metric_families(fetch(f"http://{daemon.ready['metrics']}/metrics"))
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_follow_the_stream(new_daemon):
    daemon = new_daemon(metrics__listen="127.0.0.1:0").start()
    assert ("osnnd_aks",) not in scrape(daemon)
    source = 'a"\n}'

    daemon.sender().send(source, ids=[1, 2, 3], x=[[0, 0], FAR, [0]], truths=["ant", "ant", None])
    daemon.status_when(lambda status: status["classified"])
    metrics = scrape(daemon)

    assert {
        ("osnnd_received_total",): 3,
        ("osnnd_classified_total",): 2,
        ("osnnd_unknown_total",): 1,
        ("osnnd_dropped_total",): 0,
        ("osnnd_missed_total",): 0,
        ("osnnd_invalid_total", "bad_dimension"): 1,
        ("osnnd_latency_seconds_count",): 2,
        ("osnnd_model_info", small_model().id): 1,
        ("osnnd_aks",): 0.5,
        ("osnnd_alarm", "aks", ""): 0,
        ("osnnd_alarm", "aks", source): 0,
    }.items() <= metrics.items()
    assert ("osnnd_aus",) not in metrics
    assert metrics["osnnd_last_input_timestamp_seconds", source] == pytest.approx(
        time.time(), abs=60
    )


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_a_real_prometheus_scrapes_the_daemon_and_fires_our_rule(new_daemon):
    prometheus = installed("prometheus")
    daemon = new_daemon(world_model(), metrics__listen="127.0.0.1:0").start()
    raise_alarm(daemon)
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [
            {"job_name": "osnnd", "static_configs": [{"targets": [daemon.ready["metrics"]]}]}
        ],
    }
    (daemon.folder / "prometheus.yml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = [
        f"--web.listen-address={address}",
        "--storage.tsdb.path=tsdb",
        "--config.file=prometheus.yml",
    ]

    with subprocess.Popen(
        [prometheus, *flags], cwd=daemon.folder, stderr=subprocess.DEVNULL
    ) as server:
        alerts, until = [], time.monotonic() + PATIENCE
        while not alerts and time.monotonic() < until:
            with suppress(subprocess.TimeoutExpired):
                assert server.wait(0.2) is None, "Prometheus ended"
            with suppress(OSError):
                found = json.loads(fetch(f"http://{address}/api/v1/alerts"))["data"]["alerts"]
                alerts = [alert for alert in found if alert["state"] == "firing"]
        server.kill()

    assert [(a["labels"]["alertname"], a["annotations"]["summary"]) for a in alerts] == [
        ("OsnndAccuracyFell", "Measured aks has fallen. Run osnnctl status.")
    ]
