"""A daemon on a real two-node cluster. `test_ray.py` runs these in a private network."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import pytest
from sklearn.datasets import load_digits

from osnnd.backends.cluster.gallery import ClusterGallery
from osnnd.backends.cluster.reconciler import Reconciler
from osnnd.backends.cluster.searcher import Searcher
from osnnd.client import Classifier
from osnnd.config.schema import Compute
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit, load_bytes
from tests.daemon.test_systemd import installed
from tests.ray_cluster import local_cluster
from tests.support import (
    PATIENCE,
    ROOT,
    balanced,
    large_model,
    program,
    run,
    run_json,
    shared_file,
    with_table,
)

X, Y = load_digits(return_X_y=True)
X = X // 6  # so coarse that many distances tie
FIRST = fit(X[:900][Y[:900] < 7], Y[:900][Y[:900] < 7].astype(str).tolist())[0]
SECOND = fit(X[:600], Y[:600].astype(str).tolist(), FitOptions(rule="cv", metric="cosine"))[0]
BATCH = 40


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, local_cluster() as made:
        # Ray would take 15 s to declare a killed node dead. A slow node still has 10 s to answer.
        patch.setenv("RAY_health_check_period_ms", "200")
        patch.setenv("RAY_debug_dump_period_milliseconds", "500")
        made.head, made.second = made.add_node(cpus=2), made.add_node(cpus=2)
        yield made


@pytest.fixture
def on_ray(new_daemon, cluster):
    def start(more=(), model=FIRST, **compute):
        settings = {"backend": "ray", "address": cluster.address, **compute}
        settings = {f"compute__{key}": value for key, value in settings.items()}
        return new_daemon(model, input__socket="pull", **settings, **dict(more)).start()

    return start


def actors():
    named = psutil.process_iter(["cmdline"])
    return [p for p in named if "".join(p.info["cmdline"] or []).startswith("ray::SearchWorker")]


@contextmanager
def streaming(daemon, models):
    """Keep several batches on their way, and check at the end that each vector had its answer."""
    sender, batches, answers, done = daemon.sender(), daemon.listener("batch/"), [], False

    def stream():
        for number in count():
            ids = range(number * BATCH, (number + 1) * BATCH)
            sender.send(ids=list(ids), x=X.take(ids, axis=0, mode="wrap").tolist())
            while len(answers) < ids.stop - (0 if done else 8 * BATCH):
                body = batches.next()
                columns = (body[key] for key in ("ids", "labels", "nearest", "ratios", "distances"))
                answers.extend((body["model"], *row) for row in zip(*columns, strict=True))
            if done and len(answers) == ids.stop:
                return

    thread = threading.Thread(target=stream, daemon=True)
    thread.start()
    try:
        yield
    finally:  # closing a socket that the thread still reads would abort, and hide the failure
        done = True
        thread.join(2 * PATIENCE)
    local = {
        model.id: list(zip(*model.answer(model.search(X))[:4], strict=True)) for model in models
    }
    assert not thread.is_alive()
    assert answers == [(row[0], i, *local[row[0]][i % len(X)]) for i, row in enumerate(answers)]
    assert {row[0] for row in answers} == set(local)
    assert balanced(status := daemon.ask("status"))
    assert status["received"] == len(answers)


def after(daemon, kind, more=5):
    """The cluster's figures, once it has had some more blocks of a kind that keeps coming."""
    goal = daemon.ask("status")["compute"][kind] + more
    return compute_when(daemon, lambda compute: compute[kind] >= goal)


def with_workers(daemon, number):
    compute_when(daemon, lambda compute: compute["workers"] == number)


def compute_when(daemon, condition):
    """It looks after each heartbeat; asking without pause would starve the cluster."""
    beats = daemon.listener("heartbeat/")
    for _ in range(PATIENCE):
        if condition(compute := daemon.ask("status")["compute"]):
            beats.socket.close()
            return compute
        beats.next()
    raise AssertionError(f"{compute}\n{''.join(daemon.lines)}")


@pytest.fixture
def new_reconciler(cluster):
    """Workers held as a daemon holds them. They are gone before the next test."""
    made = []

    def make(**compute):
        made.append(Reconciler(Compute(backend="ray", address=cluster.address, **compute), 1))
        return made[-1]

    yield make
    workers = actors()
    for reconciler in made:
        reconciler.close()
    psutil.wait_procs(workers, PATIENCE)


def test_what_is_learnt_and_asked_on_shards_is_answered_as_it_is_locally(on_ray):
    daemon = on_ray({"learn__from_truth": True, "request__bind": "ipc://ask.sock"}, shards=2)

    with Classifier(daemon.request, timeout=PATIENCE) as classifier:
        classifier.classify_batch(X[900:1300], truths=Y[900:1300])
        assert daemon.ask("learn", action="now")["learn"]["negatives"]
        before = daemon.ask("status")["compute"]["remote_blocks"]
        results = classifier.classify_batch(X[1300:])

    model = load_bytes(daemon.ask("export")["data"])
    expected = model.answer(model.search(X[1300:]))
    assert [(r.label, r.ratio) for r in results] == [
        *zip(expected.labels, expected.ratios, strict=True)
    ]
    assert daemon.ask("status")["compute"]["remote_blocks"] > before


