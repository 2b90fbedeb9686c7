"""MQTT's topics and messages."""

from typing import NamedTuple
from urllib.parse import quote

_OF_A_SOURCE = {"track", "label", "unknown", "error", "visit", "last"}


class Message(NamedTuple):
    """What is published."""

    topic: str
    payload: bytes
    retain: bool = False


def topic(prefix: str, name: str, source: str | None = None) -> str:
    """A source is percent-encoded, so it is one level and never a wildcard."""
    if source is None or name not in _OF_A_SOURCE:
        return f"{prefix}/{name}"
    return f"{prefix}/{name}/{quote(source, safe='')}"


def availability(prefix: str, is_online: bool) -> Message:
    return Message(topic(prefix, "availability"), b"online" if is_online else b"offline", True)
