"""The webhooks' unsent messages, in a SQLite file of their own. It holds no URL or secret."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from osnnd.errors import Refused
from osnnd.files import PRIVATE

FORMAT_VERSION = 1
OUTBOX_FILE = "outbox.sqlite"
_SCHEMA = """CREATE TABLE messages (
    position INTEGER PRIMARY KEY, webhook TEXT NOT NULL, id TEXT NOT NULL UNIQUE,
    topic TEXT NOT NULL, time REAL NOT NULL, data BLOB NOT NULL)"""
_INSERT = "INSERT INTO messages (webhook, id, topic, time, data) VALUES (?, ?, ?, ?, ?)"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_LOCK_SECONDS = 0.2

Row: TypeAlias = tuple[str, str, str, float, bytes]
"""A webhook's key, and a message's id, topic, time and data."""


class Outbox:
    """A write is whole or does nothing, and raises `OSError` or `sqlite3.Error` if it fails."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / OUTBOX_FILE

    def load(self) -> list[Row] | None:
        """The messages, oldest first. None if the file is damaged."""
        if not self.path.exists():
            return []
        try:
            with self._connection() as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise Refused(
                        "newer_format",
                        f"{self.path} has outbox format version {version}, but this osnnd reads up "
                        f"to version {FORMAT_VERSION}. Upgrade osnnd, or delete that file.",
                    )
                query = "SELECT webhook, id, topic, time, data FROM messages ORDER BY position"
                return db.execute(query).fetchall() if version else []
        except sqlite3.Error as error:
            if _is_damage(error):
                return None
            raise Refused(
                "storage", f"Cannot read {self.path}: {error}. Make it readable, or delete it."
            ) from error

    def update(self, added: Iterable[Row], removed: Iterable[str]) -> None:
        with self._transaction() as db:
            db.executemany(_INSERT, added)
            db.executemany("DELETE FROM messages WHERE id = ?", zip(removed))

    def replace(self, rows: list[Row]) -> None:
        """Hold these alone, even if the file is damaged."""
        try:
            self._replace(rows)
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
            self.delete()
            self._replace(rows)

    def delete(self) -> None:
        for path in (self.path, self.path.with_name(f"{self.path.name}-journal")):
            with suppress(OSError):
                path.unlink()

    def _replace(self, rows: list[Row]) -> None:
        self.path.touch(mode=PRIVATE)
        with self._transaction() as db:
            _fill(db, rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """It opens the file anew, so that it does not fail because the disk once did."""
        with self._connection() as db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA auto_vacuum = FULL")  # the file shrinks as messages leave
            db.execute("BEGIN")
            yield db
            db.execute("COMMIT")

    def _connection(self) -> AbstractContextManager[sqlite3.Connection]:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        return closing(sqlite3.connect(uri, timeout=_LOCK_SECONDS, isolation_level=None, uri=True))


def outbox_content(rows: list[Row]) -> bytes:
    """A whole file with these messages, made without the disk."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA auto_vacuum = FULL")
        with db:
            _fill(db, rows)
        return db.serialize()


def _fill(db: sqlite3.Connection, rows: list[Row]) -> None:
    db.execute("DROP TABLE IF EXISTS messages")
    db.execute(_SCHEMA)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    db.executemany(_INSERT, rows)


def _is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE
