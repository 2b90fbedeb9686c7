"""A daemon on a real two-node cluster. `test_ray.py` runs these in a private network."""

import signal
import threading
from contextlib import contextmanager
from itertools import count
from queue import SimpleQueue

import numpy as np
import psutil
import pytest
from sklearn.datasets import load_digits

from osnnd.backends.cluster.reconciler import Reconciler
from osnnd.client import Classifier
from osnnd.config.schema import Compute
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit, load_bytes
from tests.ray_cluster import local_cluster
from tests.support import PATIENCE, balanced, run, run_json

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
        made.head, made.second = made.add_node(cpus=2), made.add_node(cpus=2)
        yield made


@pytest.fixture
def on_ray(new_daemon, cluster):
    def start(more=(), **compute):
        settings = {"backend": "ray", "address": cluster.address, **compute}
        settings = {f"compute__{key}": value for key, value in settings.items()}
        return new_daemon(FIRST, input__socket="pull", **settings, **dict(more)).start()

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


def test_a_model_that_a_worker_dies_loading_is_refused_unless_it_has_loaded_before(new_reconciler):
    reconciler, doomed, frozen = new_reconciler(), [], SimpleQueue()
    call = reconciler.call

    def freezing_loads(method, *arguments, **options):
        if method == "load" and doomed and doomed.pop():
            (worker,) = actors()
            worker.suspend()
            frozen.put(worker)
        return call(method, *arguments, **options)

    def until(condition):
        with reconciler._changed:
            assert reconciler._changed.wait_for(condition, PATIENCE)

    def kill_once_silent():
        worker = frozen.get(timeout=PATIENCE)
        until(lambda: not reconciler.workers)
        worker.kill()

    reconciler.call = freezing_loads
    doomed.append(True)
    reconciler.want(FIRST)
    threading.Thread(target=kill_once_silent).start()
    with pytest.raises(Refused, match="could not load its shard"):
        reconciler.wait_for(FIRST)

    until(lambda: reconciler.workers)
    reconciler.want(FIRST)
    reconciler.wait_for(FIRST)
    doomed.append(True)
    actors()[0].kill()
    kill_once_silent()
    until(lambda: reconciler.workers and not reconciler._status.unready)
    assert call("search", FIRST.id, X[:2].astype(float))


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


def test_losing_a_node_and_then_the_head_loses_no_vector(on_ray, cluster):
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

        cluster.remove_node(cluster.head)
        after(daemon, "local_blocks")
        assert daemon.reload(SECOND)["ok"]
        after(daemon, "local_blocks")

    assert daemon.stop() == 0
    assert all(line.startswith("{") for line in daemon.lines)
