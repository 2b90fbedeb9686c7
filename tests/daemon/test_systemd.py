"""The notify protocol, the unit files, and both under a real service manager."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from osnnd.config.places import default_state_dir
from tests.support import PATIENCE, ROOT, program, run, saved, shared_file, small_model

UNITS = {"system": ROOT / "systemd/osnnd.service", "user": ROOT / "systemd/user/osnnd.service"}


@pytest.fixture
def manager(folder, monkeypatch):
    """The socket on which systemd would listen."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0{folder}")
        listener.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{folder}")
        monkeypatch.setenv("WATCHDOG_USEC", "200000")
        yield listener


def test_readiness_status_watchdog_and_stop_are_told(new_daemon, manager):
    daemon = new_daemon().launch()

    assert manager.recv(999) == b"READY=1"
    assert (daemon.folder / "control.sock").is_socket()
    told = ""
    while "STATUS=" not in told or told.count("WATCHDOG=1") < 2:
        told += manager.recv(999).decode()
    assert f"STATUS=Model {small_model().id}" in told
    daemon.process.send_signal(signal.SIGTERM)
    while manager.recv(999) != b"STOPPING=1":
        pass
    assert daemon.wait() == 0


def test_a_stop_that_still_delivers_results_asks_for_more_time(new_daemon, manager):
    daemon = new_daemon(input__socket="pull", output__when_full="wait", output__queue=4).start()
    labels = daemon.listener("label/", rcvhwm=4)
    daemon.sender().send(ids=list(range(100)), x=bytes(800), ts="t" * 50_000)
    daemon.status_when(lambda status: status["blocked"])

    daemon.process.send_signal(signal.SIGTERM)

    while not manager.recv(999).startswith(b"EXTEND_TIMEOUT_USEC=60000000"):
        pass
    assert [result["id"] for result in labels.take(100)] == list(range(100))
    assert daemon.wait() == 0


SLOW_WARM_UP = """
import sys, time
from osnnd.backends.local import LocalBackend
from osnnd.cli.osnnd import main

def prepare(*_):
    print('{"event": "warming"}', file=sys.stderr, flush=True)
    while True:
        time.sleep(0.05)  # signal.pause would miss a signal that came just before it

LocalBackend.prepare = prepare
main()
"""


def test_a_stop_or_failure_during_warm_up_sends_no_ready_and_leaves_no_child(new_daemon, manager):
    stopped, failed = new_daemon(), new_daemon()
    stopped.launch([sys.executable, "-c", SLOW_WARM_UP]).logged("warming")
    assert not psutil.Process(stopped.process.pid).children()
    failed.model_file.write_bytes(b"junk")

    assert (stopped.stop(), failed.launch().wait()) == (0, 1)
    assert failed.logged("cannot_start")["code"] == "bad_model"
    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.recv(999)


def test_lines_for_the_journal_carry_their_priority(new_daemon):
    daemon = new_daemon(model=None, input__socket="neither")
    with (daemon.folder / "journal").open("w") as journal:
        found = os.fstat(journal.fileno())
        env = {**os.environ, "JOURNAL_STREAM": f"{found.st_dev}:{found.st_ino}"}
        subprocess.run(
            [program("osnnd"), "run", "--config", daemon.config], stderr=journal, env=env
        )

    assert (daemon.folder / "journal").read_text().startswith('<3>{"')


def test_a_wrong_configuration_has_the_exit_code_that_the_units_do_not_retry(new_daemon):
    config = new_daemon(input__sokcet="sub").config

    for command in ("run", "check"):
        assert "input.socket" in run("osnnd", command, "--config", config, expect=78).stderr
    assert all("\nRestartPreventExitStatus=78\n" in unit.read_text() for unit in UNITS.values())


