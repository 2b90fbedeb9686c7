import signal
import subprocess
import sys

import msgpack
import numpy as np
import pytest
import zmq

from osnnd.client import Control, Publisher, Refused, Subscriber, Unanswered, Unreachable
from tests.support import FAR, once_connected, saved, small_model


@pytest.mark.parametrize("socket", ["sub", "pull"])
def test_no_first_message_is_lost_and_numpy_values_are_taken(new_daemon, socket):
    daemon = new_daemon(small_model(embedder="e"), input__socket=socket).start()
    with Subscriber(daemon.output) as subscriber:
        for row in np.arange(20):
            with Publisher(daemon.input, "cam", embedder="e", socket=socket) as publisher:
                publisher.send([0.1, 0], row, truth=np.str_("ant"), meta=np.arange(2))
            result = subscriber.receive().body
            assert (result["id"], result["distance"], result["meta"]) == (row, 0.1, [0, 1])

    assert daemon.ask("status")["drift"]["known_truths"] == 20


def test_publishers_of_one_source_count_far_apart_and_spell_truths_one_way(folder):
    with zmq.Context() as context, context.socket(zmq.PULL) as mock:
        mock.bind(endpoint := f"ipc://{folder}/mock")
        for truth in (" Zoe\u0308\0", " "):
            with Publisher(endpoint, socket="pull") as publisher:
                publisher.send([0], truth=truth, embedder=" ")
        bodies = [msgpack.unpackb(mock.recv_multipart()[1]) for _ in range(2)]

    assert {body.get("truth") for body in bodies} == {"Zo\u00eb", None}
    assert not any("embedder" in body for body in bodies)
    assert abs(bodies[0]["seq"] - bodies[1]["seq"]) > 2**32


def test_batches_and_vectors_share_one_numbering(daemon):
    with Publisher(daemon.input) as publisher, Subscriber(daemon.output) as subscriber:
        publisher.send_batch(np.float32([[0, 0], FAR]), ["a", "b"], truths=[None, False])
        publisher.send(np.zeros((1, 2)))
        with pytest.raises(ValueError, match="each row"):
            publisher.send_batch(np.zeros((2, 2)), ["a"])
        publisher.send([10, 0])

        assert [subscriber.receive().body["label"] for _ in range(4)] == ["ant", None, "ant", "bee"]
        with pytest.raises(TimeoutError):
            subscriber.receive(0.01)
    assert daemon.ask("status")["missed"] == 0


@pytest.mark.parametrize("socket", ["sub", "pull"])
def test_senders_and_subscribers_carry_on_across_a_restart(new_daemon, socket):
    daemon = new_daemon(input__socket=socket).start()
    with (
        Publisher(daemon.input, socket=socket) as publisher,
        Subscriber(daemon.output, ["label/", "heartbeat/"]) as subscriber,
    ):
        publisher.send([0, 0], "before")
        assert next(m for m in subscriber if "id" in m.body).body["id"] == "before"

        daemon.stop(signal.SIGKILL)
        daemon.start()
        assert next(m for m in subscriber if m.body["run"] == daemon.ready["run"]).reset
        for message in subscriber:  # what is sent before the publisher has reconnected may be lost
            if "id" in message.body:
                break
            publisher.send([0, 0], "after")
        assert message.body["id"] == "after"


def test_a_subscriber_reports_gaps_and_resets(folder):
    with zmq.Context() as context, context.socket(zmq.XPUB) as mock:
        mock.bind(endpoint := f"ipc://{folder}/mock")
        with Subscriber(endpoint, wait=False) as subscriber:
            mock.recv()
            for source, run, seq in [
                ("a", 1, 5),
                ("b", 1, 1),
                ("a", 1, 9),
                ("a", 1, 2),
                ("a", 2, 7),
            ]:
                body = msgpack.packb({"run": str(run), "seq": seq})
                mock.send_multipart([f"label/{source}/".encode(), body])
            messages = [subscriber.receive() for _ in range(5)]

    assert [message.missed for message in messages] == [0, 0, 3, 0, 0]
    assert [message.reset for message in messages] == [False, False, False, True, True]
    assert subscriber.missed == 3


def test_control_gives_replies_and_raises_refusals(daemon):
    second = small_model("ant dog")
    with Control(daemon.control) as control:
        assert control.shadow(saved(second, daemon.folder))["model"] == second.id
        assert control.promote()["model"] == control.status()["model"] == second.id
        daemon.sender().send(ids=[1, 2], x=[FAR, FAR])
        daemon.status_when(lambda status: status["classified"] == 2)
        truths = [("cam", 1, False), {"source": "cam", "id": 2, "truth": "ant"}]
        assert control.feedback(truths)["matched"] == 2
        with pytest.raises(Refused) as caught:
            control.reload(b"junk")

    assert caught.value.code == "bad_model"


def test_each_client_gives_up_on_an_absent_daemon_and_names_the_address(folder):
    nowhere = f"ipc://{folder}/nowhere"
    with pytest.raises(Unreachable, match=nowhere):
        Subscriber(nowhere, timeout=0.1)
    with pytest.raises(Unreachable, match=nowhere), Publisher(nowhere, timeout=0.1) as publisher:
        publisher.send([1])
    with pytest.raises(Unreachable, match=nowhere), Control(nowhere, timeout=0.1) as control:
        control.status()


def test_an_unanswered_request_carried_a_deadline(folder):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as mute:
        mute.bind(endpoint := f"ipc://{folder}/mute")
        with Control(endpoint, timeout=0.5) as control, pytest.raises(Unanswered):
            once_connected(control.rollback)

        assert msgpack.unpackb(mute.recv_multipart()[-1]).keys() == {
            "cmd",
            "deadline",
            "discard_edits",
            "undo",
        }


def test_osnnctl_and_the_clients_load_nothing_heavy():
    code = "import sys, osnnd.cli.osnnctl, osnnd.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"numpy", "pyarrow", "pydantic", "scipy", "sklearn"}.intersection(loaded)
