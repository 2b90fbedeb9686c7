"""Who can reach the sockets. Everything here is on loopback."""

import os
import stat

import msgpack
import numpy as np
import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from osnnd.client import Control, Keys, Publisher, Subscriber, Unreachable
from osnnd.config.keys import generate
from tests.support import run, run_json

LOOPBACK = "tcp://127.0.0.1:*"


@pytest.fixture
def guarded(new_daemon):
    daemon = new_daemon(
        input__bind=[LOOPBACK],
        output__bind=[LOOPBACK],
        control__bind=LOOPBACK,
        security__secret_key_file="daemon.key_secret",
        security__data_keys_dir="data",
        security__control_keys_dir="control",
    )
    for name in ("daemon", "stranger", "data/camera", "control/operator"):
        generate(daemon.folder / name)
    (daemon.folder / "data/operator.key").symlink_to("../control/operator.key")
    return daemon


def keys(daemon, name):
    return Keys.from_files(daemon.folder / f"{name}.key_secret", daemon.folder / "daemon.key")


def turned_away(daemon, kind, endpoint, key):
    """Connect and try to use the socket; return whether the handshake failed."""
    socket = daemon.socket(kind)
    if key:
        socket.curve_publickey, socket.curve_secretkey = key.public, key.secret
        socket.curve_serverkey = key.server
    monitor = socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
    socket.connect(endpoint)
    if kind == zmq.SUB:
        socket.subscribe("")
    else:
        socket.send(msgpack.packb({"cmd": "rollback", "x": [0, 0]}))
    event = recv_monitor_message(monitor)["event"]
    socket.disable_monitor()
    monitor.close()
    return event == zmq.EVENT_DISCONNECTED


def test_only_listed_keys_send_read_and_command(guarded):
    daemon = guarded.start()
    camera, operator = keys(daemon, "data/camera"), keys(daemon, "control/operator")
    doors = [(zmq.PUB, daemon.input), (zmq.SUB, daemon.output), (zmq.REQ, daemon.control)]

    for key in (None, keys(daemon, "stranger")):
        assert [turned_away(daemon, *door, key) for door in doors] == [True] * 3
    assert [turned_away(daemon, *door, camera) for door in doors[1:]] == [False, True]
    assert daemon.logged("key_refused", socket="control", key=camera.public.decode())
    with pytest.raises(Unreachable, match="admits this key"):
        Control(daemon.control, keys=camera, connect_timeout=0.3).status()

    with (
        Publisher(daemon.input, keys=camera) as publisher,
        Subscriber(daemon.output, keys=camera) as subscriber,
        Control(daemon.control, keys=operator) as control,
    ):
        publisher.send([0, 0])
        assert subscriber.receive().body["label"] == "ant"
        assert control.status()["received"] == 1


def test_osnnctl_takes_keys(guarded):
    daemon = guarded.start()
    np.savez(daemon.folder / "rows.npz", X=np.zeros((3, 2)))
    key, server = daemon.folder / "control/operator.key_secret", daemon.folder / "daemon.key"

    sent = daemon.ctl("send", daemon.folder / "rows.npz", "--key", key, "--server-key", server)

    assert "3 labelled" in sent.stdout


@pytest.mark.parametrize("damaged", ["daemon.key_secret", "data/camera.key"])
def test_a_bad_key_file_stops_the_start(guarded, damaged):
    (guarded.folder / damaged).write_text('public-key = "short"')

    for command in ("check", "run"):
        assert damaged in run("osnnd", command, "--config", guarded.config, expect=1).stderr


def test_keygen_keeps_the_secret_private_and_overwrites_nothing(folder):
    made = run_json("osnnctl", "keygen", folder / "keys/cam.1")

    assert made["public_key_file"] == str(folder / "keys/cam.1.key")
    assert stat.S_IMODE((folder / "keys/cam.1.key_secret").stat().st_mode) == 0o600
    assert Keys.from_files(made["secret_key_file"], made["public_key_file"]).secret
    assert "exists" in run("osnnctl", "keygen", folder / "keys/cam.1", expect=1).stderr


def test_the_default_control_socket_and_the_state_are_private(new_daemon, folder):
    daemon = new_daemon(control__bind=None).start(preexec_fn=lambda: os.umask(0))

    assert daemon.control == f"ipc://{folder}/osnnd/control.sock"
    private = folder / "osnnd", folder / "osnnd/control.sock", daemon.state_dir
    assert [stat.S_IMODE(path.stat().st_mode) for path in private] == [0o700, 0o660, 0o700]


def test_a_default_folder_that_others_can_enter_is_refused(new_daemon, folder):
    (folder / "osnnd").mkdir()
    (folder / "osnnd").chmod(0o777)
    config = new_daemon(control__bind=None).config

    assert "not a private folder" in run("osnnd", "run", "--config", config, expect=78).stderr