def test_a_study_takes_the_free_cpus_and_finds_what_it_finds_alone(cluster, folder, new_reconciler):
    np.savez(folder / "digits.npz", X=X[:500], y=Y[:500])
    study = "osnnd", "study", folder / "digits.npz", "--methods", "osnn,nn", "--known", "3,6"
    new_reconciler(threads=2)

    spread = run_json(*study, "--ray", cluster.address)

    assert spread["results"] == run_json(*study, "--jobs", 1)["results"]
    new_reconciler(threads=2)
    assert "no free CPU" in run(*study, "--ray", cluster.address, expect=1).stderr


def test_a_gallery_is_refused_once_a_worker_has_died_twice_loading_it(new_reconciler):
    reconciler, doomed = new_reconciler(), []
    searcher, call = Searcher(reconciler, shards=1, threads=1), reconciler.call

    def killing_loads(method, *arguments, **options):
        worker = actors()[0] if method == "load" and doomed and doomed.pop() else None
        if worker:
            worker.suspend()
        result = call(method, *arguments, **options)
        if worker:
            worker.kill()
        return result

    reconciler.call = killing_loads
    doomed += [True]
    ClusterGallery(searcher, FIRST, FIRST.table).search(X[:2])
    assert (doomed, searcher.counts["local_blocks"]) == ([], 0)

    reconciler.keep_only([])
    doomed += [True, True]
    with pytest.raises(Refused, match="could not load its shard"):
        ClusterGallery(searcher, SECOND, SECOND.table).send()
    assert doomed == []


def test_a_cluster_that_wants_a_token_refuses_none_and_a_wrong_one(cluster, new_daemon, folder):
    (folder / "token").write_text("0" * 64)
    on_ray = {"compute__backend": "ray", "compute__address": cluster.address}
    daemons = [
        new_daemon(**on_ray).launch(env=os.environ | env)
        for env in ({"HOME": str(folder)}, {"RAY_AUTH_TOKEN_PATH": str(folder / "token")})
    ]

    for daemon, cause in zip(daemons, ["has no token", "missing or incorrect"], strict=True):
        assert daemon.wait() == 1
        assert re.search(f"{cause}.* give it RAY_AUTH_TOKEN_PATH", daemon.lines[-1])


SERVICE = """
set -eu
"$PYTHON" -c "from tests.ray_cluster import join; join('$HEAD')" >&2
systemctl --user start osnnd
"$OSNNCTL" enroll dot --data "$ROWS" >&2
"$OSNNCTL" status --json
systemctl --user stop osnnd
test "$(systemctl --user show --value -p Result osnnd)" = success
"""


def test_the_system_unit_with_its_drop_in_joins_by_the_token_in_a_file(cluster, new_daemon):
    """Ray's driver looks for its node among the processes, so that starts in the sandbox too."""
    sandbox, home = shared_file("systemd-sandbox.sh"), Path.home()
    on_ray = {"compute__backend": "ray", "compute__address": cluster.address}
    daemon = new_daemon(FIRST, state_dir=None, control__bind=None, **on_ray)
    unit = installed("system", daemon.folder, daemon.config)
    # A user's manager cannot switch user, and keeps its sockets among the home folders.
    unit.write_text(re.sub(r"(?m)^(User|Group|ProtectHome)=.*\n", "", unit.read_text()))
    drop_in = run("osnnd", "sample", "ray-drop-in").stdout.replace("/tmp/ray", f"{home}/ray")
    drop_in = drop_in.replace("/etc/osnnd/ray-token", f"{home}/.ray/auth_token")
    drop_in += f"Environment=RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 PYTHONPATH={ROOT}\n"
    drop_in += f"ReadWritePaths={daemon.folder}\n"
    drop_in += f"UnsetEnvironment=NUMBA_CACHE_DIR\nReadWritePaths={ROOT}\n"  # spares a compile
    (unit.parent / "osnnd.service.d").mkdir()
    (unit.parent / "osnnd.service.d/ray.conf").write_text(drop_in)
    np.save(rows := daemon.folder / "dot.npy", np.full((1, 64), 99.0))
    names = {"PYTHON": sys.executable, "OSNNCTL": program("osnnctl"), "ROWS": rows}

    result = subprocess.run(
        ["bash", sandbox, unit.parent, "bash", "-c", SERVICE],
        env={**os.environ, **names, "HEAD": cluster.address},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )

    if result.returncode == 77:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    compute = json.loads(result.stdout)["compute"]
    assert (compute["workers"], compute["local_blocks"]) == (1, 0)
    assert compute["remote_blocks"] > 1


