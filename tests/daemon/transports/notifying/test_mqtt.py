"""MQTT in this process, against a real Mosquitto."""

import json
import re
import subprocess

import pytest

from tests.daemon.transports.notifying.rig import (
    certificate,
    outcome_of_test,
    results,
    track,
    until,
)
from tests.support import PATIENCE

pytestmark = pytest.mark.usefixtures("short_pauses")


def status_when(transport, **expected):
    until(lambda: expected.items() <= transport.output.status()["mqtt"].items())


def last_seen(broker):
    retained = broker.retained().items()
    return {t.split("/")[-1]: json.loads(p)["state"] for t, p in retained if "/last/" in t}


def test_events_wait_for_a_broker_that_is_down_at_the_start_or_restarted(
    opened, broker, monkeypatch
):
    monkeypatch.setattr("osnnd.daemon.transports.notifying.health.Health.pause", lambda *_: 600)
    mqtt = opened(mqtt={"url": broker.url})

    for first in (0, 50):
        status_when(mqtt, state="failing", connected=False)
        mqtt.output.send([track("ant", track=n) for n in range(first, first + 50)])
        assert outcome_of_test(mqtt)["mqtt"]["test"]["message"] == "connection refused"
        watcher = broker.start().watch("osnnd/track/#")
        assert outcome_of_test(mqtt)["mqtt"]["test"]["ok"]  # which also ends the pause

        events = [json.loads(message.payload) for message in watcher.take(50)]
        assert [event["track"] for event in events] == list(range(first, first + 50))
        status_when(mqtt, queued=0, delivered=first + 50)
        retained = broker.retained()
        assert retained.pop("osnnd/availability") == b"online"
        assert sorted(topic.split("/")[1] for topic in retained) == ["device", "last"]
        broker.stop()


def test_each_source_is_one_level_and_a_device_of_its_own(opened, broker):
    sources = ["a/b", "a%2Fb", "a_b", "#", "+", "$SYS", "\0\n", "tür", "{{ 1 }}"]
    watcher = broker.start().watch()
    mqtt = opened(mqtt={"url": broker.url, "prefix": "home/osnnd"})

    mqtt.output.send([track("unknown", source=source) for source in sources])
    mqtt.output.send([track(kind="end", source="#"), track(source="end")])

    messages = watcher.through("home/osnnd/last/end")
    payloads = {message.topic: message.payload for message in messages}
    configs = [json.loads(p) for t, p in payloads.items() if t.startswith("homeassistant/")]
    assert [config["device"]["name"] for config in configs] == [*sources, "end"]
    assert len({c["unique_id"] for one in configs for c in one["components"].values()}) == 20
    for topic in payloads.keys() - {"home/osnnd/availability"}:
        assert re.fullmatch(r"home/osnnd/\w+/[\w%]+|homeassistant/device/\w+/config", topic, re.A)
    for config in configs[:-1]:
        visit, last = config["components"].values()
        assert json.loads(payloads[visit["state_topic"]])["event_type"] == "known"
        assert json.loads(payloads[last["state_topic"]])["state"] == '"unknown"'
        assert payloads[config["availability_topic"]] == b"online"
    assert json.loads(payloads["home/osnnd/visit/end"])["event_type"] == "stranger"


def test_devices_are_bounded_and_announced_again_when_home_assistant_starts(opened, broker):
    watcher = broker.start().watch("homeassistant/device/#")
    mqtt = opened(mqtt={"url": broker.url})

    mqtt.output.send([results(["ant"], f"cam{n}") for n in range(120)])
    first = [message.topic for message in watcher.take(100)]
    watcher.client.publish("homeassistant/status", b"online")

    assert [message.topic for message in watcher.take(100)] == first
    opened()
    assert broker.retained()["osnnd/availability"] == b"offline"


def test_an_erased_name_leaves_the_broker_even_if_an_earlier_run_left_it(opened, broker):
    mqtt = opened(mqtt={"url": broker.start().url})
    mqtt.output.send([track(name, source=f"{name}-cam") for name in ("ant", "bee", "cat")])
    status_when(mqtt, delivered=3)

    assert mqtt.output.erase("cat".__eq__).result(PATIENCE) == []
    assert last_seen(broker) == {"ant-cam": "ant", "bee-cam": "bee", "cat-cam": "None"}

    mqtt = opened(mqtt={"url": broker.url, "home_assistant": False})
    mqtt.output.erase("bee".__eq__).result(PATIENCE)
    mqtt.output.send([track("ant", source="new-cam")])
    status_when(mqtt, delivered=1)
    assert last_seen(broker) == {"ant-cam": "ant", "bee-cam": "None", "cat-cam": "None"}


def test_a_message_that_the_broker_hangs_up_on_is_given_up(opened, broker):
    watcher = broker.start("allow_anonymous true", "max_packet_size 2000").watch("osnnd/track/#")
    mqtt = opened(mqtt={"url": broker.url, "home_assistant": False})

    mqtt.output.send([track(meta={"image": bytes(5_000)}), track(track=2)])

    assert json.loads(watcher.take(1)[0].payload)["track"] == 2
    status_when(mqtt, delivered=1, dropped=1)


def test_tls_and_a_login_are_checked(opened, broker, folder):
    cert, key = certificate(folder)
    add_user = ["mosquitto_passwd", "-b", "-c", folder / "users", "osnnd", "open sesame"]
    subprocess.run(add_user, check=True, capture_output=True)
    broker.start(f"certfile {cert}", f"keyfile {key}", f"password_file {folder / 'users'}")
    (folder / "password").write_text("open sesame\n")
    login = {"username": "osnnd", "password_file": folder / "password", "ca_file": cert}

    def outcome(**changes):
        mqtt = opened(mqtt={"url": broker.url.replace("mqtt", "mqtts"), **login, **changes})
        return outcome_of_test(mqtt)["mqtt"]["test"]["message"]

    assert outcome() == "it acknowledged the event"
    assert "refused the login" in outcome(username="other")
    assert "certificate is not trusted" in outcome(ca_file=None)
