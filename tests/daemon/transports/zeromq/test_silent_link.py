"""A link that dies without a word, in a network namespace that has only loopback."""

import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

# The publisher vanishes while the link is down, so the daemon sees no FIN and no RST.
SCENE = """
import subprocess, sys
from pathlib import Path
import msgpack, zmq
from tests.support import Daemon

def link(state):
    subprocess.run(["ip", "link", "set", "lo", state], check=True)

def camera(context):
    socket = context.socket(zmq.XPUB)
    socket.linger, socket.rcvtimeo = 0, 60_000
    socket.bind("tcp://127.0.0.1:7000")
    socket.recv()
    return socket

link("up")
daemon = Daemon(Path(sys.argv[1]), input__connect=["tcp://127.0.0.1:7000"])
try:
    labels = daemon.start().listener("label/")
    with zmq.Context() as context, camera(context) as first:
        first.send(msgpack.packb({"id": "before", "x": [0, 0]}))
        print(labels.next()["id"])
        link("down")
        Path("/proc/sys/net/ipv4/tcp_orphan_retries").write_text("1")
    while subprocess.check_output(["ss", "-Htn", "state", "fin-wait-1"]):
        pass
    link("up")
    with zmq.Context() as context, camera(context) as second:
        second.send(msgpack.packb({"id": "after", "x": [0, 0]}))
        print(labels.next()["id"])
finally:
    daemon.close()
"""


def test_input_resumes_unaided_after_an_idle_link_was_cut(folder):
    tools = all(map(shutil.which, ("unshare", "ip", "ss")))
    if not tools or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("a network namespace cannot be made here")

    command = ["unshare", "--net", sys.executable, "-c", SCENE, folder]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=150)

    assert result.stdout.split() == ["before", "after"], result.stderr
