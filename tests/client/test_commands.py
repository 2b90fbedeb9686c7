import msgpack
import pytest
import typer

from osnnd.cli.osnnctl import app
from osnnd.client import Control, Refused, Unanswered
from osnnd.wire.codec.control import decode_request
from osnnd.wire.commands import COMMANDS

METHODS = {name: name for name in COMMANDS} | {"send": "reserve_ids"}
ARGUMENTS = {
    "explain": [1],
    "retract": [1],
    "feedback": [[("cam", 1, False)]],
    "enroll": ["ant", [[1, 2]]],
    "rename": ["ant", "bee"],
    "merge": [["ant"], "bee"],
    "threshold": [0.5],
    "erase": ["ant"],
    "rows": ["ant"],
    "remove": [7],
    "move": [["7", 8], "ant"],
    "export": ["model.osnn"],
    "backup": ["door.backup"],
    "send": ["cam", 3],
}


class Scripted(Control):
    """Gives the listed replies in place of a daemon's, and records the requests."""

    def __init__(self, *replies):
        super().__init__("ipc://unused")
        self.replies, self.sent = list(replies), []

    def _request(self, command, keys):
        yield from ()
        self.sent.append({"cmd": command, **keys})
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_method_that_sends_it_and_a_command_line(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Scripted(Unanswered()) as control, pytest.raises(Unanswered):
        getattr(control, METHODS[name])(*ARGUMENTS.get(name, []))

    assert decode_request(msgpack.packb(*control.sent)).name == name
    assert name in typer.main.get_command(app).commands


def test_an_export_that_the_daemon_cannot_record_is_still_written(tmp_path):
    with Scripted({"model": "m", "data": b"rows"}, Refused("unwritable", "Full.")) as control:
        reply = control.export(tmp_path / "model.osnn")

    assert reply == {"model": "m", "not_recorded": "Full."}
    assert (tmp_path / "model.osnn").read_bytes() == b"rows"


def test_a_backup_that_breaks_off_leaves_no_file(tmp_path):
    first = {"model": "m", "backup": "b", "data": b"piece"}
    with Scripted(first, Unanswered()) as control, pytest.raises(Unanswered):
        control.backup(tmp_path / "door.backup")

    assert control.sent[-1] == {"cmd": "backup", "backup": "b"}
    assert list(tmp_path.iterdir()) == []
