"""Changing models on a running daemon."""

import signal
import time
from itertools import groupby

import msgpack
import numpy as np
import psutil
import zmq

from osnnd.model import save
from tests.support import CENTRES, large_model, saved, small_model

FIRST, SECOND, THIRD = small_model(), small_model("ant bee cat dog"), small_model("bee dog")


def refused(reply):
    assert not reply["ok"]
    return reply["code"]


def test_swaps_under_load_lose_reorder_and_mix_nothing(daemon):
    listener, sender = daemon.listener("label/", "model/"), daemon.sender()
    x = np.random.default_rng(0).uniform(-3, 13, (6_000, 2))
    expected = {model.id: model.answer(model.search(x)) for model in (FIRST, SECOND, THIRD)}
    order = [SECOND, THIRD, FIRST, SECOND, THIRD]

    for row in range(len(x)):
        sender.send(id=row, x=x[row].tolist())
        if row % 1000 == 999 and row < 5_000:
            assert daemon.reload(order[row // 1000])["changed"]

    serving, rows = FIRST.id, []
    for message in listener.take(len(x) + len(order)):
        if message["topic"] == "model/":
            assert (message["previous"], message["cause"]) == (serving, "reload")
            serving = message["model"]
            continue
        rows.append(row := message["id"])
        answers = expected[serving]
        assert message["model"] == serving
        assert (message["label"], message["ratio"]) == (answers.labels[row], answers.ratios[row])
    assert rows == list(range(len(x)))


def test_the_reply_comes_once_the_model_serves(daemon):
    labels, sender = daemon.listener("label/"), daemon.sender()

    reply = daemon.ask("reload", data=saved(SECOND, daemon.folder).read_bytes())
    sender.send(x=CENTRES["dog"])

    assert reply == {"ok": True, "model": SECOND.id, "previous": FIRST.id, "changed": True}
    assert labels.next()["label"] == "dog"
    assert not daemon.reload(SECOND)["changed"]


def test_a_refused_model_is_refused_every_time_and_the_old_one_serves(new_daemon):
    daemon = new_daemon(limits__model_bytes=2_000).start()
    (broken := daemon.folder / "broken").write_bytes(daemon.model_file.read_bytes()[:-1])

    for _ in range(2):
        assert refused(daemon.ask("reload", path=str(broken))) == "bad_model"
    assert refused(daemon.ask("reload", data=b"")) == "bad_model"
    assert refused(daemon.ask("reload", path="/no/such/file")) == "unreadable"
    assert refused(daemon.ask("reload", path="model.osnn")) == "bad_request"
    assert refused(daemon.ask("reload", data=bytes(2_001))) == "too_large"
    assert refused(daemon.reload(small_model(dim=3))) == "incompatible"
    assert refused(daemon.reload(small_model(embedder="other"))) == "incompatible"
    assert refused(daemon.reload(SECOND, deadline=time.time() - 1)) == "deadline"

    labels = daemon.listener("label/")
    daemon.sender().send(x=[0, 0])
    assert labels.next()["model"] == FIRST.id
    assert len(daemon.ask("history")["history"]) == 1


def test_a_malformed_request_gets_a_reply(daemon):
    socket = daemon.socket(zmq.REQ)
    socket.connect(daemon.control)
    for frames in ([b""], [b"status"], [b"a", b"b"], [b'{"cmd": "status"}']):
        socket.send_multipart(frames)
        assert msgpack.unpackb(socket.recv())["ok"] is False


def test_force_takes_another_dimension_and_ends_the_shadow(daemon):
    daemon.reload(SECOND, "shadow")

    assert daemon.reload(small_model(dim=3), force=True)["ok"]
    assert [daemon.ask("status")[key] for key in ("dim", "shadow")] == [3, None]


def test_sighup_and_a_bare_reload_read_the_configured_file(daemon):
    save(SECOND, daemon.model_file)
    daemon.process.send_signal(signal.SIGHUP)
    assert daemon.logged("model")["model"] == SECOND.id

    save(THIRD, daemon.model_file)
    assert daemon.ask("reload")["model"] == THIRD.id


def test_changes_sent_back_to_back_each_get_a_true_reply(daemon):
    socket = daemon.socket(zmq.DEALER)
    socket.connect(daemon.control)
    models = [SECOND, THIRD, None, THIRD, FIRST] * 6 + [SECOND, None]
    for model in models:
        data = saved(model, daemon.folder).read_bytes() if model else b"broken"
        socket.send_multipart([b"", msgpack.packb({"cmd": "reload", "data": data})])

    serving = FIRST
    for model in models:
        reply = msgpack.unpackb(socket.recv_multipart()[1])
        assert reply["ok"] == bool(model)
        if model:
            assert (reply["previous"], reply["model"]) == (serving.id, model.id)
            serving = model
    assert daemon.ask("status")["model"] == SECOND.id


def test_each_rollback_goes_one_further_back(daemon):
    daemon.reload(SECOND)
    daemon.reload(THIRD)

    assert [daemon.ask("rollback")["model"] for _ in range(2)] == [SECOND.id, FIRST.id]
    assert refused(daemon.ask("rollback")) == "no_previous"
    assert [(e["cause"], e["model"]) for e in daemon.ask("history")["history"]] == [
        ("rollback", FIRST.id),
        ("rollback", SECOND.id),
        ("reload", THIRD.id),
        ("reload", SECOND.id),
        ("start", FIRST.id),
    ]


def test_a_shadow_is_compared_then_promoted(daemon):
    labels, sender = daemon.listener("label/"), daemon.sender()
    assert refused(daemon.ask("promote")) == "no_shadow"
    assert refused(daemon.reload(small_model(dim=3), "shadow")) == "incompatible"
    assert daemon.reload(SECOND, "shadow")["model"] == SECOND.id

    sender.send(ids=[1, 2], x=[CENTRES["ant"], CENTRES["dog"]], truths=["ant", "dog"])
    assert [result["label"] for result in labels.take(2)] == ["ant", None]
    shadow = daemon.ask("status")["shadow"]
    assert [shadow[key] for key in ("model", "compared", "agreed", "aks")] == [SECOND.id, 2, 1, 1]

    daemon.reload(THIRD)
    assert [daemon.ask("status")["shadow"][key] for key in ("compared", "aks")] == [0, 1]
    daemon.ask("rollback")

    assert daemon.ask("promote")["model"] == SECOND.id
    assert daemon.ask("status")["shadow"] is None
    assert daemon.ask("rollback")["model"] == FIRST.id


def test_senders_change_embedder_around_a_promote(new_daemon):
    new = small_model(dim=3, embedder="new")
    daemon = new_daemon(small_model(embedder="old")).start()
    listener, sender = daemon.listener("label/", "error/"), daemon.sender()
    daemon.reload(new, "shadow")
    assert refused(daemon.ask("promote")) == "incompatible"

    sender.send(id=1, x=[0, 0, 0], embedder="new")
    sender.send(id=1, x=[0, 0], embedder="old")
    assert listener.next()["model"] != new.id
    assert daemon.ask("status")["shadow_only"] == 1

    assert daemon.ask("promote")["ok"]
    sender.send(id=2, x=[0, 0, 0], embedder="new")
    assert listener.next()["model"] == new.id


def test_vectors_and_reads_are_answered_while_a_large_model_loads(new_daemon):
    daemon = new_daemon(small_model(dim=128)).start()
    labels, sender = daemon.listener("label/"), daemon.sender()
    large = large_model(400_000, 128)
    control = daemon.socket(zmq.REQ)
    control.connect(daemon.control)

    control.send(msgpack.packb({"cmd": "reload", "path": str(saved(large, daemon.folder))}))
    answered_by = []
    while not control.poll(0):
        sender.send(x=bytes(512))
        answered_by.append(labels.next()["model"])
        assert daemon.ask("status")["ok"]

    assert msgpack.unpackb(control.recv())["model"] == large.id
    runs = [len(list(stretch)) for _, stretch in groupby(answered_by)]
    assert len(runs) <= 2
    assert runs[0] >= 5  # a load on the loop would have let through one or none


def test_replaced_models_give_their_memory_back(new_daemon):
    daemon = new_daemon(small_model(dim=64), state__keep_models=2).start()
    paths = [str(saved(large_model(16_000, 64, seed), daemon.folder)) for seed in range(3)]
    resident = []
    for swap in range(100):
        assert daemon.ask("reload", path=paths[swap % 3])["changed"]
        resident.append(psutil.Process(daemon.process.pid).memory_info().rss)

    assert resident[-1] < resident[9] + 50e6  # keeping them would take 700 MB
