"""More input than the daemon can take, and subscribers that stop reading."""

import time

import msgpack
import numpy as np
import psutil
import pytest
import zmq

from tests.support import balanced, large_model

DIM = 128
BATCH = np.random.default_rng(1).normal(size=(500, DIM)).astype("<f4").tobytes()


def resident(daemon):
    return psutil.Process(daemon.process.pid).memory_info().rss


def test_a_flood_drops_the_oldest_counts_it_and_stays_bounded(new_daemon):
    daemon = new_daemon(
        large_model(60_000, DIM), input__queue_bytes=8_000_000, input__queue_seconds=0.5
    ).start()
    blocks, sender = daemon.listener("batch/"), daemon.sender(xpub_nodrop=1, sndhwm=10)
    daemon.listener("label/", rcvhwm=1)  # it never reads again
    calm, peak, batches = resident(daemon), 0, 3_000  # 770 MB in all

    for number in range(batches):
        sender.send(ids=list(range(number * 500, number * 500 + 500)), x=BATCH, seq=number)
        if number % 100 == 0:
            assert daemon.ask("status")["ok"]
            peak = max(peak, resident(daemon))
    status = daemon.status_when(lambda s: s["received"] == batches * 500 and not s["queued"])

    answered = []
    while len(answered) < status["classified"]:
        answered += blocks.next()["ids"]
    assert answered == sorted(set(answered))
    assert status["dropped"] == batches * 500 - len(answered) > 0
    assert (balanced(status), status["missed"]) == (True, 0)
    assert peak < calm + 200e6


def test_under_overload_results_do_not_fall_ever_further_behind(new_daemon):
    daemon = new_daemon(large_model(200_000, DIM), input__queue_seconds=0.2).start()
    labels, sender = daemon.listener("label/"), daemon.sender()

    for _ in range(3_000):  # about a minute of work, and it fits the queue's bytes
        sender.send(ids=list(range(32)), x=BATCH[: 32 * DIM * 4], ts=time.time())
    status = daemon.status_when(lambda s: s["received"] == 96_000 and not s["queued"])

    assert max(r["time"] - r["ts"] for r in labels.take(status["classified"])) < 10
    assert status["dropped"] > 0


@pytest.fixture
def stalled(new_daemon):
    """A lossless daemon, filled through to its sender by a subscriber that does not read."""
    daemon = new_daemon(
        input__socket="pull",
        input__queue_bytes=50_000,
        input__queue_seconds=0.01,
        output__when_full="wait",
        output__queue=10,
    ).start()
    labels, sender = daemon.listener("label/", rcvhwm=10), daemon.sender(sndhwm=10)
    sent = 0
    while (room := sender.socket.poll(300, zmq.POLLOUT)) or not daemon.ask("status")["blocked"]:
        if room:  # a send without it would wait for good, were the daemon about to block
            sender.socket.send(msgpack.packb({"id": sent, "x": [0, 0], "meta": bytes(500)}))
            sent += 1
    return daemon, labels, sent


def test_pull_with_wait_loses_nothing_through_a_stalled_subscriber(stalled):
    daemon, labels, sent = stalled

    assert daemon.ask("status")["classified"] < sent
    assert daemon.reload(large_model(30, 2))["changed"]
    assert [result["id"] for result in labels.take(sent)] == list(range(sent))
    assert [daemon.ask("status")[key] for key in ("blocked", "dropped")] == [False, 0]


def test_a_stalled_subscriber_that_leaves_frees_the_daemon(stalled):
    daemon, labels, sent = stalled

    labels.socket.close()

    assert not daemon.status_when(lambda status: status["classified"] == sent)["blocked"]


def test_a_stalled_subscriber_cannot_hold_up_a_stop_for_ever(stalled):
    daemon, _, _ = stalled

    assert daemon.stop() == 0
    assert daemon.logged("stopped")["unsent"] > 0


def test_a_stalled_subscriber_costs_only_itself_and_sees_its_gap(new_daemon):
    daemon = new_daemon(output__queue=10).start()
    slow, sender = daemon.listener("label/", rcvhwm=10), daemon.sender()

    sender.send(ids=list(range(20_000)), x=bytes(160_000))
    daemon.status_when(lambda status: status["classified"] == 20_000)
    seen = []
    while "probe" not in seen:
        sender.send(id="probe", x=[0, 0])
        seen.append((result := slow.next())["id"])

    assert result["seq"] > 20_000 > len(seen)


def test_a_sender_is_told_which_ids_were_dropped(new_daemon):
    daemon = new_daemon(input__queue_seconds=1e-9).start()
    errors = daemon.listener("error/")

    daemon.sender().send(ids=["a", 2], x=[[0, 0]] * 2)

    told = errors.next()
    assert (told["topic"], told["code"], told["ids"]) == ("error/cam/", "overloaded", ["a", 2])
