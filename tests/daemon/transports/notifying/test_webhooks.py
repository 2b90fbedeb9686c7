"""Webhooks in this process, against real receivers."""

import base64
import json
import queue
import socket
import sqlite3
import ssl
import threading
from contextlib import closing

import msgpack
import pytest
from standardwebhooks import Webhook

from osnnd.errors import Refused
from osnnd.wire.events import (
    Alarm,
    AlarmCleared,
    AlarmRaised,
    BadInput,
    DriftReported,
    GroupFormed,
    Heartbeat,
    ModelSwapped,
)
from tests.daemon.transports.notifying.rig import (
    HANG,
    certificate,
    free_port,
    outcome_of_test,
    results,
    track,
    until,
)
from tests.support import PATIENCE

SECRETS = ["whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"a", b"b")]


def status_when(transport, **expected):
    def matching():
        status = transport.output.status()["webhooks"][0]
        return expected.items() <= status.items() and status

    return until(matching)


def tracks_in(bodies):
    return [body["data"]["track"] for body in bodies]


def test_a_message_is_signed_json_with_the_topics_body(opened, receiver, folder, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    (folder / "secret").write_text("\n".join(SECRETS))
    (folder / "headers").write_bytes("\ufeffAuthorization: Bearer abc\r\nTitle: Tür\r\n".encode())
    files = {"secret_file": folder / "secret", "headers_file": folder / "headers"}
    hooks = opened(webhook=[{"url": (door := receiver()).url, **files}])
    meta = {"image": b"\xff\xd8", b"k": float("nan"), "at": msgpack.Timestamp(5)}

    hooks.output.send([track("ant", meta=meta)])

    (request,) = door.take(1)
    body, again = (Webhook(secret).verify(request.body, request.headers) for secret in SECRETS)
    assert (body == again, list(body)) == (True, ["type", "timestamp", "data"])
    assert (body["type"], body["data"]["label"], body["data"]["seq"]) == ("track.verdict", "ant", 1)
    assert body["data"]["best"]["meta"] == {"image": "/9g=", "aw==": None, "at": 5.0}
    assert request.headers["authorization"] == "Bearer abc"
    assert request.headers["title"].encode("latin-1").decode() == "Tür"


@pytest.mark.usefixtures("short_pauses")
def test_messages_are_retried_in_order_under_one_id_and_no_redirect_is_followed(opened, receiver):
    elsewhere = receiver()
    door = receiver(500, (307, {"location": elsewhere.url}), *[404] * 3)

    opened(webhook=[{"url": door.url}]).output.send([track(track=n) for n in range(300)])

    requests = door.take(305)
    assert tracks_in(json.loads(request.body) for request in requests[5:]) == list(range(300))
    assert len({(request.headers["webhook-id"], request.body) for request in requests[:6]}) == 1
    assert len({request.headers["webhook-id"] for request in requests}) == 300
    assert elsewhere.requests.empty()


@pytest.mark.usefixtures("short_pauses")
def test_retry_after_is_obeyed_and_a_message_that_is_always_refused_is_given_up(opened, receiver):
    door = receiver((429, {"retry-after": "1"}), 400, 413, 422)
    hooks = opened(webhook=[{"url": door.url}])

    hooks.output.send([track(track=1), track(track=2)])

    first, second = door.take(2)
    assert second.time - first.time >= 1
    assert tracks_in(door.bodies(3)) == [1, 1, 2]
    status_when(hooks, state="ok", delivered=1, dropped=1)
    assert hooks.output.dropped() == {"webhook-1": 1}


def test_a_receiver_that_is_gone_gets_nothing_until_a_test_succeeds(opened, receiver):
    hooks = opened(webhook=[{"url": (door := receiver(410)).url}])

    hooks.output.send([track(track=1), track(track=2)])
    status_when(hooks, state="gone", dropped=2)
    assert outcome_of_test(hooks)["webhooks"][0]["test"]["ok"]
    hooks.output.send([track(track=3)])

    assert [body["data"].get("track") for body in door.bodies(3)] == [1, None, 3]


def test_a_hung_receiver_and_an_endless_reply_hold_up_nobody(opened, receiver, monkeypatch):
    monkeypatch.setattr("osnnd.daemon.transports.webhooks.delivery._SLOW_SECONDS", 0)
    hung, chatty = receiver(usual=HANG), receiver(usual=(200, {"content-length": str(1 << 60)}))
    hooks = opened(webhook=[{"url": hung.url}, {"url": chatty.url}])

    hooks.output.send([track(track=n) for n in range(5)])

    assert tracks_in(chatty.bodies(5)) == list(range(5))
    assert (
        status_when(hooks, queued=5, state="slow")["failures"] == 0
    )  # its first try has not even ended
    outcome = outcome_of_test(hooks, seconds=0.1)["webhooks"][0]["test"]
    assert outcome == {"ok": False, "status": None, "message": "it did not answer in time"}


def test_a_name_server_that_hangs_holds_up_no_other_receiver_and_no_exit(
    opened, receiver, monkeypatch
):
    door, askers, real = receiver(), queue.Queue(), socket.getaddrinfo

    def look_up(name, *arguments, **keys):
        if "invalid" not in str(name):
            return real(name, *arguments, **keys)
        askers.put(threading.current_thread())
        door.released.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setenv("no_proxy", "*")
    urls = ["http://door.invalid/"] * 15 + [door.url.replace("127.0.0.1", "localhost")]

    opened(webhook=[{"url": url} for url in urls]).output.send([track()])

    assert tracks_in(door.bodies(1)) == [1]
    assert askers.get(timeout=PATIENCE).daemon
    door.released.set()


def test_people_get_one_line_a_visit_in_which_names_stay_text(opened, receiver):
    ntfy, slack = receiver(), receiver()
    hooks = opened(
        webhook=[{"url": ntfy.url, "format": "text"}, {"url": slack.url, "format": "slack"}]
    )
    name = "<!channel> *a* & <http://x|y>\n\x1b\u202e" + "🐜" * 250

    hooks.output.send([track(name), track(name, "end"), track(source="yard")])

    known, stranger = (request.body.decode() for request in ntfy.take(2))
    assert known.startswith("Recognised <!channel> *a* & <http://x|y>   🐜")
    assert (known.isprintable(), len(known) < 200) == (True, True)
    assert stranger.startswith("An unknown visitor at yard (")
    message, _ = slack.bodies(2)
    assert message["text"].startswith("Recognised &lt;!channel&gt; *a* &amp; &lt;http://x|y&gt; ")
    assert message["mrkdwn"] is False


def test_every_topic_has_a_sentence(opened, receiver):
    kinds = ["change", "end", "report", "alarm", "clear"]
    hook = {"url": (ntfy := receiver()).url, "format": "text", "topics": [""], "kinds": kinds}
    alarm = Alarm("silence", "door", 70.0, 60.0, "floor", 0.0, False)
    events = [
        *(track("ant", "change"), track(kind="end"), results(["bee"]), results([None])),
        *(BadInput("door", 1, "bad_vector", "..."), GroupFormed("g1", 5, []), Heartbeat("m")),
        *(AlarmRaised(alarm, "m"), AlarmCleared(alarm, "m"), DriftReported({"alarms": []})),
        ModelSwapped("b", "a", "reload"),
    ]

    opened(webhook=[hook]).output.send(events)

    assert [request.body.decode().rpartition(" (")[0] for request in ntfy.take(14)] == [
        *("Correction: it is ant at door", "Left: an unknown visitor at door"),
        *("Recognised bee at door", "1 vector(s) classified"),
        *("An unknown vector at door", "An unknown vector at door", "1 vector(s) classified"),
        "Input at door was refused as bad_vector",
        *("5 unknown vectors look alike, and are now group g1", "osnnd is running"),
        *("Alarm at door: nothing is arriving", "The silence alarm at door has ended"),
        *("Drift report: 0 alarm(s) on", "Model b now serves, after reload"),
    ]


def test_a_flood_ends_in_a_summary_even_at_a_stop(opened, receiver):
    hook = {"url": (ntfy := receiver()).url, "format": "text", "per_minute": 2}
    hooks = opened(webhook=[hook])

    hooks.output.send([track("ant" if n % 2 else None, track=n) for n in range(1_002)])
    status_when(hooks, summarised=1_000, dropped=1_000)
    opened(webhook=[hook])

    assert ntfy.take(3)[2].body.startswith(
        b"1,000 more track event(s) at door, 500 of them unknown"
    )


def test_messages_follow_their_url_through_a_restart_and_go_to_no_other(opened, receiver, folder):
    door, removed, added = receiver(503), receiver(usual=503), receiver()
    opened(webhook=[{"url": door.url}, {"url": removed.url}]).output.send([track(), track(track=2)])
    (refused,) = door.take(1)

    opened(webhook=[{"url": added.url}, {"url": door.url}]).output.send([track(track=3)])

    requests = door.take(3)
    assert requests[0].headers["webhook-id"] == refused.headers["webhook-id"]
    assert tracks_in(json.loads(request.body) for request in requests) == [1, 2, 3]
    assert tracks_in(added.bodies(1)) == [3]
    assert (folder / "outbox.sqlite").stat().st_mode & 0o777 == 0o600
    opened()
    assert not (folder / "outbox.sqlite").exists()


def test_a_disk_that_fails_stops_no_delivery_and_is_written_once_it_is_back(
    opened, receiver, folder
):
    hooks = opened(webhook=[{"url": (door := receiver(200, usual=503)).url}])
    (blocker := folder / "outbox.sqlite-journal").mkdir()  # so that even root cannot write

    hooks.output.send([track(track=1), track(track=2), track("cat", track=3)])

    assert tracks_in(door.bodies(2)) == [1, 2]
    assert "Free some space" in status_when(hooks, state="failing")["outbox_error"]
    assert hooks.output.erase("cat".__eq__).result(PATIENCE) == [str(folder / "outbox.sqlite")]
    blocker.rmdir()
    status_when(opened(webhook=[{"url": door.url}]), queued=1, outbox_error=None)


def test_a_damaged_outbox_is_replaced_and_a_newer_one_is_refused(opened, receiver, folder):
    (folder / "outbox.sqlite").write_bytes(b"not a database" * 100)
    hook = {"url": receiver().url}
    status_when(opened(webhook=[hook]), outbox_error=None)

    with closing(sqlite3.connect(folder / "outbox.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")

    with pytest.raises(Refused, match=r"outbox\.sqlite has outbox format version 2"):
        opened(webhook=[hook])


def test_https_needs_a_trusted_certificate(opened, receiver, folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*(files := certificate(folder)))
    url = receiver(tls=tls).url

    hooks = opened(webhook=[{"url": url, "ca_file": files[0]}, {"url": url}])

    trusting, wary = (webhook["test"] for webhook in outcome_of_test(hooks)["webhooks"])
    assert (trusting["ok"], wary["ok"]) == (True, False)
    assert "certificate is not trusted" in wary["message"]
