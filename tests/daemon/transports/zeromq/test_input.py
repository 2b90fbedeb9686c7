import pytest
import zmq

from osnnd.daemon.transports.zeromq.input import Drain


@pytest.fixture
def pair():
    with zmq.Context() as context, context.socket(zmq.PUSH) as a, context.socket(zmq.PULL) as b:
        b.bind("inproc://input")
        a.connect("inproc://input")
        yield a, b


@pytest.mark.parametrize(("busy", "sizes"), [(False, [1] * 7 + [13]), (True, [20] + [0] * 7)])
def test_a_burst_after_a_lone_message_is_soon_taken_whole_and_in_order(pair, busy, sizes):
    (sender, socket), drain = pair, Drain()
    sender.send(b"alone")
    assert list(drain.messages(socket, 60, 1e9)) == [[b"alone"]]
    burst = [[b"cam", b"%d" % number] for number in range(20)]
    for frames in burst:
        sender.send_multipart(frames)

    if busy:
        drain.take_all_next_time()
    reads = [list(drain.messages(socket, 60, 1e9)) for _ in sizes]

    assert list(map(len, reads)) == sizes
    assert [frames for read in reads for frames in read] == burst