def until_the_object_store_is_empty(cluster, daemon):
    """The nodes take turns to write their state to one file."""
    (dump := Path.home() / "ray/session_latest/logs/debug_state.txt").write_text("")
    empty = re.compile(f"Node ID: {cluster.head.node_id}.*num local plasma objects: 0\n", re.S)
    daemon.status_when(lambda _: empty.search(dump.read_text()))


def test_a_mapped_gallery_is_edited_on_the_workers_and_one_they_cannot_load_is_refused(
    on_ray, cluster
):
    model, classes = large_model(140_000, 64), tuple(f"c{code:03}" for code in range(200))
    model = replace(model, header=model.header.model_copy(update={"classes": classes}))
    model = with_table(model, model.rows, np.arange(140_000) % 200)
    daemon = on_ray(model=model, shards=2)
    workers, new = actors(), model.rows[:20] / 100 + 50

    def compute():
        return daemon.ask("status")["compute"]

    assert compute()["sent_rows"] == len(model.rows)
    assert daemon.ask("enroll", **{"class": "dot"}, x=new.tolist())["ok"]
    assert daemon.ask("rename", **{"from": "dot", "to": "spot"})["ok"]
    assert compute()["sent_rows"] == len(model.rows) + len(new)

    assert daemon.ask("erase", **{"class": "c007"})["removed"] == 700
    compute_when(daemon, lambda now: now["held_rows"] == len(model.rows) + len(new) - 700)
    until_the_object_store_is_empty(cluster, daemon)

    workers[0].rlimit(psutil.RLIMIT_DATA, (workers[0].memory_info().data + (20 << 20), -1))
    refusal = daemon.reload(large_model(300_000, 64), force=True, discard_edits=True)
    assert refusal["code"] == "cluster"
    assert re.search(r"allocate.* Raise compute.shards", refusal["message"])

    served, labels = load_bytes(daemon.ask("export")["data"]), daemon.listener("batch/")
    daemon.sender().send(ids=list(range(40)), x=(x := np.r_[model.rows[:20], new]).tobytes())
    assert labels.next()["ratios"] == served.answer(served.search(x[:16])).ratios
    assert (compute()["local_blocks"], set(actors())) == (0, set(workers))


def test_swaps_and_a_killed_actor_change_no_answer_and_actors_end_with_the_daemon(on_ray):
    daemon = on_ray(shards=2)
    with streaming(daemon, [FIRST, SECOND]):
        after(daemon, "remote_blocks")
        assert daemon.reload(SECOND)["ok"]
        assert daemon.reload(FIRST, cmd="shadow")["ok"]
        healthy = after(daemon, "remote_blocks")
        assert (healthy["workers"], healthy["local_blocks"], healthy["retried"]) == (2, 0, 0)
        assert "2 of 2 workers" in daemon.ctl("status").stdout

        actors()[0].kill()
        compute_when(daemon, lambda compute: compute["retried"] > healthy["retried"])
        after(daemon, "remote_blocks")  # by the restarted actor, which began with no model
        assert daemon.ask("rollback")["model"] == FIRST.id
        after(daemon, "remote_blocks")

    before = daemon.ask("status")["compute"]
    assert daemon.ask("enroll", **{"class": "dot"}, x=[[99] * 64])["ok"]
    labels = daemon.listener("label/")
    daemon.sender().send(x=[98] * 64)
    assert labels.next()["label"] == "dot"
    assert daemon.ask("status")["compute"]["local_blocks"] == before["local_blocks"]

    workers = actors()
    daemon.stop(signal.SIGKILL)
    assert (len(workers), psutil.wait_procs(workers, PATIENCE)[1]) == (2, [])


def test_losing_a_node_and_then_the_head_which_then_restarts_loses_no_vector(on_ray, cluster):
    daemon = on_ray(shards=1, replicas=2)
    with streaming(daemon, [FIRST, SECOND]):
        after(daemon, "remote_blocks")
        frozen = actors()[0]
        frozen.suspend()
        with_workers(daemon, 1)
        assert after(daemon, "remote_blocks")["local_blocks"] == 0  # the other replica took them
        frozen.resume()
        with_workers(daemon, 2)

        # Whether a block was on its way to that node is chance, so wait for its actor's successor.
        before = set(actors())
        cluster.remove_node(cluster.second)
        compute_when(daemon, lambda compute: set(actors()) - before and compute["workers"] == 2)
        after(daemon, "remote_blocks")

        port = int(cluster.address.rpartition(":")[2])
        cluster.remove_node(cluster.head)
        after(daemon, "local_blocks")
        assert daemon.reload(SECOND)["ok"]
        after(daemon, "local_blocks")

        cluster.add_node(cpus=2, gcs_server_port=port)
        with_workers(daemon, 2)
        after(daemon, "remote_blocks")

    assert daemon.stop() == 0
    assert all(line.startswith("{") for line in daemon.lines)
