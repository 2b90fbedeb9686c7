"""The journal's entries as text, for `osnnctl` and the console alike."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic_core import to_json

from osnnd.files import as_cell, csv_line
from osnnd.wire.advice import describe_alarm

_COLUMNS = ("kind", "source", "track", "id", "label", "nearest", "score", "frames", "group")


def as_csv_text(
    entries: list[dict[str, Any]], with_header: bool, cell: Callable[[str], str] = as_cell
) -> str:
    lines = [csv_line(("time", *_COLUMNS, "details"))] if with_header else []
    for entry in entries:
        moment = datetime.fromtimestamp(entry["time"]).astimezone().isoformat(" ", "seconds")
        fields = entry | entry.get("best", {})
        lines.append(csv_line((moment, *map(fields.get, _COLUMNS), details(fields)), cell))
    return "".join(lines)


def details(fields: dict[str, Any]) -> str:
    match fields["kind"]:
        case "alarm":
            return describe_alarm(fields)
        case "clear":
            return f"{fields['measure']}: the alarm ended."
        case "group":
            return f"founded by {fields['size']:,} sightings"
        case "edit":
            return " ".join(filter(None, (fields["cause"], fields["class"])))
    return meta_text(fields["meta"])


def meta_text(meta: Any) -> str:
    """As JSON, without its picture."""
    if isinstance(meta, dict):
        meta = {key: value for key, value in meta.items() if key != "image"} or None
    if meta is None:
        return ""
    return to_json(meta, bytes_mode="hex", inf_nan_mode="null", fallback=repr).decode()
