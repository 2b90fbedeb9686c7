"""Drift on disk: the monitor's snapshot, and past reports and alarms."""

import io
import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from osnnd.errors import Refused
from osnnd.store.database import Database, refusing
from osnnd.store.snapshots import read_snapshot, write_snapshot

MAX_PAST = 10_000


class DriftStore:
    """Its tables are in the state folder's database."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder = folder
        self._database = database

    def save(self, snapshot: dict[str, Any], entries: Iterable[dict[str, Any]]) -> None:
        """Replace the snapshot and add to the past, as one."""
        with refusing(self._folder), self._database.transaction() as db:
            put_snapshot(db, snapshot)
            db.executemany("INSERT INTO past VALUES (NULL, ?)", ((json.dumps(e),) for e in entries))
            db.execute(
                "DELETE FROM past WHERE entry <= (SELECT max(entry) FROM past) - ?", (MAX_PAST,)
            )

    def load(self) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
        with refusing(self._folder), self._database.transaction() as db:
            found = db.execute("SELECT content FROM snapshots WHERE name = 'drift'").fetchone()
            entries = db.execute("SELECT body FROM past ORDER BY entry").fetchall()
        snapshot = read_snapshot(io.BytesIO(found[0]), "The record of drift") if found else None
        try:
            return snapshot, [json.loads(body) for (body,) in entries]
        except ValueError as error:
            raise Refused("storage", f"A past drift report is damaged: {error}.") from error


def put_snapshot(db: sqlite3.Connection, snapshot: dict[str, Any]) -> None:
    write_snapshot(snapshot, content := io.BytesIO())
    db.execute("REPLACE INTO snapshots VALUES ('drift', ?)", (content.getvalue(),))
