"""The commands that put a whole model in service: reload, rollback, shadow and promote."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from osnnd.daemon.commands.handlers import Change, Job, change, prepare
from osnnd.engine import Engine, ServedModels
from osnnd.errors import Refused, listing
from osnnd.model import Model, load, load_bytes
from osnnd.model.edits.classes import is_blank
from osnnd.model.edits.erasure import require_nothing_erased
from osnnd.store import State
from osnnd.wire.commands import ModelRequest, Promote, Reload, Rollback, Shadow

_REFIT = "Refit on the stream's vectors"


@change.register
def reload(request: Reload, job: Job) -> Change:
    config, state = job.daemon.config, job.store.state
    if not (model := _load(request, job)):
        return _awaiting_more(job)
    if request.data is None and (not request.path or Path(request.path) == config.model):
        state = replace(state, configured=model.id)
    if model.id == job.active.id:
        job.commit(state.saved(model.id))
        return job.unchanged()
    can_shadow = ServedModels(job.active, model).shadow_has_own_input
    remedy = "Change embedder by `osnnctl shadow` and `promote`" if can_shadow else _REFIT
    _check_input(job.active, model, request.force, remedy)
    return _serve_users_model(request, job, model, state)


@change.register
def rollback(request: Rollback, job: Job) -> Change:
    store = job.store
    if request.undo not in (None, job.active.id, job.serving.id):
        raise Refused(
            "superseded",
            "The model has changed again since then, so a rollback would undo something else. "
            "Look at the history first.",
        )
    state = replace(store.state, lineage=store.state.lineage[:-1])
    if state.active is None:
        raise Refused(
            "no_previous", "No earlier model is kept. Load one with `osnnctl reload MODEL`."
        )
    model = store.load(state.active)
    steps = {(entry["previous"], entry["model"]) for entry in store.history}
    skips_models = (model.id, job.active.id) not in steps  # as it does after an erasure
    if skips_models and store.state.has_unsaved_edits and not request.discard_edits:
        _require_one_edit(job.active, model)
    return job.serve(model, state)


@change.register
def shadow(request: Shadow, job: Job) -> Change:
    model = None if request.stop else _load(request, job)
    if not (model or request.stop):
        return _awaiting_more(job)
    shadow_id, served = model.id if model else None, job.served
    if shadow_id != (served.shadow.id if served.shadow else None):
        served = ServedModels(job.active, model)
        if model:
            if served.is_blank:
                raise Refused(
                    "incompatible", "No model is active to compare it with. Use `osnnctl reload`."
                )
            if not (served.shadow_mirrors or served.shadow_has_own_input):
                _check_input(job.active, model, request.force)
            if not request.force:
                require_nothing_erased(job.store.state.erased, model, job.active)
        with job.storing(model) if model else nullcontext() as model:
            job.commit(replace(job.store.state, shadow=shadow_id), model)
        served = ServedModels(job.active, model)
    changed = served is not job.served
    return Change(served, {"model": shadow_id, "active": job.active.id, "changed": changed})


@prepare.register
def senders_are_ready(request: Promote, engine: Engine) -> bool:
    return engine.shadow_has_had_own_input


@change.register
def promote(request: Promote, job: Job) -> Change:
    if not (model := job.served.shadow):
        raise Refused("no_shadow", "There is no shadow. Start one with `osnnctl shadow MODEL`.")
    if not job.prepared:
        remedy = f"First send it a vector with `embedder` set to {model.header.embedder!r}"
        remedy = remedy if job.served.shadow_has_own_input else _REFIT
        _check_input(job.active, model, request.force, remedy)
    return _serve_users_model(request, job, model, job.store.state)


def _serve_users_model(request: Reload | Promote, job: Job, model: Model, state: State) -> Change:
    if state.has_unsaved_edits and model.id != state.active and not request.discard_edits:
        raise Refused(
            "unsaved_edits",
            "The active model has live edits that were not exported. Save them with "
            "`osnnctl export FILE`, or give them up with --discard-edits.",
        )
    if not request.force:
        require_nothing_erased(state.erased, model, job.active)
    return job.serve(model, state.serving(model).saved(model.id))


def _load(request: ModelRequest, job: Job) -> Model | None:
    """None if more pieces are to come."""
    config, folder = job.daemon.config, job.store.folder
    limit = config.limits.model_bytes
    if request.size:
        return job.daemon.uploads.add(request, folder, limit)
    if request.data is not None:
        return load_bytes(request.data, limit)
    if request.path is not None and not Path(request.path).is_absolute():
        raise Refused("bad_request", "path must be absolute; or send the file's bytes as data.")
    return load(Path(request.path) if request.path else config.model_file(), limit, scratch=folder)


def _awaiting_more(job: Job) -> Change:
    return Change(job.served, {"upload": job.daemon.uploads.name}, is_logged=False)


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
