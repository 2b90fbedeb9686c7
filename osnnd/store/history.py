"""The list of past swaps and edits in the database."""

import json
import sqlite3
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from osnnd.limits import MAX_HISTORY
from osnnd.model import Model

EDITS = frozenset({"enroll", "rename", "merge", "threshold", "erase", "remove", "move"})
"""The causes that keep the drift baselines and the row ids."""


class Cause(NamedTuple):
    """The command behind a swap, and the classes that it named."""

    name: str
    to_class: str | None = None
    from_classes: Sequence[str] = ()


def read_history(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """Newest first. An edit's entry has `class`, and for a rename or merge also `from`."""
    columns = "entry, time, model, previous, cause, rows, class_count, threshold, classes"
    entries = [
        dict(row) for row in db.execute(f"SELECT {columns} FROM history ORDER BY entry DESC")
    ]
    for entry in entries:
        entry.update(json.loads(entry.pop("classes") or "{}"))
    return entries


def is_edited_from(history: list[dict[str, Any]], model_id: str) -> bool:
    """Whether only edits lie between this model and the latest, so that they share row ids."""
    for entry in history:
        if entry["model"] == model_id:
            return True
        if entry["cause"] not in EDITS:
            break
        if entry["previous"] == model_id:
            return True
    return False


def classes_in(entry: dict[str, Any]) -> list[str]:
    return [name for name in (entry.get("class"), *entry.get("from", ())) if name]


def entry_for(model: Model, previous: str, cause: str, now: float) -> dict[str, Any]:
    """As `read_history` gives them, for a swap that is not stored."""
    header = model.header
    return {"entry": None, "time": now, "model": model.id, "previous": previous, "cause": cause} | {
        "rows": header.rows,
        "class_count": len(model.classes),
        "threshold": header.threshold,
    }


def add_history(
    db: sqlite3.Connection, model: Model, previous: str | None, cause: Cause, now: float
) -> None:
    header = model.header
    figures = header.rows, len(model.classes), header.threshold
    entry = db.execute(
        "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        (now, model.id, previous, cause.name, *figures, _named(*cause[1:])),
    ).lastrowid
    db.execute("DELETE FROM history WHERE entry <= ? - ?", (entry, MAX_HISTORY))


def erase_from_history(db: sqlite3.Connection, erased: Container[str], active: Model) -> None:
    """A model that is no longer stored cannot be shown never to have held the erased class."""
    db.execute("DELETE FROM history WHERE model NOT IN (SELECT model FROM lineage)")
    db.execute(
        "UPDATE history SET previous = NULL WHERE previous NOT IN (SELECT model FROM lineage)"
    )
    for entry in read_history(db):
        kept = [n for n in classes_in(entry) if n in active.code_of or n not in erased]
        to_class = entry.get("class") if entry.get("class") in kept else None
        named = _named(to_class, [name for name in entry.get("from", ()) if name in kept])
        db.execute("UPDATE history SET classes = ? WHERE entry = ?", (named, entry["entry"]))


def _named(to_class: str | None, from_classes: Sequence[str]) -> str | None:
    named = {key: value for key, value in (("class", to_class), ("from", from_classes)) if value}
    return json.dumps(named, ensure_ascii=False) if named else None
