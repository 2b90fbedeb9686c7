"""The active model, those before it and the shadow, kept so that no crash loses or mixes them.

A model's file is made durable first, and one transaction then points to it. Files that nothing
points to are deleted afterwards, or at the next start.
"""

import fcntl
import os
import re
import sqlite3
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from osnnd.errors import Refused
from osnnd.files import PARTIAL_SUFFIX
from osnnd.model import Model, load, save
from osnnd.store.database import Database, refusing
from osnnd.store.drift import DriftStore

MAX_HISTORY = 200
_OUR_FILE = re.compile(rf"[0-9a-f]{{16}}\.osnn|\.[0-9a-f]{{16}}{re.escape(PARTIAL_SUFFIX)}")


@dataclass(frozen=True)
class State:
    """Models are named by id."""

    lineage: tuple[str, ...] = ()  # the active model is last; rollback walks towards the first
    shadow: str | None = None
    configured: str | None = None  # what the configured file held when it was last read
    configured_path: str | None = None
    era: int = 0  # rises whenever the drift baselines must be learnt anew

    @property
    def active(self) -> str | None:
        return self.lineage[-1] if self.lineage else None

    def serving(self, model: Model) -> Self:
        return self if model.id == self.active else replace(self, lineage=(*self.lineage, model.id))


class Store:
    """Commit from one thread at a time. Any thread may read `state` and `history`."""

    def __init__(self, folder: Path, keep_models: int) -> None:
        self._folder = folder
        self._models = folder / "models"
        self._keep_models = keep_models
        remedy = "Set state_dir to a writable folder; if its files are damaged, move them away."
        with refusing(folder, remedy):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = _lock(folder)
            try:
                self._database = Database(folder / "state.sqlite")
                with self._database.transaction() as db:
                    self.state, self.history = _read(db)
            except BaseException:
                self.close()
                raise
        self.drift = DriftStore(folder, self._database)
        self._sweep()
        with suppress(OSError):  # left by a kill while the pending results were written
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink()

    def close(self) -> None:
        os.close(self._lock)

    def load(self, model_id: str) -> Model:
        path = self._path(model_id)
        if (model := load(path)).id != model_id:
            raise Refused("bad_model", f"{path} holds another model. Load the right one again.")
        return model

    def commit(self, state: State, model: Model | None, cause: str, now: float) -> None:
        """Make `state` durable, with the model that it brings in. On a refusal nothing changes."""
        state = replace(state, lineage=state.lineage[-self._keep_models :])
        if state.active != self.state.active:
            state = replace(state, era=state.era + 1)
        if state == self.state and model is None:
            return
        try:
            with refusing(self._folder):
                if model and not self._holds(model):
                    self._models.mkdir(mode=0o700, exist_ok=True)
                    save(model, self._path(model.id))
                with self._database.transaction() as db:
                    _write(db, state)
                    if model and model.id == state.active != self.state.active:
                        _add_history(db, model, self.state.active, cause, now)
                    committed = _read(db)
            self.state, self.history = committed
        finally:
            self._sweep()

    def _holds(self, model: Model) -> bool:
        """Whether a sound copy is there already, as for a rollback, which then needs no space."""
        try:
            self.load(model.id)
        except Refused:
            return False
        return True

    def _path(self, model_id: str) -> Path:
        return self._models / f"{model_id}.osnn"

    def _sweep(self) -> None:
        """Delete the files that the database does not name. A failure here only wastes space."""
        with suppress(OSError, sqlite3.Error):
            with self._database.transaction() as db:
                state, _ = _read(db)
            for path in self._models.iterdir():
                if _OUR_FILE.fullmatch(path.name) and path.stem not in (
                    *state.lineage,
                    state.shadow,
                ):
                    path.unlink()


def _lock(folder: Path) -> int:
    """Lock the folder itself, which works on a full or read-only disk too."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise Refused(
            "locked",
            f"{folder} is locked: another osnnd is running on it. "
            "Stop that one, or give this one its own state_dir.",
        ) from None
    return descriptor


def _read(db: sqlite3.Connection) -> tuple[State, list[dict[str, Any]]]:
    lineage = tuple(row[0] for row in db.execute("SELECT model FROM lineage ORDER BY position"))
    settings = dict(db.execute("SELECT name, value FROM settings").fetchall())
    history = [dict(row) for row in db.execute("SELECT * FROM history ORDER BY entry DESC")]
    return State(lineage, **settings), history


def _write(db: sqlite3.Connection, state: State) -> None:
    settings = asdict(state)
    db.execute("DELETE FROM lineage")
    db.executemany("INSERT INTO lineage VALUES (?, ?)", enumerate(settings.pop("lineage")))
    db.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())


def _add_history(
    db: sqlite3.Connection, model: Model, previous: str | None, cause: str, now: float
) -> None:
    about = model.about
    entry = db.execute(
        "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (now, model.id, previous, cause, about.rows, len(about.classes), about.threshold),
    ).lastrowid
    db.execute("DELETE FROM history WHERE entry <= ? - ?", (entry, MAX_HISTORY))
