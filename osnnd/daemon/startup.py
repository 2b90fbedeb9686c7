"""Decide which model serves at a start: the stored active one, or the configured file."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from osnnd.backends import Backend
from osnnd.config.schema import Config
from osnnd.daemon.check import configured_model
from osnnd.daemon.commands.swaps import require_same_input
from osnnd.daemon.logs import log
from osnnd.engine import ServedModels
from osnnd.errors import Refused, listing
from osnnd.model import Model
from osnnd.model.edits.erasure import require_nothing_erased
from osnnd.model.file import read_contents
from osnnd.model.indexing import LARGE_BYTES
from osnnd.store import Cause, State, Store


@dataclass(frozen=True)
class _Startup:
    served: ServedModels
    outcome: str
    message: str


def start(
    config: Config, store: Store, backend: Backend, strict: bool, force: bool
) -> tuple[ServedModels, dict[str, Any]]:
    """The warm models, and how they were chosen.

    `strict` is for a model file that was named by hand: if it is unreadable or takes other input,
    the start is refused, unless the state was made from that path. `force` accepts other input.
    """
    startup = _Starter(config, store, backend).choose(strict, force)
    notes = [*_unapplied_settings(config, startup.served.active), *_unlisted_models(store)]
    routine = startup.outcome in ("configured", "stored", "changed", "empty")
    how = {"outcome": startup.outcome, "message": " ".join([startup.message, *notes])}
    (log.info if routine and not notes else log.warning)(
        "startup", model=startup.served.active.id, **how
    )
    return startup.served, how


def _unapplied_settings(config: Config, active: Model) -> Iterator[str]:
    """[empty] describes the model before it is taught, so a later change of it has no effect."""
    commands = {"threshold": "threshold", "max_distance": "threshold --max-distance"}
    for key, wanted in config.empty.model_dump(exclude_unset=True).items():
        if config.model is None and wanted != (has := getattr(active.header, key)):
            remedy = "To change it, refit the model or start with another state_dir"
            if key in commands:
                remedy = f"`osnnctl {commands[key]} {wanted}` applies it"
            yield f"[empty] {key} = {wanted} does not apply: the stored model has {has}. {remedy}."


def _unlisted_models(store: Store) -> Iterator[str]:
    if unlisted := sorted(store.unlisted()):
        yield (
            f"The state does not list {listing(str(store.files.path(m)) for m in unlisted)}. "
            "Load it with `osnnctl reload`, or delete it."
        )


class _Starter:
    def __init__(self, config: Config, store: Store, backend: Backend) -> None:
        self._config = config
        self._store = store
        self._backend = backend
        self._path = ascii(str(config.model))  # whatever bytes the name has, SQLite can keep this

    def choose(self, strict: bool, force: bool) -> _Startup:
        state = self._store.state
        by_hand = strict and self._path != state.configured_path
        untaught = state.active == state.configured and self._path == state.configured_path
        if self._config.model is None and state.active and not untaught:
            message = "No model file is configured, so the stored active model serves."
            return self._resume(None, "stored", message)
        unchanged = "The configured file is unchanged, so the stored active model serves."
        # Should the stored model be damaged, the configured file is read, which may mend it.
        if (
            state.active
            and self._claims_to_be(state.configured)
            and (sound := self._stored_active())
        ):
            return self._resume(None, "stored", unchanged, sound)
        try:
            configured = configured_model(self._config)
            if configured.id != state.configured:
                configured.check_rows()
        except Refused as refusal:
            if not state.active or by_hand:
                raise
            return self._resume(None, "unreadable", f"{refusal} Serving the stored model.")
        if configured.id == state.configured and self._config.model:
            return self._resume(configured, "stored", unchanged)
        if state.has_unsaved_edits and configured.id != state.active:
            message = (
                "The configured file has changed, but the stored model has live edits that were "
                "not exported, so it still serves. Export them, or reload with --discard-edits."
            )
            return self._resume(None, "unsaved_edits", message)
        try:
            active = self._stored_active() if state.active else None
            if active and self._config.model and not force:
                remedy = "To switch, use `osnnctl reload --force` or `osnnd run --force`."
                require_same_input(active, configured, remedy)
            require_nothing_erased(state.erased, configured, active)
            return self._adopt(configured)
        except Refused as refusal:
            if not state.active or (refusal.code == "incompatible" and by_hand):
                raise
            message = f"The configured file has changed, but: {refusal} Serving the stored model."
            outcome = refusal.code if refusal.code in ("erased", "incompatible") else "not_stored"
            return self._resume(None, outcome, message)

    def _claims_to_be(self, model_id: str | None) -> bool:
        """Whether the configured file says that it is this model. A small one is read instead."""
        with suppress(Refused, OSError):
            if (path := self._config.model) and path.stat().st_size >= LARGE_BYTES:
                return read_contents(path).id == model_id
        return False

    def _stored_active(self) -> Model | None:
        with suppress(Refused):
            return self._store.load(self._store.state.lineage[-1])
        return None

    def _adopt(self, model: Model) -> _Startup:
        before = self._store.state
        state = replace(
            before.serving(model).saved(model.id), configured=model.id, configured_path=self._path
        )
        with self._store.storing(model) as stored:
            model = self._prepared(stored)
            served = self._with_shadow(model)
            has_use = served.shadow_mirrors or served.shadow_has_own_input
            if not has_use or model.id == state.shadow:
                served = ServedModels(model)
            self._commit(state, served, "restart" if before.active else "start")
        if self._config.model is None:
            return _Startup(
                served, "empty", "It began with no model, for `osnnctl enroll` to teach."
            )
        if before.active:
            return _Startup(served, "changed", "The configured file changed, so it was swapped in.")
        return _Startup(served, "configured", "Serving the configured file.")

    def _resume(
        self, configured: Model | None, outcome: str, message: str, loaded: Model | None = None
    ) -> _Startup:
        """Serve the newest stored model that is sound; failing that, the configured one."""
        state, files = self._store.state, self._store.files
        if configured:  # the models that were edited from it may have no other copy of its rows
            with suppress(Refused, OSError):
                files.mend_segments_from(configured)
        while True:
            try:
                if configured and state.active in (configured.id, None):
                    model = configured
                    if not state.active:
                        require_nothing_erased(state.erased, model, None)
                else:
                    model, loaded = loaded or self._store.load(state.lineage[-1]), None
                with suppress(Refused, OSError):  # as when it is from format version 1
                    model = files.with_stored_segments(model)
                model = self._prepared(model)
                break
            except Refused as refusal:
                state = replace(state, lineage=state.lineage[:-1])
                if not (state.lineage or configured) or refusal.code in ("newer_format", "erased"):
                    raise
                outcome, message = "recovered", f"{refusal} Serving an earlier model."
        served = self._with_shadow(model)
        try:
            self._commit(state.serving(model), served, "recovery")
        except Refused as refusal:  # classifying never needs the disk
            log.warning("not_stored", message=refusal.message)
        return _Startup(served, outcome, message)

    def _with_shadow(self, active: Model) -> ServedModels:
        if shadow_id := self._store.state.shadow:
            try:
                shadow = self._prepared(self._store.load(shadow_id))
            except Refused as refusal:
                log.warning("shadow_lost", message=refusal.message)
            else:
                return ServedModels(active, shadow)
        return ServedModels(active)

    def _prepared(self, model: Model) -> Model:
        self._backend.prepare(model := self._backend.adopt(model))
        return model

    def _commit(self, state: State, served: ServedModels, cause: str) -> None:
        state = state if served.shadow else replace(state, shadow=None)
        self._store.commit(state, served.active, Cause(cause), time.time())
