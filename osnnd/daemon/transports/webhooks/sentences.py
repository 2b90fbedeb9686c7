"""An event as one line for a person. No name can break the line or make it long."""

import re
from datetime import datetime
from typing import Any

_NAME_LETTERS = 100  # with the next, this keeps a line under ntfy's 4,096 bytes
_SOURCES_NAMED = 5
# Control characters, line breaks, and the marks that turn the direction of writing.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MEASURES = {
    "aks": "accuracy on known classes has fallen",
    "aus": "accuracy on strangers has fallen",
    "ratio": "more vectors look unfamiliar",
    "unknown_share": "the estimated share of strangers has risen",
    "learning": "learning did harm and has paused",
    "silence": "nothing is arriving",
}


def sentence(topic: str, body: dict[str, Any]) -> str:
    """It ends with the event's local time, since it may arrive much later."""
    return f"{_what(topic, body)} ({datetime.fromtimestamp(body['time']):%Y-%m-%d %H:%M:%S})."


def _what(topic: str, body: dict[str, Any]) -> str:
    source = body.get("source")
    where = "" if source is None else f" at {_name(source)}"
    match topic, body.get("kind"):
        case "track", kind:
            return _visit(kind, body["label"], where)
        case "label" | "unknown", _:
            label = body["label"]
            return f"Recognised {_name(label)}{where}" if label else f"An unknown vector{where}"
        case "group", _:
            return f"{body['size']:,} unknown vectors look alike, and are now group {body['group']}"
        case "drift", "alarm":
            return f"Alarm{where}: {_MEASURES.get(body['measure'], body['measure'])}"
        case "drift", "clear":
            return f"The {body['measure']} alarm{where} has ended"
        case "drift", _:
            return f"Drift report: {len(body['alarms'])} alarm(s) on"
        case "model", _:
            return f"Model {body['model']} now serves, after {body['cause']}"
        case "error", _:
            return f"Input{where} was refused as {body['code']}"
        case "batch", _:
            return f"{len(body['ids']):,} vector(s) classified"
        case "summary", _:
            return _summary(body)
        case "test", _:
            return "This is a test from osnnd"
    return "osnnd is running"


def _visit(kind: str | None, label: str | None, where: str) -> str:
    who = "an unknown visitor" if label is None else _name(label)
    if kind == "verdict":
        return f"An unknown visitor{where}" if label is None else f"Recognised {who}{where}"
    return f"Correction: it is {who}{where}" if kind == "change" else f"Left: {who}{where}"


def _summary(body: dict[str, Any]) -> str:
    text = f"{body['count']:,} more {body['topic'].removesuffix('/')} event(s)"
    if sources := list(body["sources"]):
        text += f" at {', '.join(map(_name, sources[:_SOURCES_NAMED]))}"
        text += " and elsewhere" * (len(sources) > _SOURCES_NAMED)
    if body["topic"] in ("track/", "label/"):
        text += f", {body['unknown']:,} of them unknown"
    return text


def _name(name: str) -> str:
    return _UNSAFE.sub(" ", name[:_NAME_LETTERS]) + "..." * (len(name) > _NAME_LETTERS)
