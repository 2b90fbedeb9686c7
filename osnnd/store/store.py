"""The active model, those before it and the shadow, kept so that no crash loses or mixes them.

A model's file is made durable first, and one transaction then points to it. Files that nothing
points to are deleted afterwards, or at the next start.
"""

import fcntl
import os
import re
import sqlite3
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from osnnd.errors import Refused
from osnnd.files import PARTIAL_SUFFIX, reading, sync_folder
from osnnd.limits import MAX_HISTORY
from osnnd.model import Model, load, save
from osnnd.store.database import Database, refusing
from osnnd.store.drift import DriftStore
from osnnd.store.handover import Handover
from osnnd.store.state import State

_EDITS = frozenset({"enroll", "rename", "merge", "threshold", "erase"})  # they begin no era
_OUR_FILE = re.compile(rf"[0-9a-f]{{16}}\.osnn|\.[0-9a-f]{{16}}{re.escape(PARTIAL_SUFFIX)}")


class Store:
    """Commit from one thread at a time. Any thread may read `state` and `history`."""

    def __init__(self, folder: Path, keep_models: int) -> None:
        self._folder = folder
        self._models = folder / "models"
        self._keep_models = keep_models
        self._just_loaded: set[str] = set()  # since the last commit, so known to be sound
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
        self.pending = Handover(folder / "pending.npz")
        self.groups = Handover(folder / "groups.npz")
        self._sweep()
        with suppress(OSError):  # left by a kill while one of those two was written
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink()

    def close(self) -> None:
        os.close(self._lock)

    def load(self, model_id: str) -> Model:
        path = self._path(model_id)
        if (model := load(path)).id != model_id:
            raise Refused("bad_model", f"{path} holds another model. Load the right one again.")
        self._just_loaded.add(model_id)
        return model

    def file_of(self, model: Model) -> bytes:
        """The bytes of a sound file of a model in the state."""
        self._just_loaded.clear()
        with refusing(self._folder):
            self._keep(model)
        self._just_loaded.clear()
        with reading(self._path(model.id)) as file:
            return file.read()

    def commit(self, state: State, model: Model | None, cause: str, now: float) -> None:
        """Make `state` durable, with the model that it brings in. On a refusal nothing changes."""
        lineage = state.lineage[-self._keep_models :]
        state = replace(state, lineage=lineage, unsaved=state.unsaved.intersection(lineage))
        if state.active != self.state.active and cause not in _EDITS:
            state = replace(state, era=state.era + 1)
        if state == self.state and model is None:
            return
        try:
            with refusing(self._folder), ExitStack() as undo:
                if model and self._keep(model) and model.id not in self.state.models:
                    undo.callback(self._path(model.id).unlink)
                with self._database.transaction() as db:
                    _write(db, state)
                    if model and model.id == state.active != self.state.active:
                        _add_history(db, model, self.state.active, cause, now)
                    if cause == "erase":
                        _forget_others(db)
                    committed = _read(db)
                    undo.pop_all()  # should the commit fail, only the database knows if it held
            self.state, self.history = committed
        finally:
            self._just_loaded.clear()
            self._sweep()

    def purge(self) -> list[str]:
        """After an erasure, make sure that what left the state is off the disk.

        Returns the paths that could not be deleted.
        """
        paths = [self.groups.path, *self._strays(self.state)]
        for path in paths:
            with suppress(OSError):
                path.unlink()
        for folder in (self._folder, self._models):
            with suppress(OSError):
                sync_folder(folder)
        return [str(path) for path in paths if os.path.lexists(path)]

    def _keep(self, model: Model) -> bool:
        """Returns whether it was written. A rollback finds a sound copy, and needs no space."""
        try:
            if model.id not in self._just_loaded:
                self.load(model.id)
        except Refused:
            self._models.mkdir(mode=0o700, exist_ok=True)
            save(model, self._path(model.id))
            return True
        return False

    def _strays(self, state: State) -> list[Path]:
        ours = (path for path in self._models.iterdir() if _OUR_FILE.fullmatch(path.name))
        return [path for path in ours if path.stem not in state.models]

    def _path(self, model_id: str) -> Path:
        return self._models / f"{model_id}.osnn"

    def _sweep(self) -> None:
        """Delete the files that the database does not name. A failure here only wastes space."""
        with suppress(OSError, sqlite3.Error):
            with self._database.transaction() as db:
                state, _ = _read(db)
            for path in self._strays(state):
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
    rows = db.execute("SELECT model, unsaved FROM lineage ORDER BY position").fetchall()
    unsaved = frozenset(model for model, is_unsaved in rows if is_unsaved)
    settings = dict(db.execute("SELECT name, value FROM settings").fetchall())
    history = [dict(row) for row in db.execute("SELECT * FROM history ORDER BY entry DESC")]
    return State(tuple(model for model, _ in rows), unsaved=unsaved, **settings), history


def _write(db: sqlite3.Connection, state: State) -> None:
    settings = asdict(state)
    db.execute("DELETE FROM lineage")
    del settings["lineage"], settings["unsaved"]
    rows = [(place, model, model in state.unsaved) for place, model in enumerate(state.lineage)]
    db.executemany("INSERT INTO lineage VALUES (?, ?, ?)", rows)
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


def _forget_others(db: sqlite3.Connection) -> None:
    """A model that is no longer stored cannot be shown never to have held the erased class."""
    db.execute("DELETE FROM history WHERE model NOT IN (SELECT model FROM lineage)")
    db.execute(
        "UPDATE history SET previous = NULL WHERE previous NOT IN (SELECT model FROM lineage)"
    )
