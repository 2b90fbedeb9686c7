"""The request socket, spoken to in plain pyzmq."""

import math
import signal
from collections import Counter

import msgpack
import numpy as np
import psutil
import pytest
import zmq

from osnnd.config.schema import Config
from tests.support import CENTRES, FAR, balanced, large_model, small_model

ASKING = {"request__bind": ["ipc://ask.sock"]}


def connected(daemon, kind=zmq.REQ, **options):
    socket = daemon.socket(kind, **options)
    socket.connect(daemon.request)
    return socket


def ask(socket, **body):
    socket.send(msgpack.packb(body))
    return msgpack.unpackb(socket.recv())


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(**ASKING).start()


@pytest.mark.parametrize("kind", [zmq.REQ, zmq.DEALER], ids=["REQ", "DEALER"])
def test_an_asked_vector_is_answered_published_and_open_to_truth(daemon, kind):
    labels = daemon.listener("label/door/")

    reply = ask(connected(daemon, kind), x=FAR, id="a", source="door", meta={"n": b"\0"}, ts=1.5)

    published, (result,) = labels.next(), reply["results"]
    assert (reply["ok"], reply["model"], result["label"]) == (True, small_model().id, None)
    assert result | {"topic": "label/door/", "time": published["time"]} == published
    truth = {"source": "door", "id": "a", "truth": False}
    assert daemon.ask("feedback", items=[truth])["matched"] == 1
    status = daemon.ask("status")
    assert (status["classified"], status["requests"], status["drift"]["aus"]) == (1, 1, 1)


def test_what_is_not_observed_leaves_no_trace(daemon):
    everything, socket = daemon.listener("label/", "error/"), connected(daemon)
    before = daemon.ask("status")

    rows = [FAR] * 9 + [[math.nan, 0], [1]]
    reply = ask(socket, x=rows, observe=False, source="secret", truth="ant")

    assert [r.get("code") for r in reply["results"]] == [None] * 9 + ["not_finite", "bad_dimension"]
    assert daemon.ask("status") == before | {"requests": 1}
    ask(socket, x=FAR, id="seen")
    assert everything.next()["id"] == "seen"


def test_each_row_of_a_large_batch_has_its_place_and_a_bad_one_costs_only_itself(daemon):
    names = np.random.default_rng(0).choice(["ant", "bee", "short", "nan"], 5_000).tolist()
    rows = CENTRES | {"short": [1], "nan": [math.nan, 0]}

    reply = ask(connected(daemon), ids=list(range(5_000)), x=[rows[name] for name in names])

    codes = {"bad_dimension": "short", "not_finite": "nan"}
    got = [(item["id"], item.get("label") or codes[item["code"]]) for item in reply["results"]]
    assert got == list(enumerate(names))
    assert balanced(daemon.ask("status"))


def test_a_request_that_is_wrong_as_a_whole_is_refused_and_the_next_is_answered(new_daemon):
    daemon = new_daemon(**ASKING, input__sources=["default"], limits__message_bytes=999_999).start()
    socket = connected(daemon)
    for body, code in (
        ({"id": 1, "truth": "ant"}, "bad_message"),
        ({"x": [1, 2, 3]}, "bad_dimension"),
        ({"x": FAR, "embedder": "other"}, "wrong_embedder"),
        ({"x": FAR, "observe": "no"}, "bad_message"),
        ({"x": FAR, "source": "stranger"}, "bad_request"),
        ({"x": [], "ids": []}, "bad_message"),
        ({"x": bytes(1_000_000)}, "too_large"),
        ({"x": [[]] * 100_001}, "too_large"),
        ({"x": [FAR] * 1_000, "ts": bytes(1_000)}, "too_large"),
    ):
        assert ask(socket, **body)["code"] == code, body
    for frames in [b"\xc1"], [b"cam", msgpack.packb({"x": FAR})]:
        socket.send_multipart(frames)
        assert not msgpack.unpackb(socket.recv())["ok"]

    assert ask(socket, x=CENTRES["bee"])["results"][0]["label"] == "bee"
    assert balanced(daemon.ask("status"))


