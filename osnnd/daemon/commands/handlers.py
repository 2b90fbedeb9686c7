"""The three kinds of handler, and what each is given.

    answer    runs on the loop, for a plain `Request`
    change    runs on the worker, for a `SlowRequest`: load or edit, check, warm up, store
    prepare   runs on the loop just before `change`, to copy what only the loop may read

A refusal at any step leaves everything as it was.
"""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from typing import Any, Self

from osnnd.backends import Backend
from osnnd.config.schema import Config
from osnnd.daemon.checkpointer import Checkpointer
from osnnd.daemon.commands.uploads import Uploads
from osnnd.daemon.commands.waiting_feedback import WaitingFeedback
from osnnd.daemon.journal import Journal
from osnnd.daemon.pictures import Pictures
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.base import Reply
from osnnd.daemon.wakeup import CallSoon
from osnnd.engine import Edit, Engine, ServedModels
from osnnd.model import Model
from osnnd.model.learning import Learnt, without_negatives
from osnnd.store import Cause, State, Store
from osnnd.wire.commands import Edit as EditRequest
from osnnd.wire.commands import Request


@dataclass(frozen=True)
class Daemon:
    """What the handlers share. Only `config`, `store` and `backend` are for the worker too."""

    config: Config
    store: Store
    backend: Backend
    pipeline: Pipeline
    checkpointer: Checkpointer
    journal: Journal
    pictures: Pictures
    feedback: WaitingFeedback
    call_soon: CallSoon
    facts: dict[str, Any]  # about the process, for `status`
    queue_change: Callable[[Request, Reply], None]
    open_backups: dict[str, Generator[bytes, None, None]] = field(default_factory=dict)
    """It is the worker's alone, as are the next."""
    uploads: Uploads = field(default_factory=Uploads)
    last_export: dict[str, str] = field(default_factory=dict)
    """Its id, with that of the operator's model in it."""


@dataclass(frozen=True)
class Change:
    """Models that are already stored, and the reply to give once they serve."""

    served: ServedModels
    reply: dict[str, Any]
    edit: Edit = field(default_factory=Edit)
    is_logged: bool = True

    def saying(self, **keys: Any) -> Self:
        return replace(self, reply=self.reply | keys)


@dataclass(frozen=True)
class Job:
    """One request on the worker, with the operator's models as they are while it runs."""

    daemon: Daemon
    request: Request
    served: ServedModels
    prepared: Any
    serving: Model  # the active one, with what was learnt
    learnt: Learnt

    @cached_property
    def active(self) -> Model:
        """An edit drops a model file's negatives, since it cannot tell whose they are."""
        is_edit = isinstance(self.request, EditRequest)
        return without_negatives(self.served.active) if is_edit else self.served.active

    @property
    def store(self) -> Store:
        return self.daemon.store

    def unchanged(self) -> Change:
        return self._swap(self.served)

    def serve(
        self,
        model: Model,
        state: State,
        cause: Cause | None = None,
        also_drop: frozenset[str] = frozenset(),
    ) -> Change:
        """Warm the model up, and store it as the active one."""
        # As when a shadow of the active model is promoted. An edit may have cut the rows anew.
        if model.id == self.active.id and not isinstance(self.request, EditRequest):
            model = self.active
        with self.storing(model) as model:
            after = self.served.succeeded_by(model) if state.shadow else ServedModels(model)
            state = state if after.shadow else replace(state, shadow=None)
            self.commit(state, model, cause, also_drop)
        return self._swap(after)

    @contextmanager
    def storing(self, model: Model) -> Iterator[Model]:
        """The model as it will serve, warm. Commit it within."""
        with self.store.storing(model) as stored:
            stored = self.daemon.backend.adopt(stored)
            if stored is not model and isinstance(self.request, EditRequest):
                stored.gallery.reuse_plan_of(self.active.gallery)
            self.daemon.backend.prepare(stored)
            yield stored

    def commit(
        self,
        state: State,
        model: Model | None = None,
        cause: Cause | None = None,
        also_drop: frozenset[str] = frozenset(),
    ) -> None:
        self.request.check_deadline(now := time.time())
        self.store.commit(state, model, cause or Cause(self.request.name), now, also_drop)

    def _swap(self, after: ServedModels) -> Change:
        model, previous = after.active.id, self.served.active.id
        return Change(after, {"model": model, "previous": previous, "changed": model != previous})


@singledispatch
def answer(request: Request, daemon: Daemon, reply: Reply) -> dict[str, Any] | None:
    """Returns the reply, or None if it has seen to it that `reply` is called later."""
    raise NotImplementedError(request.name)


@singledispatch
def prepare(request: Request, engine: Engine) -> Any:
    return None


@singledispatch
def change(request: Request, job: Job) -> Change:
    raise NotImplementedError(request.name)
