"""A model file that comes in pieces."""

from contextlib import suppress
from pathlib import Path

from osnnd.client import Control
from osnnd.model import to_bytes
from tests.support import PATIENCE, saved, small_model

NEW = small_model("ant dog")
DATA = bytes(to_bytes(NEW))


def nameless_files(daemon):
    links = []
    for descriptor in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # it has just been closed
            links.append(descriptor.readlink())
    return [link for link in links if link.parent == daemon.state_dir and "deleted" in link.name]


def begin(daemon):
    return daemon.ask("reload", data=DATA[:100], size=len(DATA))["upload"]


def test_the_client_sends_a_large_file_in_pieces(daemon, monkeypatch):
    monkeypatch.setattr("osnnd.client.commands._MODEL_PIECE_BYTES", 300)

    with Control(daemon.control, timeout=PATIENCE) as control:
        assert control.shadow(DATA)["model"] == NEW.id
        assert control.reload(saved(NEW, daemon.folder))["model"] == NEW.id

    assert len(DATA) > 900
    assert daemon.ask("status")["model"] == NEW.id
    assert nameless_files(daemon) == []


def test_an_upload_that_goes_wrong_changes_nothing_and_leaves_nothing(daemon):
    def rest(upload, data=DATA[100:]):
        return daemon.ask("reload", data=data, size=len(DATA), upload=upload)["code"]

    earlier, later = begin(daemon), begin(daemon)
    assert len(nameless_files(daemon)) == 1
    assert rest(earlier) == "not_found"
    assert rest(later, DATA) == "bad_request"
    assert rest(begin(daemon), DATA[100:][::-1]) == "bad_model"
    assert daemon.ask("reload", data=DATA, size=1 << 40)["code"] == "too_large"
    assert daemon.ask("reload", size=len(DATA))["code"] == "bad_request"
    assert (daemon.ask("status")["model"], nameless_files(daemon)) == (small_model().id, [])

    upload = begin(daemon)
    assert daemon.ask("erase", **{"class": "ant"})["ok"]
    assert (nameless_files(daemon), rest(upload)) == ([], "not_found")
