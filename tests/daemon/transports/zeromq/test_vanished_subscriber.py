"""A subscriber's host goes silent, in a network namespace that has only loopback."""

import sys

from tests.network import run_privately
from tests.support import ROOT

SCENE = """
import subprocess, sys, time
from pathlib import Path
import zmq
from osnnd.daemon.transports import peers
from osnnd.daemon.transports.zeromq import admission
from osnnd.wire.events import Heartbeat
from tests.daemon.transports.zeromq.ports import open_ports

admission._SWEEP_SECONDS, peers._SILENT_MS, peers._UNANSWERED = 0, 0, 2

def is_freed_within(seconds):
    until = time.monotonic() + seconds
    while socket.unsent and time.monotonic() < until:
        socket.socket.poll(10)
        socket.flush()
    return not socket.unsent

output = {"bind": "tcp://127.0.0.1:*", "when_full": "wait", "queue": 10}
with open_ports(Path(sys.argv[1]), input={"socket": "pull"}, output=output) as ports:
    socket, stalled = ports.output, zmq.Context().socket(zmq.SUB)
    stalled.rcvhwm, stalled.linger = 10, 0
    stalled.connect(socket.bound[0])
    stalled.subscribe("")
    socket.socket.poll()
    socket.read_subscriptions()
    socket.send([Heartbeat("m" * 50_000)] * 1_000)
    alive = is_freed_within(1.5)
    subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
    vanished = is_freed_within(60)
print(f"alive: {alive}\\nvanished: {vanished}")  # once no other thread logs
"""


def test_a_subscriber_is_let_go_if_its_host_vanishes_but_not_if_it_only_stalls(folder):
    lines = run_privately(sys.executable, "-c", SCENE, folder, cwd=ROOT, timeout=150).splitlines()

    assert {"alive: False", "vanished: True"} <= set(lines)