def test_an_empty_daemon_answers_vectors_of_any_dimension(new_daemon):
    daemon = new_daemon(**ASKING)
    daemon.configure(model=None)
    socket = connected(daemon.start(), zmq.DEALER)

    for dim in range(2, 12):
        socket.send(msgpack.packb({"x": [1.0] * dim}))

    assert [msgpack.unpackb(socket.recv())["results"][0]["label"] for _ in range(10)] == [None] * 10


def test_under_overload_each_request_has_one_reply_and_a_polite_asker_is_served(new_daemon):
    daemon = new_daemon(large_model(20_000, 128), **ASKING, input__queue_bytes=4 << 20).start()
    flooder, polite = connected(daemon, zmq.DEALER, sndhwm=0, rcvhwm=0), connected(daemon)
    x = np.random.default_rng(0).normal(size=(200, 128)).astype("<f4")
    body = msgpack.packb({"ids": list(range(200)), "x": x.tobytes()})

    for tag in range(400):
        flooder.send_multipart([b"%d" % tag, b"", body])
    assert ask(polite, x=x[0].tobytes())["ok"]

    replies = [flooder.recv_multipart() for _ in range(400)]
    assert sorted(int(tag) for tag, _, _ in replies) == list(range(400))
    codes = Counter(msgpack.unpackb(reply).get("code") for _, _, reply in replies)
    assert codes.keys() == {None, "overloaded"}
    status = daemon.ask("status")
    assert status["requests_dropped"] == {"overloaded": codes["overloaded"]}
    assert balanced(status)


def test_an_asker_is_refused_while_a_subscriber_blocks_the_daemon(new_daemon):
    waiting = {"input__socket": "pull", "output__when_full": "wait", "output__queue": 1}
    daemon = new_daemon(**ASKING, **waiting).start()
    daemon.listener("label/", rcvhwm=1)
    daemon.sender().send(ids=list(range(20_000)), x=bytes(160_000))
    socket = connected(daemon)

    while (reply := ask(socket, x=FAR))["ok"]:  # until the kernel's buffers are full too
        pass

    assert (reply["code"], daemon.ask("status")["blocked"]) == ("overloaded", True)


@pytest.mark.parametrize(("meta_bytes", "count"), [(60_000, 5_000), (700, 40_000)])
def test_an_asker_who_never_reads_neither_grows_the_daemon_nor_stalls_it(daemon, meta_bytes, count):
    process, polite = psutil.Process(daemon.process.pid), connected(daemon)
    deaf = connected(daemon, zmq.DEALER, rcvhwm=1, sndhwm=10)
    body = msgpack.packb({"x": CENTRES["ant"], "meta": bytes(meta_bytes), "observe": False})
    before = process.memory_info().rss

    for _ in range(count):
        deaf.send(body)

    daemon.status_when(lambda status: status["requests_dropped"].get("unread"))
    assert ask(polite, x=FAR)["ok"]
    assert process.memory_info().rss - before < 150e6


def test_a_stop_answers_what_was_asked(daemon):
    socket = connected(daemon, zmq.DEALER)
    ask(socket, x=FAR)
    for _ in range(500):
        socket.send(msgpack.packb({"x": FAR}))

    assert daemon.stop(signal.SIGTERM) == 0

    codes = {msgpack.unpackb(socket.recv()).get("code") for _ in range(500)}
    assert codes <= {None, "stopping"}


@pytest.mark.parametrize(
    ("settings", "endpoints"),
    [
        ({}, ["tcp://127.0.0.1:5557"]),
        ({"input": {"bind": ["tcp://127.0.0.1:5555"]}}, ["tcp://127.0.0.1:5557"]),
        ({"input": {"bind": ["tcp://127.0.0.1:6555"]}}, []),
        ({"output": {"bind": ["tcp://localhost:5557"]}}, []),
        ({"request": {"bind": []}}, []),
    ],
)
def test_the_default_port_goes_with_the_default_input(settings, endpoints):
    assert Config.model_validate(settings).request_endpoints() == endpoints


def test_the_socket_is_not_opened_to_the_network_without_keys():
    with pytest.raises(ValueError, match="open to the network"):
        Config.model_validate({"request": {"bind": "tcp://0.0.0.0:5557"}})
