"""A subscriber's host goes silent, in a network namespace that has only loopback."""

import sys

from tests.network import run_privately
from tests.support import ROOT

SCENE = """
import subprocess, sys, time
from pathlib import Path
import zmq
from osnnd.daemon.transports.zeromq import admission, peers
from osnnd.wire.events import Heartbeat
from tests.daemon.transports.zeromq.ports import open_ports

admission._SWEEP_SECONDS, peers._SILENT_MS, peers._UNANSWERED = 0, 0, 2

def is_freed_within(seconds):
    until = time.monotonic() + seconds
    while outlet.unsent and time.monotonic() < until:
        outlet.socket.poll(10)
        outlet.flush()
    return not outlet.unsent

output = {"bind": "tcp://127.0.0.1:*", "when_full": "wait", "queue": 10}
with open_ports(Path(sys.argv[1]), input={"socket": "pull"}, output=output) as ports:
    outlet, stalled = ports.outlet, zmq.Context().socket(zmq.SUB)
    stalled.rcvhwm, stalled.linger = 10, 0
    stalled.connect(outlet.bound[0])
    stalled.subscribe("")
    outlet.socket.poll()
    outlet.read_subscriptions()
    outlet.publish([Heartbeat("m" * 50_000)] * 1_000)
    print("alive:", is_freed_within(1.5))
    subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
    print("vanished:", is_freed_within(60))
"""


def test_a_subscriber_is_let_go_if_its_host_vanishes_but_not_if_it_only_stalls(folder):
    lines = run_privately(sys.executable, "-c", SCENE, folder, cwd=ROOT, timeout=150).splitlines()

    assert {"alive: False", "vanished: True"} <= set(lines)
