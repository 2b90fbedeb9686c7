"""What survives a stop, and what happens when the disk or the files let the daemon down."""

import json
import os
import resource
import signal
import subprocess
import sys

import msgpack
import pytest
import zmq

from osnnd.model import save
from tests.support import large_model, run, saved, small_model

FIRST, SECOND, THIRD = small_model(), small_model("ant bee cat dog"), small_model("bee dog")


def restarted(daemon):
    daemon.stop(signal.SIGKILL)
    status = daemon.start().ask("status")
    assert json.loads(daemon.lines[0])["outcome"] == status["startup"]["outcome"]
    return status["model"], status["startup"]["outcome"]


def test_an_answered_swap_its_history_and_the_shadow_survive_a_kill(daemon):
    daemon.reload(SECOND)
    daemon.reload(THIRD, "shadow")
    history = daemon.ask("history")

    assert restarted(daemon) == (SECOND.id, "stored")
    assert daemon.ask("history") == history
    assert daemon.ask("status")["shadow"]["model"] == THIRD.id
    assert daemon.ask("rollback")["model"] == FIRST.id


def test_a_changed_configured_file_is_swapped_in(daemon):
    daemon.reload(SECOND)
    save(THIRD, daemon.model_file)

    assert restarted(daemon) == (THIRD.id, "changed")
    assert daemon.ask("rollback")["model"] == SECOND.id
    assert restarted(daemon) == (SECOND.id, "stored")


@pytest.mark.parametrize("by_path", [False, True])
def test_a_rollback_from_the_configured_file_survives(daemon, by_path):
    save(SECOND, daemon.model_file)
    daemon.ask("reload", path=str(daemon.model_file) if by_path else None)
    daemon.ask("rollback")

    assert restarted(daemon) == (FIRST.id, "stored")


def test_the_stored_model_serves_when_the_configured_file_is_broken_or_gone(daemon):
    daemon.reload(SECOND)

    daemon.model_file.write_bytes(b"junk")
    assert restarted(daemon) == (SECOND.id, "unreadable")
    daemon.model_file.unlink()
    assert restarted(daemon) == (SECOND.id, "unreadable")


def test_a_damaged_stored_model_gives_way_to_an_earlier_one(daemon):
    daemon.reload(SECOND)
    for path in (daemon.state_dir / "models").iterdir():
        path.write_bytes(b"junk")

    assert restarted(daemon) == (FIRST.id, "recovered")
    assert run("osnnd", "inspect", daemon.state_dir / f"models/{FIRST.id}.osnn").stdout


def test_a_mistyped_model_argument_is_not_covered_up_by_the_state(daemon):
    daemon.stop()

    assert "typo" in run("osnnd", "run", "typo", "--config", daemon.config, expect=1).stderr


def test_a_second_daemon_takes_neither_the_state_nor_a_socket(daemon, new_daemon):
    assert "locked" in run("osnnd", "run", "--config", daemon.config, expect=1).stderr
    rival = new_daemon(control__bind=daemon.control)
    assert "in use" in run("osnnd", "run", "--config", rival.config, expect=1).stderr

    assert daemon.ask("status")["run"] == daemon.ready["run"]


def test_a_file_where_a_socket_should_go_is_kept(new_daemon):
    daemon = new_daemon()
    (daemon.folder / "in.sock").write_text("precious")

    for command in ("run", "check"):
        assert "not a socket" in run("osnnd", command, "--config", daemon.config, expect=1).stderr
    assert (daemon.folder / "in.sock").read_text() == "precious"


KILLED_AT = """
import os, signal, sys
from importlib import import_module
from osnnd.cli.osnnd import main

module, owner, name, when = sys.argv.pop(1).split()
owner = getattr(import_module(module), owner)
original = getattr(owner, name)

def fatal(*arguments):
    if os.path.exists(os.environ["ARMED"]):
        if when == "after":
            original(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)

setattr(owner, name, fatal)
main()
"""


@pytest.mark.parametrize(
    ("step", "survivor"),
    [
        ("osnnd.backends.local LocalBackend prepare after", FIRST),
        ("pathlib Path replace before", FIRST),
        ("pathlib Path replace after", FIRST),
        ("osnnd.store Store commit after", SECOND),
        ("osnnd.engine Engine install after", SECOND),
        ("osnnd.daemon.transports.zeromq.control ControlSocket _send before", SECOND),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_kill_in_the_middle_of_a_swap_leaves_a_whole_model(new_daemon, step, survivor):
    daemon = new_daemon()
    armed = daemon.folder / "armed"
    daemon.start([sys.executable, "-c", KILLED_AT, step], env={**os.environ, "ARMED": str(armed)})
    control = daemon.socket(zmq.REQ, reconnect_ivl=-1)
    control.connect(daemon.control)
    armed.touch()

    control.send(msgpack.packb({"cmd": "reload", "path": str(saved(SECOND, daemon.folder))}))

    assert daemon.wait() == -signal.SIGKILL
    assert daemon.start().ask("status")["model"] == survivor.id


def goes_on_classifying(daemon, model):
    labels = daemon.listener("label/")
    daemon.sender().send(x=[0, 0])
    return labels.next()["model"] == model.id


@pytest.mark.parametrize("room", [0, 2_000], ids=["for the model", "for the database"])
def test_a_change_that_cannot_be_written_is_refused_until_there_is_room(daemon, room):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))

    assert daemon.reload(SECOND)["code"] == "storage"
    assert goes_on_classifying(daemon, FIRST)
    assert [path.stem for path in (daemon.state_dir / "models").iterdir()] == [FIRST.id]

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert daemon.reload(SECOND)["changed"]


@pytest.fixture
def on_small_disk(new_daemon):
    """A daemon whose state is on a 1 MB file system, and a way to run commands beside it.

    The mount is in a namespace of its own, which ends with the process that holds it.
    """
    daemon = new_daemon()
    daemon.state_dir.mkdir()
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--mount", "sh", "-c", script, daemon.state_dir]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("a private mount cannot be made here")
        inside = ["nsenter", f"--target={holder.pid}", "--mount"]
        yield daemon, inside


@pytest.mark.parametrize(
    "failure",
    ['cat /dev/zero >"$0/filler" 2>&-; true', 'until mount -o remount,ro "$0" 2>&-; do :; done'],
)
def test_a_full_or_read_only_disk_stops_changes_but_not_serving_or_starting(on_small_disk, failure):
    daemon, inside = on_small_disk
    command = [*inside, sys.executable, "-m", "osnnd"]
    daemon.start(command).reload(SECOND)
    subprocess.run([*inside, "sh", "-c", failure, daemon.state_dir], check=True, timeout=60)

    assert daemon.reload(THIRD)["code"] == "storage"
    assert goes_on_classifying(daemon, SECOND)

    daemon.stop()
    save(THIRD, daemon.model_file)
    assert daemon.start(command).ask("status")["startup"]["outcome"] == "not_stored"
    assert goes_on_classifying(daemon, SECOND)


def test_a_log_that_cannot_be_written_stops_nothing(new_daemon):
    daemon = new_daemon()
    daemon.launch(["sh", "-c", 'exec "$0" -m osnnd "$@" 2>/dev/full', sys.executable])
    daemon.control = f"ipc://{daemon.folder}/control.sock"

    assert daemon.reload(large_model(30, 2))["changed"]
    assert daemon.stop() == 0
