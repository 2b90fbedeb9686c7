"""The active model, those before it and the shadow, kept so that no crash loses or mixes them.

A model's file is made durable first, and one transaction then points to it.
"""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from osnnd.errors import Refused
from osnnd.files import PARTIAL_SUFFIX, PRIVATE, sync_folder
from osnnd.model import Model
from osnnd.model.fingerprints import FINGERPRINT, FingerprintedNames
from osnnd.store.checkpoints import Checkpoints
from osnnd.store.database import DATABASE_FILE, Database, damaged, refusing
from osnnd.store.drift import DriftStore
from osnnd.store.history import EDITS, Cause, add_history, erase_from_history, read_history
from osnnd.store.model_files import ModelFiles
from osnnd.store.state import State

CHECKPOINTED = ("pending", "groups", "learning", "tracks")
_SETTINGS = {  # each stored key, with its field of `State`
    "shadow": "shadow",
    "configured": "configured",
    "configured_path": "configured_path",
    "era": "epoch",
    "erased": "erased",
    "next_row_id": "next_row_id",
}
_STATE = TypeAdapter(State)


class Store:
    """Commit from one thread at a time. Any thread may read `state` and `history`."""

    def __init__(self, folder: Path, keep_models: int) -> None:
        self.folder = folder
        self.files = ModelFiles(folder)
        self._keep_models = keep_models
        self._running = folder / "running"
        self._just_loaded: set[str] = set()  # since the last commit, so known to be sound
        with refusing(folder, "Set state_dir to a writable folder."):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = lock_folder(folder)
            try:
                self.database = Database(folder / DATABASE_FILE, may_be_new=not self.files.ids())
                with self.database.transaction() as db:
                    self.state, self.history = self._read(db)
            except BaseException:
                self.close()
                raise
        self.drift = DriftStore(folder, self.database)
        self.checkpoints = {name: Checkpoints(folder, name) for name in CHECKPOINTED}
        self.was_left_running = self._running.exists()
        self._settle()
        with suppress(OSError):  # left by a kill during a checkpoint
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink()

    def close(self) -> None:
        os.close(self._lock)

    def mark_running(self, running: bool) -> None:
        """So that the next start can tell a crash from a stop."""
        with suppress(OSError):
            if running:
                self._running.touch(mode=PRIVATE)
            else:
                self._running.unlink()
            sync_folder(self.folder)

    def unlisted(self) -> set[str]:
        """The models that have a file but are not in the state, as after damage to the database."""
        with refusing(self.folder):
            return self.files.ids() - self.state.models

    def load(self, model_id: str) -> Model:
        model = self.files.load(model_id)
        self._just_loaded.add(model_id)
        return model

    @contextmanager
    def storing(self, model: Model) -> Iterator[Model]:
        """The model as it will serve, with its large segments mapped. Commit it within."""
        try:
            stored = model
            with refusing(self.folder), self._unless_it_has_a_file(model):
                stored = self.files.with_stored_segments(model)
            yield stored
        except BaseException:
            self._settle()
            raise

    def mend(self, model: Model) -> None:
        """Write a model of the state again, should its files have been damaged."""
        self._just_loaded.clear()
        with refusing(self.folder):
            self._keep(self.files.with_stored_segments(model, check_all=True))

    def commit(
        self,
        state: State,
        model: Model | None,
        cause: Cause,
        now: float,
        also_drop: frozenset[str] = frozenset(),
    ) -> None:
        """Make `state` durable, with the model that it brings in. On a refusal nothing changes."""
        lineage = state.lineage[-self._keep_models :]
        state = replace(state, lineage=lineage, unsaved=state.unsaved.intersection(lineage))
        if state.active != self.state.active and cause.name not in EDITS:
            state = replace(state, epoch=state.epoch + 1)
        if model and model.id == state.active:
            state = replace(state, next_row_id=max(state.next_row_id, model.next_row_id))
        if state == self.state and model is None:
            return
        # A model that could not be read at a start may yet be mended, so its file stays.
        leaving = set() if cause.name == "recovery" else self.state.models - state.models
        try:
            with refusing(self.folder):
                if model:
                    self._keep(model)
                with self.database.transaction() as db:
                    _write(db, state)
                    dropped = (leaving | also_drop | _dropped(db) & self.files.ids()) - state.models
                    db.execute("DELETE FROM dropped")
                    db.executemany("INSERT INTO dropped VALUES (?)", zip(dropped))
                    if model and model.id == state.active != self.state.active:
                        add_history(db, model, self.state.active, cause, now)
                    if model and (cause.name == "erase" or state.erased != self.state.erased):
                        erase_from_history(db, FingerprintedNames(state.erased), model)
                    committed = self._read(db)
            self.state, self.history = committed
        finally:
            self._just_loaded.clear()
            self._settle()

    def not_deleted(self) -> list[str]:
        """The files of models that have left the state, but that the disk would not let go."""
        with refusing(self.folder), self.database.transaction() as db:
            models = map(self.files.path, _dropped(db) & self.files.ids())
            return list(map(str, [*models, *self.files.unused_segments(self.state.models)]))

    def _keep(self, model: Model) -> None:
        """A rollback finds a sound copy, and needs no space."""
        is_known_sound = model.id in self._just_loaded and model.table.is_small
        with self._unless_it_has_a_file(model):
            model = self.files.with_stored_segments(model)
            if not (is_known_sound or self.files.holds(model)):
                self.files.stage(model)

    def _unless_it_has_a_file(self, model: Model) -> AbstractContextManager[None]:
        """A model of version 1 can do without segments, if there is no room for them."""
        has_file = model.version_1_id and model.id in self._just_loaded
        return suppress(OSError) if has_file else nullcontext()

    def _settle(self) -> None:
        """Should a commit have failed, only the database knows whether it held."""
        with suppress(OSError, sqlite3.Error, Refused):
            with self.database.transaction() as db:
                (state, _), dropped = self._read(db), _dropped(db)
            self.files.settle(state.models, dropped)

    def _read(self, db: sqlite3.Connection) -> tuple[State, list[dict[str, Any]]]:
        rows = db.execute("SELECT model, unsaved FROM lineage ORDER BY position").fetchall()
        stored = dict(db.execute("SELECT name, value FROM settings").fetchall())
        if strays := stored.keys() - _SETTINGS.keys():
            raise damaged(self.folder, f"it has a setting {strays.pop()!r}")
        settings = {_SETTINGS[key]: value for key, value in stored.items()}
        settings["lineage"] = [model for model, _ in rows]
        settings["unsaved"] = [model for model, is_unsaved in rows if is_unsaved]
        try:
            state, history = _STATE.validate_python(settings), read_history(db)
        except (ValueError, TypeError) as error:
            raise damaged(self.folder, "a stored value is unreadable") from error
        if len(state.erased) % FINGERPRINT.itemsize:
            raise damaged(self.folder, "its list of erasures is cut short")
        return state, history


def lock_folder(folder: Path) -> int:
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


def _dropped(db: sqlite3.Connection) -> set[str]:
    return {model for (model,) in db.execute("SELECT model FROM dropped")}


def _write(db: sqlite3.Connection, state: State) -> None:
    db.execute("DELETE FROM lineage")
    rows = [(place, model, model in state.unsaved) for place, model in enumerate(state.lineage)]
    db.executemany("INSERT INTO lineage VALUES (?, ?, ?)", rows)
    settings = [(key, getattr(state, field)) for key, field in _SETTINGS.items()]
    db.executemany("REPLACE INTO settings VALUES (?, ?)", settings)
