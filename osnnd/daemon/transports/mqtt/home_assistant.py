"""Each source as a device of Home Assistant, with an event for each visit and the last one seen."""

import hashlib
from collections.abc import Callable
from typing import Any

import msgspec

from osnnd import __version__
from osnnd.daemon.transports.json_form import to_json
from osnnd.daemon.transports.mqtt.topics import Message, availability, topic

BIRTH = Message("homeassistant/status", b"online")
MOST_DEVICES = 100
_KNOWN, _STRANGER = "known", "stranger"
_NO_STATE = "None"
_RESERVED = {_STRANGER, _NO_STATE, "unknown", "unavailable"}
_STATE_LETTERS = 255
_ATTRIBUTES = ("label", "kind", "track", "score", "group", "time")


class _Last(msgspec.Struct):
    """The one retained message that holds a class's name."""

    state: str
    label: str | None
    time: float


def discovery(prefix: str, source: str) -> Message:
    """The id is a hash, since two names could be spelt alike in the few letters that it allows."""
    device = "osnnd_" + hashlib.sha256(f"{prefix}\0{source}".encode()).hexdigest()[:16]
    visit = {
        "platform": "event",
        "name": "Visit",
        "unique_id": f"{device}_visit",
        "state_topic": topic(prefix, "visit", source),
        "event_types": [_KNOWN, _STRANGER],
    }
    last = {
        "platform": "sensor",
        "name": "Last seen",
        "unique_id": f"{device}_last",
        "state_topic": topic(prefix, "last", source),
        "value_template": "{{ value_json.state }}",
    }
    config = {
        "device": {"identifiers": [device], "name": source, "manufacturer": "osnnd"},
        "origin": {"name": "osnnd", "sw_version": __version__},
        "availability_topic": availability(prefix, is_online=True).topic,
        "qos": 1,
        "components": {"visit": visit, "last": last},
    }
    return Message(f"homeassistant/device/{device}/config", to_json(config), retain=True)


def sighting(prefix: str, body: dict[str, Any]) -> list[Message]:
    source, label = body["source"], body["label"]
    visit = {"event_type": _STRANGER if label is None else _KNOWN}
    visit |= {key: body[key] for key in _ATTRIBUTES if key in body}
    state = _STRANGER if label is None else f'"{label}"' if label in _RESERVED else label
    last = _Last(state[:_STATE_LETTERS], label, body["time"])
    return [
        Message(topic(prefix, "visit", source), to_json(visit)),
        Message(topic(prefix, "last", source), to_json(last), retain=True),
    ]


def blanked(
    retained: Message, is_erased: Callable[[str], bool], erased_at: float
) -> Message | None:
    """What replaces it, if it has an erased name. Home Assistant would ignore an empty message."""
    try:
        last = msgspec.json.decode(retained.payload, type=_Last)
    except ValueError:
        return None
    if last.label and last.time <= erased_at and is_erased(last.label):
        return retained._replace(payload=to_json(_Last(_NO_STATE, None, erased_at)))
    return None
