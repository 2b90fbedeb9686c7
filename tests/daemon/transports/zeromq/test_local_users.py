"""Which users of this machine may use a port that has no key."""

import os
import pwd
import shutil
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import zmq
from structlog.testing import capture_logs

from osnnd.config.schema import Security
from osnnd.daemon.transports import peers
from osnnd.daemon.transports.zeromq.access import Access
from osnnd.errors import Refused
from tests.daemon.transports.zeromq.ports import open_ports
from tests.support import PATIENCE

LOOPBACK = "tcp://127.0.0.1:*"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a second user")

VISITOR = """
import os, sys, zmq
from zmq.utils.monitor import recv_monitor_message
os.setuid(int(sys.argv[1]))
context = zmq.Context()
for kind, endpoint in zip((zmq.PUSH, zmq.SUB), sys.argv[2:]):
    socket = context.socket(kind)
    socket.ipv6 = "[" in endpoint
    monitor = socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
    socket.connect(endpoint)
    print(recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED, flush=True)
os._exit(0)
"""

# It sends its whole handshake and a message without waiting for any answer, and then leaves.
HASTY_VISITOR = r"""
import contextlib, os, socket, sys
address = socket.getaddrinfo("127.0.0.1", sys.argv[2])[0][4]
os.setuid(int(sys.argv[1]))
greeting = b"\xff" + bytes(8) + b"\x7f\3\0" + b"NULL".ljust(52, b"\0")
ready = b"\4\x1a\5READY\x0bSocket-Type\0\0\0\4PUSH"
for _ in range(200):
    with socket.socket() as link, contextlib.suppress(ConnectionError):
        link.connect(address)
        for piece in (greeting, ready, b"\0\5hasty"):
            link.send(piece)
"""


@pytest.fixture
def nobody():
    return pwd.getpwnam("nobody")


def on(endpoint, folder, **security):
    endpoint = endpoint.replace("NAME", str(folder))
    if "[" in endpoint and "00000001 " not in Path("/proc/net/if_inet6").read_text():
        pytest.skip("there is no IPv6 loopback")
    return open_ports(
        folder,
        input={"bind": endpoint.replace("SIDE", "in"), "socket": "pull"},
        output={"bind": endpoint.replace("SIDE", "out")},
        security=security,
    )


def admitted(uid, ports):
    command = [sys.executable, "-c", VISITOR, str(uid), *ports.input.bound, *ports.output.bound]
    return subprocess.check_output(command, text=True, timeout=PATIENCE).split()


@as_root
@pytest.mark.parametrize("endpoint", [LOOPBACK, "tcp://[::1]:*", "ipc://@NAME-SIDE"])
def test_another_user_is_refused_and_the_log_has_the_remedy(folder, nobody, endpoint):
    with capture_logs() as logs, on(endpoint, folder) as ports:
        assert admitted(nobody.pw_uid, ports) == ["False", "False"]
        assert admitted(0, ports) == ["True", "True"]

    assert (logs[0]["event"], logs[0]["uid"]) == ("user_refused", nobody.pw_uid)
    assert 'local_users = "any"' in logs[0]["message"]


@as_root
def test_a_member_of_the_daemons_group_is_admitted(folder, nobody, monkeypatch):
    monkeypatch.setattr(os, "getegid", lambda: nobody.pw_gid)
    with on(LOOPBACK, folder) as ports:
        assert admitted(nobody.pw_uid, ports) == ["True", "True"]


@as_root
def test_any_admits_everyone(folder, nobody):
    with on(LOOPBACK, folder, local_users="any") as ports:
        assert admitted(nobody.pw_uid, ports) == ["True", "True"]


@as_root
def test_a_stranger_that_does_not_wait_for_the_handshake_delivers_nothing(folder, nobody):
    with capture_logs() as logs, on(LOOPBACK, folder) as ports, zmq.Context() as context:
        port = ports.input.bound[0].rpartition(":")[2]
        subprocess.run([sys.executable, "-c", HASTY_VISITOR, str(nobody.pw_uid), port], check=True)
        with context.socket(zmq.PUSH) as own:
            own.connect(ports.input.bound[0])
            own.send(b"own")

            assert ports.input.sockets[0].recv() == b"own"
    assert len(logs) < 20


def test_in_a_user_namespace_the_uid_of_all_outsiders_is_nobodys_own():
    unshare = ["unshare", "--user"]  # in which we show as that uid too
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("a user namespace cannot be made here")
    code = "import os; from osnnd.daemon.transports.peers import is_own"
    code += "; print(is_own(os.geteuid()))"

    assert subprocess.check_output([*unshare, sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("has_sock_diag", [True, False])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6])
def test_a_peer_has_a_user_only_while_its_end_is_open(monkeypatch, has_sock_diag, family):
    if family == socket.AF_INET6 and not Path("/proc/net/if_inet6").exists():
        pytest.skip("there is no IPv6")
    if has_sock_diag:
        monkeypatch.setattr(peers, "_read_table", lambda *_: (0, 0, 0))
    else:
        monkeypatch.setattr(peers, "_NETLINK_SOCK_DIAG", 99)
    host = "127.0.0.1" if family == socket.AF_INET else "::ffff:127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(family) as peer:
        peer.connect((host, server.getsockname()[1]))
        with server.accept()[0] as connection:
            assert peers.user_of(connection) == os.geteuid()
            peer.close()
            assert peers.user_of(connection) is None


@pytest.mark.parametrize(("local_users", "mode"), [("own", 0o660), ("any", 0o777)])
def test_ipc_files_are_for_the_user_and_group_whatever_the_umask(folder, local_users, mode):
    usual = os.umask(0)
    try:
        with open_ports(folder, security={"local_users": local_users}):
            modes = [(folder / name).stat().st_mode for name in ("input", "output", "control")]
    finally:
        os.umask(usual)

    assert list(map(stat.S_IMODE, modes)) == [mode, mode, 0o660]


def test_a_system_that_cannot_tell_the_user_refuses_the_port(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")

    with pytest.raises(Refused, match="Only Linux"):
        Access(Security()).checks_users(LOOPBACK, "data")
    assert not Access(Security(local_users="any")).checks_users(LOOPBACK, "data")


@as_root
def test_http_and_requests_without_a_key_admit_the_same_users(new_daemon, nobody):
    daemon = new_daemon(http__listen="127.0.0.1:0", request__bind=LOOPBACK).start()
    code = f"""
import os, sys, encodings.idna, http.client, msgpack, zmq
os.setuid(int(sys.argv[1]))
link = http.client.HTTPConnection({daemon.ready["http"].removeprefix("http://")!r})
link.request("POST", "/v1/classify", b'{{"x": [0, 0]}}')
asker = zmq.Context().socket(zmq.REQ)
asker.connect({daemon.request!r})
asker.send(msgpack.packb({{"x": [0, 0]}}))
print(link.getresponse().status, bool(asker.poll(int(sys.argv[2]))), flush=True)
os._exit(0)
"""

    def visit(uid, milliseconds):
        command = [sys.executable, "-c", code, str(uid), str(milliseconds)]
        return subprocess.check_output(command, text=True, timeout=PATIENCE).split()

    assert (visit(0, 30_000), visit(nobody.pw_uid, 500)) == (["200", "True"], ["403", "False"])