@pytest.mark.parametrize("earlier", ["config/osnnd", "state/osnnd"])
def test_the_user_unit_has_its_own_state_folder_but_loses_no_earlier_state(
    folder, monkeypatch, earlier
):
    (name,) = re.findall(r"(?m)^StateDirectory=(.*)", UNITS["user"].read_text())
    own, earlier = folder / "state" / name, folder / earlier
    monkeypatch.setenv("STATE_DIRECTORY", str(own))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    for made in (own, earlier):
        made.mkdir(parents=True)
    assert default_state_dir() == own

    (earlier / "state.sqlite").touch()
    assert default_state_dir() == earlier
    (earlier / "state.sqlite").rename(own / "state.sqlite")
    assert default_state_dir() == own


def installed(kind, folder, config="/etc/osnnd/osnnd.toml"):
    """The unit, pointed at this environment's programs."""
    text = re.sub(r"=\S+/bin/(osnn\w+)", lambda m: f"={program(m[1])}", UNITS[kind].read_text())
    (folder / "units").mkdir()
    (folder / "units/osnnd.service").write_text(re.sub(r"\S+/osnnd.toml", str(config), text))
    return folder / "units/osnnd.service"


def analyze(*arguments):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("kind", UNITS)
def test_the_unit_verifies(kind, folder):
    result = analyze("verify", "--recursive-errors=no", installed(kind, folder))

    assert result.returncode == 0, result.stderr


def test_the_system_unit_is_well_confined():
    result = analyze("security", "--offline=true", "--threshold=20", UNITS["system"])

    assert result.returncode == 0, result.stdout


LIFE = """
set -eux
show() { systemctl --user show --value -p "$1" osnnd; }
serving() { "$OSNNCTL" status --json | grep -q "\\"model\\": \\"$1\\""; }
until_true() { for _ in $(seq 600); do eval "$1" && return; sleep 0.1; done; return 1; }

systemctl --user start osnnd
serving "$FIRST"
until_true 'show StatusText | grep -q "$FIRST"'

cp "$SECOND_FILE" "$MODEL"
systemctl --user reload osnnd
serving "$SECOND"

echo junk >"$MODEL"
if systemctl --user reload osnnd; then exit 1; fi
serving "$SECOND"
test "$(show NRestarts)" = 0

kill -STOP "$(show MainPID)"
until_true 'test "$(show NRestarts)/$(show ActiveState)" = 1/active'
serving "$SECOND"

systemctl --user stop osnnd
echo "$(show Result) $(show ExecMainStatus)"

echo "mistyped = 1" >>"$CONFIG"
if systemctl --user start osnnd; then exit 1; fi
echo "$(show ActiveState) $(show ExecMainStatus)"
"""


@pytest.mark.parametrize("kind", UNITS)
def test_start_reload_watchdog_and_stop_under_a_real_manager(kind, new_daemon):
    sandbox = shared_file("systemd-sandbox.sh")
    daemon, second = new_daemon(state_dir=None, control__bind=None), small_model("ant dog")
    unit = installed(kind, daemon.folder, daemon.config)
    # A user's manager cannot switch user, and this test's files are in /tmp and perhaps /home.
    text = re.sub(r"(?m)^(User|Group|PrivateTmp|ProtectHome)=.*\n", "", unit.read_text())
    changes = f"WatchdogSec=3\nTimeoutAbortSec=1\nReadWritePaths={daemon.folder}"
    unit.write_text(text.replace("WatchdogSec=30", changes))
    names = {
        "OSNNCTL": program("osnnctl"),
        "CONFIG": daemon.config,
        "MODEL": daemon.model_file,
        "FIRST": small_model().id,
        "SECOND": second.id,
        "SECOND_FILE": saved(second, daemon.folder),
    }

    result = subprocess.run(
        ["bash", sandbox, unit.parent, "bash", "-c", LIFE],
        env={**os.environ, **names},
        capture_output=True,
        text=True,
    )

    if result.returncode == 77:
        pytest.skip(result.stderr)
    assert result.stdout == "success 0\nfailed 78\n", result.stderr
