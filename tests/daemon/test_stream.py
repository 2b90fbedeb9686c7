"""Vectors in and results out, through a real daemon."""

import json
import signal

import msgpack
import numpy as np
import pytest
import zmq

from tests.support import FAR, balanced, small_model
from tests.wire.codec.test_inbound import ENCODINGS


def test_a_vector_gets_a_label_and_a_stranger_an_alert_too(daemon):
    results, sender = daemon.listener("label/", "unknown/"), daemon.sender()

    sender.send("door/1", id="a", x=[1.5, 0.5], ts=12.5, meta={"photo": "a.jpg"})
    sender.send("door/1", id=2, x=FAR)
    known, stranger, alert = results.take(3)

    assert known == {
        "topic": "label/door%2F1/",
        "v": 1,
        "run": daemon.ready["run"],
        "time": known["time"],
        "seq": 1,
        "id": "a",
        "source": "door/1",
        "label": "ant",
        "nearest": "ant",
        "ratio": 1 / np.sqrt(65),
        "distance": 1.0,
        "score": 1 / np.sqrt(65),
        "model": small_model().id,
        "ts": 12.5,
        "meta": {"photo": "a.jpg"},
    }
    assert (stranger["label"], stranger["nearest"], stranger["seq"]) == (None, "bee", 2)
    assert (stranger["reason"], stranger["runner_up"]) == ("far", None)
    assert alert == {**stranger, "topic": "unknown/door%2F1/", "seq": 1, "group": None}


def test_batches_in_every_encoding_come_out_in_order_as_labels_and_as_blocks(daemon):
    labels, blocks, sender = daemon.listener("label/"), daemon.listener("batch/"), daemon.sender()
    x = np.random.default_rng(0).integers(-5, 15, (1500, 2)).tolist()
    model = small_model()
    expected = model.answer(model.search(np.array(x))).labels * len(ENCODINGS)

    for encode in ENCODINGS.values():
        sender.send(ids=list(range(1500)), x=encode(x))

    assert [result["label"] for result in labels.take(len(expected))] == expected
    in_blocks = []
    while len(in_blocks) < len(expected):
        in_blocks += (block := blocks.next())["labels"]
        assert len(block["ids"]) <= 1024
    assert in_blocks == expected


def test_bad_messages_get_errors_and_cost_nothing_else(new_daemon):
    daemon = new_daemon(limits__message_bytes=1000).start()
    listener, sender = daemon.listener("error/", "label/"), daemon.sender()
    good = msgpack.packb({"id": "good", "x": [0, 0]})
    bad = [
        ([b"cam"], "bad_message"),
        ([b"cam", b"extra", good], "bad_message"),
        ([b"cam"] + [b"part"] * 5000, "bad_message"),
        ([b"cam", msgpack.packb({"x": [0]})], "bad_dimension"),
        ([b"cam", msgpack.packb({"x": [0, float("nan")]})], "not_finite"),
        ([b"cam", msgpack.packb({"x": [0, 0], "embedder": "other"})], "wrong_embedder"),
        ([b"cam", msgpack.packb({"x": bytes(1000)})], "too_large"),
    ]

    for frames, code in bad:
        sender.socket.send_multipart(frames)
        assert listener.next()["code"] == code
        sender.socket.send(good)
        assert listener.next()["topic"] == "label/default/"

    status = daemon.ask("status")
    assert (status["invalid"], status["classified"]) == (len(bad), len(bad))
    assert balanced(status)


def test_accuracy_is_logged_published_and_shown(new_daemon):
    daemon = new_daemon(drift__interval_seconds=0.1).start()
    reports = daemon.listener("drift/")

    daemon.sender().send(ids=[1, 2, 3], x=[[0, 0], FAR, FAR], truths=["ant", "ant", False])

    figures = {"aks": 0.5, "aus": 1, "na": 0.75, "known_truths": 2, "unknown_truths": 1}
    # A report may fall between the vectors' arrival and their answers.
    published = next(report for report in iter(reports.next, None) if report["known_truths"])
    logged = daemon.logged("drift", known_truths=2)
    for report in (published, logged, daemon.ask("status")["drift"]):
        assert figures.items() <= report.items()


def test_the_heartbeat_names_the_model(daemon):
    first, second = daemon.listener("heartbeat/").take(2)

    assert (first["model"], second["seq"]) == (small_model().id, first["seq"] + 1)


def test_a_connecting_input_takes_only_its_sources_and_outlives_an_oversize_frame(new_daemon):
    daemon = new_daemon(
        input__bind=[],
        input__connect=["ipc://camera.sock"],
        input__sources=["cam"],
        limits__message_bytes=1000,
    )
    camera = daemon.socket(zmq.XPUB)
    camera.bind(f"ipc://{daemon.folder}/camera.sock")
    labels = daemon.start().listener("label/")
    assert camera.recv() == b"\1cam"

    camera.send_multipart([b"cam", bytes(5_000_000)])
    assert [camera.recv(), camera.recv()] == [b"\0cam", b"\1cam"]
    for source in (b"cam10", b"cam"):
        camera.send_multipart([source, msgpack.packb({"x": [0, 0]})])

    assert labels.next()["source"] == "cam"
    assert daemon.ask("status")["received"] == 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_finishes_what_was_received(daemon, how):
    labels, sender = daemon.listener("label/"), daemon.sender()
    for start in range(0, 8_000, 100):
        sender.send(ids=list(range(start, start + 100)), x=bytes(800))
    labels.next()

    assert daemon.stop(how) == 0
    assert [result["id"] for result in labels.take(7_999)] == list(range(1, 8_000))
    assert not list(daemon.folder.glob("*.sock"))


def test_logs_are_json_lines_without_vectors_or_meta(daemon):
    errors = daemon.listener("error/")
    daemon.sender().send("a\n\x1b[2J", id="b\r\n", x=[12345.678], meta="private")
    errors.next()
    daemon.stop()

    (complaint,) = [r for r in map(json.loads, daemon.lines) if r["event"] == "bad_input"]
    assert (complaint["source"], complaint["id"]) == ("a\n\x1b[2J", "b\r\n")
    assert not any(text in "".join(daemon.lines) for text in ("12345.678", "private", "\x1b"))
