"""The state folder's SQLite file: its schema, its version and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from osnnd.errors import Refused

FORMAT_VERSION = 1
_SCHEMA = (
    # The models that rollback returns to, in order; the last is the active one.
    """CREATE TABLE lineage (
        position INTEGER PRIMARY KEY, model TEXT NOT NULL, unsaved INTEGER NOT NULL)""",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value)",
    """CREATE TABLE history (
        entry INTEGER PRIMARY KEY, time REAL NOT NULL, model TEXT NOT NULL, previous TEXT,
        cause TEXT NOT NULL, rows INTEGER NOT NULL, class_count INTEGER NOT NULL,
        threshold REAL NOT NULL)""",
    "CREATE TABLE snapshots (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    # Drift reports, alarms and their ends, each as JSON.
    "CREATE TABLE past (entry INTEGER PRIMARY KEY, body TEXT NOT NULL)",
)


class Database:
    """Each transaction opens the file anew, so none fails because the disk once did."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._turn = threading.Lock()
        if not path.exists():
            path.touch(mode=0o600)
        with self.transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise Refused(
                    "newer_format",
                    f"{path} has state format version {version}, but this osnnd reads up to "
                    f"version {FORMAT_VERSION}. Upgrade osnnd, or choose another state_dir.",
                )
            if version == 0:
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of it is on the disk when the block ends, or none of it."""
        uri = f"{self._path.absolute().as_uri()}?mode=rw"
        with self._turn, closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA synchronous = EXTRA")  # also syncs the removal of the journal
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN")
            yield db
            db.execute("COMMIT")


@contextmanager
def refusing(folder: Path, remedy: str = "Free some space or make it writable.") -> Iterator[None]:
    """Turn a failure of the disk or the database into a refusal."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise Refused("storage", f"Cannot keep state in {folder}: {reason}. {remedy}") from error
