"""The commands that change models. They run off the loop: load, check, warm up, make durable.

The loop then swaps, announces and replies. A refusal at any step leaves everything as it was.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np

from osnnd.config.schema import Config
from osnnd.daemon.commands.backups import Backups
from osnnd.daemon.commands.committer import Change, Committer
from osnnd.daemon.commands.edits import Edits
from osnnd.engine import Engine, ServedModels
from osnnd.engine.groups import Picked
from osnnd.errors import Refused, listing
from osnnd.model import Model, load, load_bytes
from osnnd.model.edits.classes import is_blank
from osnnd.model.edits.erasure import require_nothing_erased
from osnnd.store import State
from osnnd.wire.commands import (
    Backup,
    Drift,
    Edit,
    Enroll,
    Erase,
    Export,
    ModelRequest,
    Promote,
    Reload,
    Request,
    Rollback,
    Shadow,
)

_REFIT = "Refit on the stream's vectors"


Job: TypeAlias = Callable[[], Change]


class Changes:
    """Only `begin` runs on the loop's thread."""

    def __init__(self, config: Config, committer: Committer, engine: Engine) -> None:
        self._engine = engine
        self._config = config
        self._committer = committer
        self._store = committer.store
        self._edits = Edits(committer, config, engine.monitor.names)
        self._backups = Backups(committer.store)

    def begin(self, request: Request) -> tuple[ServedModels, Job]:
        """The models at work, and the job for the worker. It gets copies of what the loop owns."""
        engine, served, picked = self._engine, self._engine.served, None
        if isinstance(request, Backup) and request.backup is None:
            now = {"time": time.time()}
            snapshots = {name: part.snapshot() | now for name, part in engine.stateful.items()}
            return served, partial(self._back_up, served, snapshots | {"drift": engine.snapshot()})
        if isinstance(request, Enroll) and request.x is None:
            try:
                picked = engine.kept.pick(request)
            except Refused as refusal:
                return served, partial(_raise, refusal)
        return served, partial(self._make, request, served, picked)

    def _back_up(self, served: ServedModels, snapshots: dict[str, Any]) -> Change:
        for model in served.models:
            self._store.mend(model)
        return Change(served, self._backups.begin(snapshots))

    def _make(self, request: Request, served: ServedModels, picked: Picked | None) -> Change:
        """`picked` has the kept vectors that the request names."""
        if isinstance(request, Erase):
            self._backups.end()
        match request:
            case Backup(backup=str(backup_id)):
                return Change(served, self._backups.next_piece(backup_id))
            case Reload():
                return self._reload(request, served)
            case Rollback():
                return self._rollback(request, served)
            case Shadow():
                return self._shadow(request, served)
            case Promote():
                return self._promote(request, served)
            case Edit():
                return self._edits.make(request, served, picked)
            case Export():
                return self._edits.export(request, served)
            case Drift():
                state = self._store.state
                self._committer.commit(request, replace(state, era=state.era + 1))
                return Change(served, {"model": served.active.id})
        raise NotImplementedError(request.name)

    def _reload(self, request: Reload, served: ServedModels) -> Change:
        model, state = self._load(request), self._store.state
        if request.data is None and (not request.path or Path(request.path) == self._config.model):
            state = replace(state, configured=model.id)
        if model.id == served.active.id:
            self._committer.commit(request, state.saved(model.id))
            return Change.swap(served, served)
        can_shadow = ServedModels(served.active, model).shadow_has_own_input
        remedy = "Change embedder by `osnnctl shadow` and `promote`" if can_shadow else _REFIT
        _check_input(served.active, model, request.force, remedy)
        return self._replace(request, served, model, state)

    def _rollback(self, request: Rollback, served: ServedModels) -> Change:
        state = replace(self._store.state, lineage=self._store.state.lineage[:-1])
        if state.active is None:
            raise Refused(
                "no_previous", "No earlier model is kept. Load one with `osnnctl reload MODEL`."
            )
        model = self._store.load(state.active)
        steps = {(entry["previous"], entry["model"]) for entry in self._store.history}
        skips_models = (model.id, served.active.id) not in steps  # as it does after an erasure
        if skips_models and self._store.state.has_unsaved_edits and not request.discard_edits:
            _require_one_edit(served.active, model)
        return self._committer.serve(request, served, model, state)

    def _promote(self, request: Promote, served: ServedModels) -> Change:
        if not (model := served.shadow):
            raise Refused("no_shadow", "There is no shadow. Start one with `osnnctl shadow MODEL`.")
        if not self._engine.shadow_is_fed():  # if it is, the senders have shown that they are ready
            remedy = f"First send it a vector with `embedder` set to {model.header.embedder!r}"
            remedy = remedy if served.shadow_has_own_input else _REFIT
            _check_input(served.active, model, request.force, remedy)
        return self._replace(request, served, model, self._store.state)

    def _shadow(self, request: Shadow, served: ServedModels) -> Change:
        model = None if request.stop else self._load(request)
        shadow_id = model.id if model else None
        trial = served
        if shadow_id != (served.shadow.id if served.shadow else None):
            trial = ServedModels(served.active, model)
            if model:
                if served.is_blank:
                    raise Refused(
                        "incompatible",
                        "No model is active to compare it with. Use `osnnctl reload`.",
                    )
                if not (trial.shadow_mirrors or trial.shadow_has_own_input):
                    _check_input(served.active, model, request.force)
                self._require_nothing_erased(model, served, request.force)
                self._committer.backend.prepare(model)
            self._committer.commit(request, replace(self._store.state, shadow=shadow_id), model)
        reply = {"model": shadow_id, "active": served.active.id, "changed": trial is not served}
        return Change(trial, reply)

    def _replace(
        self, request: Reload | Promote, served: ServedModels, model: Model, state: State
    ) -> Change:
        """Serve a model that came from the user."""
        if state.has_unsaved_edits and model.id != state.active and not request.discard_edits:
            raise Refused(
                "unsaved_edits",
                "The active model has live edits that were not exported. Save them with "
                "`osnnctl export FILE`, or give them up with --discard-edits.",
            )
        self._require_nothing_erased(model, served, request.force)
        return self._committer.serve(request, served, model, state.serving(model).saved(model.id))

    def _require_nothing_erased(self, model: Model, served: ServedModels, force: bool) -> None:
        if not force:
            require_nothing_erased(self._store.state.erased, model, served.active)

    def _load(self, request: ModelRequest) -> Model:
        limit = self._config.limits.model_bytes
        if request.data is not None:
            return load_bytes(request.data, limit)
        if request.path is not None and not Path(request.path).is_absolute():
            raise Refused("bad_request", "path must be absolute; or send the file's bytes as data.")
        return load(Path(request.path) if request.path else self._config.model_file(), limit)


