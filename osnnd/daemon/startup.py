"""Decide which model serves at a start: the stored active one, or the configured file."""

import time
from dataclasses import dataclass, replace

from osnnd.backends import LocalBackend
from osnnd.config.schema import Config
from osnnd.daemon.logs import log
from osnnd.engine import Lineup
from osnnd.errors import Refused
from osnnd.model import Model, load
from osnnd.store import State, Store


@dataclass(frozen=True)
class _Startup:
    lineup: Lineup
    outcome: str
    message: str


def start(
    config: Config, store: Store, backend: LocalBackend, strict: bool
) -> tuple[Lineup, dict[str, str]]:
    """The warm models, and how they were chosen.

    With `strict`, an unreadable model file is refused unless the state was made from that path.
    """
    startup = _Starter(config, store, backend).choose(strict)
    routine = startup.outcome in ("configured", "stored", "changed")
    how = {"outcome": startup.outcome, "message": startup.message}
    (log.info if routine else log.warning)("startup", model=startup.lineup.active.id, **how)
    return startup.lineup, how


class _Starter:
    def __init__(self, config: Config, store: Store, backend: LocalBackend) -> None:
        self._config = config
        self._store = store
        self._backend = backend
        self._path = ascii(str(config.model))  # whatever bytes the name has, SQLite can keep this

    def choose(self, strict: bool) -> _Startup:
        state = self._store.state
        try:
            configured = load(self._config.model_file(), self._config.limits.model_bytes)
            if configured.id != state.configured:
                self._backend.prepare(configured)
        except Refused as refusal:
            if not state.active or (strict and self._path != state.configured_path):
                raise
            return self._resume(None, "unreadable", f"{refusal} Serving the stored model.")
        if configured.id == state.configured:
            message = "The configured file is unchanged, so the stored active model serves."
            return self._resume(configured, "stored", message)
        try:
            return self._adopt(configured)
        except Refused as refusal:
            if not state.active:
                raise
            message = f"The configured file has changed, but: {refusal} Serving the stored model."
            return self._resume(None, "not_stored", message)

    def _adopt(self, model: Model) -> _Startup:
        before = self._store.state
        state = replace(before.serving(model), configured=model.id, configured_path=self._path)
        lineup = self._with_shadow(model)
        if not (lineup.shadow_mirrors or lineup.shadow_has_own_input) or model.id == state.shadow:
            lineup = Lineup(model)
        self._commit(state, lineup, "restart" if before.active else "start")
        if before.active:
            return _Startup(lineup, "changed", "The configured file changed, so it was swapped in.")
        return _Startup(lineup, "configured", "Serving the configured file.")

    def _resume(self, configured: Model | None, outcome: str, message: str) -> _Startup:
        """Serve the newest stored model that is sound; failing that, the configured one."""
        state = self._store.state
        while True:
            try:
                if configured and state.active in (configured.id, None):
                    model = configured
                else:
                    model = self._store.load(state.lineage[-1])
                self._backend.prepare(model)
                break
            except Refused as refusal:
                state = replace(state, lineage=state.lineage[:-1])
                if not (state.lineage or configured) or refusal.code == "newer_format":
                    raise
                outcome, message = "recovered", f"{refusal} Serving an earlier model."
        lineup = self._with_shadow(model)
        try:
            self._commit(state.serving(model), lineup, "recovery")
        except Refused as refusal:  # classifying never needs the disk
            log.warning("not_stored", message=refusal.message)
        return _Startup(lineup, outcome, message)

    def _with_shadow(self, active: Model) -> Lineup:
        if shadow_id := self._store.state.shadow:
            try:
                shadow = self._store.load(shadow_id)
                self._backend.prepare(shadow)
            except Refused as refusal:
                log.warning("shadow_lost", message=refusal.message)
            else:
                return Lineup(active, shadow)
        return Lineup(active)

    def _commit(self, state: State, lineup: Lineup, cause: str) -> None:
        state = state if lineup.shadow else replace(state, shadow=None)
        self._store.commit(state, lineup.active, cause, time.time())
