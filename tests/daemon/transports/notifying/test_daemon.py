"""Webhooks and MQTT in a real daemon."""

import json
import signal

from osnnd.store.backup import restore
from tests.daemon.transports.notifying.rig import HANG
from tests.support import CENTRES, FAR, toml


def with_webhooks(daemon, *webhooks):
    tables = "".join(f"[[webhook]]\n{toml(webhook)}" for webhook in webhooks)
    daemon.config.write_text(daemon.config.read_text() + tables)
    return daemon


def test_a_visit_is_one_message_even_if_a_stop_ends_it(new_daemon, receiver):
    phone, program = receiver(), receiver()
    daemon = new_daemon(tracks__idle_seconds=3600)
    with_webhooks(daemon, {"url": phone.url, "format": "text"}, {"url": program.url}).start()
    sender = daemon.sender()

    sender.send("door", ids=[1, 2, 3, 4], x=[CENTRES["ant"]] * 3 + [FAR], track=1, end=True)
    sender.send("door", x=FAR, track=2)
    daemon.status_when(lambda status: status["classified"] == 5)
    daemon.stop()

    said = [request.body.decode().partition(" (")[0] for request in phone.take(2)]
    assert said == ["Recognised ant at door", "An unknown visitor at door"]
    assert phone.requests.empty()
    kinds = [json.loads(request.body)["type"] for request in program.take(4)]
    assert kinds == ["track.verdict", "track.end"] * 2


def test_waiting_messages_move_with_a_backup_but_not_those_of_an_erased_class(new_daemon, receiver):
    door, daemon, heir = receiver(usual=503), new_daemon(), new_daemon()
    webhook, file = {"url": door.url, "topics": ["label/"]}, daemon.folder / "backup"
    with_webhooks(daemon, webhook).start()
    daemon.sender().send(ids=[0, 1], x=[CENTRES["ant"], CENTRES["bee"]])
    daemon.status_when(lambda status: status["webhooks"][0]["queued"] == 2)
    daemon.ask("erase", **{"class": "bee"})

    daemon.ctl("backup", file)
    restore(file, heir.state_dir)

    assert with_webhooks(heir, webhook).start().ask("status")["webhooks"][0]["queued"] == 1
    outbox = (heir.state_dir / "outbox.sqlite").read_bytes()
    assert (b'"ant"' in outbox, b'"bee"' in outbox) == (True, False)


def test_messages_outlive_a_kill_but_not_an_erasure_and_no_secret_shows(
    new_daemon, receiver, broker
):
    door, hung = receiver(usual=503), receiver(usual=HANG)
    url = door.url.replace("//", "//me:hunter2@") + "/hunter2?key=hunter2"
    daemon = new_daemon(mqtt__url=broker.start().url, mqtt__topics=["label/"])
    with_webhooks(daemon, {"url": url, "topics": ["label/"]}, {"url": hung.url}).start()
    outbox, availability = daemon.state_dir / "outbox.sqlite", broker.watch("osnnd/availability")

    sender = daemon.sender()
    for number, x in enumerate([CENTRES["ant"], FAR, CENTRES["bee"]]):
        sender.send(id=number, x=x, meta=f"photo {number}")
    daemon.status_when(lambda s: s["webhooks"][0]["queued"] == s["mqtt"]["delivered"] == 3)
    (refused,) = door.take(1)
    assert (refused.path, b'"bee"' in outbox.read_bytes()) == ("/hook/hunter2?key=hunter2", True)
    assert refused.headers["authorization"].startswith("Basic ")

    assert daemon.ask("rename", **{"from": "bee", "to": "wasp"})["ok"]
    assert daemon.ask("erase", **{"class": "wasp"})["not_deleted"] == []
    assert b'"bee"' not in outbox.read_bytes() + b"".join(broker.retained().values())
    assert [b"photo %d" % number in outbox.read_bytes() for number in range(3)] == [
        True,
        False,
        False,
    ]

    tested = daemon.ctl("notify", "--test", "--timeout", 2, expect=1)
    assert [" ".join(line.split()[2:]) for line in tested.stdout.splitlines()] == [
        "FAILED it answered 503 Service Unavailable",
        "FAILED it did not answer in time",
        "ok it acknowledged the event",
    ]
    shown = daemon.ctl("notify").stdout
    assert f"{door.origin} failing; 0 delivered, 2 queued, 0 dropped" in shown
    status = json.dumps(daemon.ask("status"))
    daemon.stop(signal.SIGKILL)
    assert "hunter2" not in "".join([*daemon.lines, shown, status, outbox.read_text("latin-1")])
    assert [message.payload for message in availability.take(2)] == [b"online", b"offline"]

    door.take(door.requests.qsize())
    door.usual = 200
    daemon.start()
    again, stranger = door.take(2)
    assert (again.headers["webhook-id"], again.body) == (
        refused.headers["webhook-id"],
        refused.body,
    )
    assert json.loads(stranger.body)["data"]["id"] == 1
    assert daemon.stop() == 0
    assert [line for line in daemon.lines if "hunter2" in line or '"error"' in line] == []
