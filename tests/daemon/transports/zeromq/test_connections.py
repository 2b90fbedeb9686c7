"""Very many connections, and the ends of connections."""

import re
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

from osnnd.client import Publisher, Subscriber, Unreachable
from osnnd.daemon.transports.zeromq import open_files, outgoing, output
from osnnd.errors import Refused
from osnnd.limits import MAX_CONNECTS
from osnnd.wire.events import Heartbeat
from tests.daemon.transports.zeromq.ports import open_ports
from tests.support import PATIENCE, small_model

LOSSLESS = {"input": {"socket": "pull"}, "output": {"when_full": "wait"}}


@pytest.fixture
def context():
    context = zmq.Context()
    context.linger, context.rcvtimeo = 0, PATIENCE * 1000
    yield context
    context.destroy()


@pytest.mark.parametrize("endpoint", ["ipc://in.sock", "tcp://127.0.0.1:*"])
def test_more_senders_than_open_files_end_nothing(new_daemon, context, endpoint):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 320))

    daemon = new_daemon(input__bind=[endpoint]).start(preexec_fn=limit)
    labels, first = daemon.listener("label/"), daemon.sender()
    crowd = [context.socket(zmq.XPUB) for _ in range(340)]
    for sender in crowd[:140]:
        sender.connect(daemon.input)
        sender.recv()
    for sender in crowd[140:]:
        sender.reconnect_ivl = -1  # one at a time and once, so that scheduling decides nothing
        monitor = sender.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        sender.connect(daemon.input)
        zmq.zmq_poll([(sender, zmq.POLLIN), (monitor, zmq.POLLIN)], PATIENCE * 1000)
        sender.disable_monitor()
        monitor.close()

    assert "LimitNOFILE" in daemon.logged("too_many_connections")["message"]
    assert daemon.reload(small_model("ant dog"))["changed"]
    first.send(x=[10, 10])
    assert labels.next()["label"] == "dog"
    assert daemon.stop() == 0


@pytest.mark.parametrize("sharing", [True, False])
def test_the_most_connect_endpoints_are_served(folder, context, monkeypatch, sharing):
    if not sharing:  # as for host names, which a test cannot make up
        monkeypatch.setattr(outgoing, "_LITERAL", re.compile("nothing"))
    if open_files.hard_limit() < 8_192:
        pytest.skip("it needs 8,192 open files")
    connect = [f"ipc://{folder}/{number}" for number in range(MAX_CONNECTS)]
    with context.socket(zmq.XPUB) as camera:
        camera.bind(connect[-1])
        with open_ports(folder, input={"connect": connect}) as ports:
            camera.recv()
            camera.send(b"seen")

            watched = [(socket, zmq.POLLIN) for socket in ports.input.sockets]
            assert [s.recv() for s, _ in zmq.zmq_poll(watched, PATIENCE * 1000)] == [b"seen"]


def test_more_connect_endpoints_than_open_files_are_refused():
    with pytest.raises(Refused, match="LimitNOFILE"):
        outgoing.require_files_for([f"tcp://camera-{number}:1" for number in range(200)], 1_024)


@pytest.mark.parametrize("scheme", ["ipc", "tcp"])
def test_one_link_of_several_is_mended_after_an_oversize_frame(folder, context, scheme):
    cameras = [context.socket(zmq.XPUB) for _ in range(2)]
    for number, camera in enumerate(cameras):
        camera.bind(f"ipc://{folder}/{number}" if scheme == "ipc" else "tcp://127.0.0.1:*")
    connect = [camera.last_endpoint.decode() for camera in cameras]
    with open_ports(folder, input={"connect": connect}, limits={"message_bytes": 64}) as ports:
        assert [camera.recv() for camera in cameras] == [b"\1", b"\1"]

        cameras[1].send(bytes(2_000_000))

        assert cameras[1].recv() == b"\0"
        while not cameras[1].poll(10):
            ports.input.mend_links()
            ports.input.sockets[1].poll(0)
        assert (cameras[1].recv(), cameras[0].poll(0)) == (b"\1", 0)


def test_thousands_of_subscriptions_all_arrive(folder, context):
    names = [f"cam{number}" for number in range(3_000)]
    with Subscriber(f"ipc://{folder}/late", names, wait=False), context.socket(zmq.XPUB) as mock:
        mock.bind(f"ipc://{folder}/late")
        assert [mock.recv()[1:].decode() for _ in names] == names

    with open_ports(folder, input={"sources": names}) as ports, context.socket(zmq.XPUB) as sender:
        sender.connect(ports.input.bound[0])
        heard = set()
        while len(heard) < len(names):
            ports.input.sockets[0].poll(0)
            if sender.poll(10 * (not heard)) or heard:
                heard.add(sender.recv()[1:].decode())
        assert heard == set(names)


def test_a_publisher_that_closes_loses_nothing_to_a_daemon_that_is_behind(folder):
    with open_ports(folder, **LOSSLESS) as ports, ThreadPoolExecutor(1) as pool:
        publisher = Publisher(ports.input.bound[0], socket="pull", timeout=PATIENCE)
        for number in range(900):
            publisher.send([0, 0], number)

        closed = pool.submit(publisher.close)

        with pytest.raises(TimeoutError):
            closed.result(0.2)
        ports.input.sockets[0].rcvtimeo = PATIENCE * 1000
        assert len([ports.input.sockets[0].recv_multipart() for _ in range(900)]) == 900
        closed.result()


def test_a_publisher_says_so_when_its_last_messages_are_not_taken(folder):
    with open_ports(folder, **LOSSLESS) as ports:
        publisher = Publisher(ports.input.bound[0], socket="pull", timeout=PATIENCE)
        for number in range(900):
            publisher.send([0, 0], number)
        publisher.timeout = 0.1

        with pytest.raises(Unreachable, match="may be lost"):
            publisher.close()


def test_a_slow_subscriber_gets_every_result_of_a_daemon_that_stops(folder, context, monkeypatch):
    monkeypatch.setattr(output, "_LINGER_SECONDS", 0.01)
    with ThreadPoolExecutor(1) as pool, context.socket(zmq.SUB) as slow:
        ports = open_ports(folder, **LOSSLESS).__enter__()
        slow.rcvhwm = 10
        slow.connect(ports.output.bound[0])
        slow.subscribe("heartbeat/")
        ports.output.socket.poll()
        ports.output.read_subscriptions()
        ports.output.send([Heartbeat("m" * 200)] * 4_000)

        closed = pool.submit(ports.close)

        with pytest.raises(TimeoutError):
            closed.result(0.2)
        assert len([slow.recv_multipart() for _ in range(4_000)]) == 4_000
        closed.result()
