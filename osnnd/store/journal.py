"""The journal's SQLite file: who was seen, where and when."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from osnnd.errors import Refused
from osnnd.files import PRIVATE
from osnnd.wire.fields import Sighting

FORMAT_VERSION = 1
JOURNAL_FILE = "journal.sqlite"
UNKNOWN = ""
"""The label of an unknown sighting. An entry that is no sighting has none."""

_SCHEMA = (
    # `named_by` is the model whose edit last changed the label, and `was` the label before that.
    """CREATE TABLE entries (
        entry INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, source TEXT, id TEXT,
        track TEXT, label TEXT, nearest TEXT, grp TEXT, body BLOB NOT NULL,
        pictured BLOB, named_by TEXT, was TEXT)""",
    "CREATE INDEX by_time ON entries (time)",
    "CREATE INDEX by_source ON entries (source, time)",
    "CREATE INDEX by_label ON entries (label, time)",
    "CREATE INDEX by_both ON entries (source, label, time)",
    "CREATE INDEX by_group ON entries (grp, time) WHERE grp IS NOT NULL",
    "CREATE INDEX unknown_by_id ON entries (id) WHERE label = ''",
    "CREATE INDEX pictured_by_time ON entries (time) WHERE pictured IS NOT NULL",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_LATEST_UNKNOWN = """(SELECT entry FROM entries INDEXED BY unknown_by_id
    WHERE label = '' AND source = ? AND id = ? AND track IS ? ORDER BY entry DESC LIMIT 1)"""
# Each statement hands the interpreter's lock back and forth, so many rows go in one.
_ROWS_A_STATEMENT = 2_000
_FREED_SHARE = 0.05  # of the entries, when the file is full
_PICTURES_SHARE = 0.5  # of a full file, under which pictures last as long as their entries
_LOCK_SECONDS = 2.0


class Entry(NamedTuple):
    """What queries and edits look at. All else is in the body, as msgpack."""

    time: float
    kind: str
    source: str | None = None
    id: str | None = None
    track: str | None = None
    label: str | None = None
    nearest: str | None = None  # for an edit, the class that it named
    grp: str | None = None
    body: bytes = b""
    pictured: bytes | None = None  # the body with its picture, for as long as there is room


class Batch(NamedTuple):
    """What is written in one transaction."""

    entries: list[Entry]
    founders: list[tuple[str, Sighting]]  # of new groups; their entries were made without one


class Query(NamedTuple):
    """None leaves a condition out."""

    since: float
    before: tuple[float, int]  # a time, and among entries of that very time a number
    source: str | None
    label: str | None
    grp: str | None
    limit: int


_COLUMNS = ", ".join(Entry._fields)


class JournalFile:
    """Its methods raise `OSError` or `sqlite3.Error`. The file is made by the first entry."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL_FILE

    def require_readable_format(self) -> None:
        with self._transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise Refused(
                "newer_format",
                f"{self.path} has journal format version {version}, but this osnnd reads up to "
                f"version {FORMAT_VERSION}. Upgrade osnnd, or move that file away.",
            )

    def add(self, batch: Batch, max_bytes: int) -> int:
        """Returns how many of the oldest were dropped to stay within `max_bytes`."""
        if not self.path.exists():
            self.path.touch(mode=PRIVATE)
        with self._transaction(may_create=True) as db:
            marks = f"({','.join('?' * len(Entry._fields))})"
            for start in range(0, len(batch.entries), _ROWS_A_STATEMENT):
                some = batch.entries[start : start + _ROWS_A_STATEMENT]
                insert = f"INSERT INTO entries ({_COLUMNS}) VALUES {','.join([marks] * len(some))}"
                db.execute(insert, [*chain.from_iterable(some)])
            join = f"UPDATE entries SET grp = ? WHERE entry = {_LATEST_UNKNOWN}"
            db.executemany(join, ((group, *sighting) for group, sighting in batch.founders))
            return _shrink(db, max_bytes)

    def expire(self, before: float, max_bytes: int) -> int:
        """Returns what `add` does."""
        with self._transaction() as db:
            db.execute("DELETE FROM entries WHERE time < ?", (before,))
            return _shrink(db, max_bytes)

    def find(self, query: Query) -> Iterator[tuple[int, Entry]]:
        """Newest first, each with its number."""
        keys = {k: v for k in ("source", "label", "grp") if (v := getattr(query, k)) is not None}
        index = "INDEXED BY by_group" if "grp" in keys else ""
        conditions = "".join(f" AND {key} = ?" for key in keys)
        select = f"""SELECT entry, {_COLUMNS} FROM entries {index}
            WHERE time BETWEEN ? AND ? AND (time, entry) < (?, ?) {conditions}
            ORDER BY time DESC, entry DESC LIMIT ?"""
        values = query.since, query.before[0], *query.before, *keys.values(), query.limit
        with self._transaction() as db:
            for number, *entry in db.execute(select, values):
                yield number, Entry(*entry)

    def name(
        self,
        label: str,
        model: str,
        groups: Iterable[str],
        sightings: Iterable[Sighting],
        left_out: Iterable[Sighting],
    ) -> None:
        """Name the unknown ones and the tracks that the edit which made `model` has enrolled."""
        with self._transaction() as db:
            db.executemany(
                f"UPDATE entries SET grp = NULL WHERE entry = {_LATEST_UNKNOWN}", left_out
            )
            naming = "UPDATE entries SET was = label, label = ?, named_by = ? WHERE"
            by_id, by_group = f"entry = {_LATEST_UNKNOWN}", "grp = ? AND +label = ''"
            others = {
                one
                for one in sightings
                if not db.execute(f"{naming} {by_id}", (label, model, *one)).rowcount
            }
            db.executemany(
                f"{naming} entry = ? AND label != ?",
                ((label, model, entry, label) for entry in _latest_tracks(db, others)),
            )
            db.executemany(f"{naming} {by_group}", ((label, model, group) for group in groups))

    def rename(self, renamed: Mapping[str, str], merged_by: str | None = None) -> None:
        """For a merge, give the model that it made, so that `undo` can part the classes again."""
        with self._transaction() as db:
            for old, new in renamed.items():
                if merged_by:
                    mark = "UPDATE entries SET was = label, named_by = ? WHERE label = ?"
                    db.execute(mark, (merged_by, old))
                for column in ("label", "nearest") if merged_by else ("label", "nearest", "was"):
                    db.execute(f"UPDATE entries SET {column} = ? WHERE {column} = ?", (new, old))

    def undo(self, model: str) -> None:
        """Take back the names that the enrolment or merge which made this model gave."""
        with self._transaction() as db:
            undo = "UPDATE entries SET label = was, was = NULL, named_by = NULL WHERE named_by = ?"
            db.execute(undo, (model,))

    def drop(self, groups: Iterable[str], sightings: Iterable[Sighting]) -> None:
        """Delete these unknown ones."""
        with self._transaction() as db:
            db.executemany(f"DELETE FROM entries WHERE entry = {_LATEST_UNKNOWN}", sightings)
            delete = "DELETE FROM entries WHERE grp = ? AND coalesce(label, '') = ''"
            db.executemany(delete, zip(groups))

    def erase(self, is_erased: Callable[[str], bool]) -> None:
        with self._transaction() as db:
            columns = (f"SELECT DISTINCT {c} FROM entries" for c in ("label", "nearest", "was"))
            names = [name for (name,) in db.execute(" UNION ".join(columns)) if name]
            for name in filter(is_erased, names):
                db.execute(
                    """DELETE FROM entries
                    WHERE label = ?1 OR was = ?1 OR (nearest = ?1 AND label IS NULL)""",
                    (name,),
                )
                db.execute("UPDATE entries SET nearest = NULL WHERE nearest = ?", (name,))

    def content(self) -> bytes:
        """The whole file, for a backup."""
        with self._transaction() as db:
            return db.serialize() if self._has_content else b""

    @property
    def _has_content(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    @contextmanager
    def _transaction(self, may_create: bool = False) -> Iterator[sqlite3.Connection]:
        """It opens the file anew, so that it does not fail because the disk once did."""
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        uri = uri if may_create or self._has_content else ":memory:"  # which is just as empty
        with closing(
            sqlite3.connect(uri, timeout=_LOCK_SECONDS, isolation_level=None, uri=True)
        ) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA temp_store = MEMORY")
            if is_new := not _scalar(db, "PRAGMA user_version"):
                db.execute("PRAGMA page_size = 2048")
                db.execute("PRAGMA auto_vacuum = FULL")  # the file shrinks as entries leave
            db.execute("BEGIN")
            for statement in _SCHEMA if is_new else ():
                db.execute(statement)
            yield db
            db.execute("COMMIT")


def _latest_tracks(db: sqlite3.Connection, sightings: set[Sighting]) -> list[int]:
    """No index has the named ones by their id, so one pass finds them all."""
    if not (tracks := [one.track for one in sightings if one.track is not None]):
        return []
    select = """SELECT max(entry), source, id, track FROM entries NOT INDEXED
        WHERE track IN (SELECT value FROM json_each(?)) GROUP BY source, id, track"""
    found = db.execute(select, (json.dumps(tracks),))
    return [entry for entry, *sighting in found if Sighting(*sighting) in sightings]


def _shrink(db: sqlite3.Connection, max_bytes: int) -> int:
    dropped, most_pages = 0, max_bytes // _scalar(db, "PRAGMA page_size")
    while _scalar(db, "PRAGMA page_count") - _scalar(db, "PRAGMA freelist_count") > most_pages:
        if _drop_pictures(db, _PICTURES_SHARE * max_bytes):
            continue
        count = 1 + int(_FREED_SHARE * _scalar(db, "SELECT count(*) FROM entries"))
        oldest = "SELECT entry FROM entries ORDER BY time LIMIT ?"
        if not (
            gone := db.execute(f"DELETE FROM entries WHERE entry IN ({oldest})", (count,)).rowcount
        ):
            break
        dropped += gone
    return dropped


def _drop_pictures(db: sqlite3.Connection, spared_bytes: float) -> bool:
    """Returns whether any went. An entry without its picture is worth more than none."""
    pictured = "FROM entries WHERE pictured IS NOT NULL"
    count, size = db.execute(f"SELECT count(*), total(length(pictured)) {pictured}").fetchone()
    if size > spared_bytes:
        oldest = f"SELECT entry {pictured} ORDER BY time LIMIT {1 + int(_FREED_SHARE * count)}"
        db.execute(f"UPDATE entries SET pictured = NULL WHERE entry IN ({oldest})")
    return bool(size > spared_bytes)


def _scalar(db: sqlite3.Connection, query: str) -> Any:
    return db.execute(query).fetchone()[0]
