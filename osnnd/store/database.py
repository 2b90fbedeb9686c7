"""The state folder's SQLite file: its schema, its version and its transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from osnnd.errors import Refused
from osnnd.files import PRIVATE

# The statements that lead to each version from the one before.
_MIGRATIONS = (
    (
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
    ),
    (
        # The classes that an edit named, as JSON.
        "ALTER TABLE history ADD COLUMN classes TEXT",
        # The models that have left the state. No other model's file is ever deleted.
        "CREATE TABLE dropped (model TEXT PRIMARY KEY)",
    ),
)
FORMAT_VERSION = len(_MIGRATIONS)
DATABASE_FILE = "state.sqlite"
_LOCK_SECONDS = 2.0  # checkpoints wait behind this, and must not fall far behind


class Database:
    """Each transaction opens the file anew, so none fails because the disk once did."""

    def __init__(self, path: Path, may_be_new: bool) -> None:
        self._path = path
        self._turn = threading.Lock()
        if not path.exists():
            self._require(may_be_new, "is missing")
            path.touch(mode=PRIVATE)
        with self.transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise Refused(
                    "newer_format",
                    f"{path} has state format version {version}, but this osnnd reads up to "
                    f"version {FORMAT_VERSION}. Upgrade osnnd, or choose another state_dir.",
                )
            self._require(version > 0 or may_be_new, "is empty")
            if version < FORMAT_VERSION:
                for statement in chain.from_iterable(_MIGRATIONS[max(0, version) :]):
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of it is on the disk when the block ends, or none of it."""
        uri = f"{self._path.absolute().as_uri()}?mode=rw"
        with (
            self._turn,
            closing(
                sqlite3.connect(uri, timeout=_LOCK_SECONDS, isolation_level=None, uri=True)
            ) as db,
        ):
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA synchronous = EXTRA")  # also syncs the removal of the journal
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN")
            yield db
            db.execute("COMMIT")

    def copy_in_memory(self) -> sqlite3.Connection:
        copy = sqlite3.connect(":memory:", isolation_level=None)
        with self.transaction() as db:
            copy.deserialize(db.serialize())
        return copy

    def _require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise damaged(self._path.parent, f"it {fault}, though the folder holds models")


def damaged(folder: Path, sign: object) -> Refused:
    return Refused(
        "storage",
        f"{folder / DATABASE_FILE} is damaged: {sign}. Nothing was changed. Move the whole folder "
        "away, then `osnnd restore` a backup, or else `osnnd run` the newest file in its models/.",
    )


@contextmanager
def refusing(folder: Path, remedy: str = "Free some space or make it writable.") -> Iterator[None]:
    """Turn a failure of the disk or the database into a refusal."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                reason, remedy = f"another program holds {DATABASE_FILE}", "Close that program."
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
                raise damaged(folder, reason) from error
        raise Refused("storage", f"Cannot keep state in {folder}: {reason}. {remedy}") from error