def _raise(refusal: Refused) -> NoReturn:
    raise refusal


def _require_one_edit(active: Model, earlier: Model) -> None:
    """A rollback is expected to undo one edit, and so to cost one class at most."""
    now, then = (
        Counter(dict(zip(model.header.classes, np.bincount(model.codes).tolist(), strict=True)))
        for model in (active, earlier)
    )
    if len(losing := now - then) > 1:
        raise Refused(
            "unsaved_edits",
            "The models in between went with an erased class, so this would also undo the edits "
            f"to {listing(map(repr, losing))}. Save them with `osnnctl export FILE`, or give them "
            "up with --discard-edits.",
        )


def require_same_input(active: Model, new: Model, remedy: str) -> None:
    if not (is_blank(active) or new.takes_input_of(active)):
        raise Refused(
            "incompatible",
            f"The model takes {_input_of(new)} but the active one takes {_input_of(active)}. "
            f"{remedy}",
        )


def _check_input(active: Model, new: Model, force: bool, remedy: str = _REFIT) -> None:
    if not force:
        require_same_input(
            active, new, f"{remedy}, or use --force if the senders are changing too."
        )


def _input_of(model: Model) -> str:
    embedder = model.header.embedder
    origin = f"embedder {embedder!r}" if embedder else "no named embedder"
    return f"{model.header.dim} features from {origin}"
