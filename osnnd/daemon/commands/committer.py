"""The last steps of every change: warm the model up, and make it durable."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from osnnd.backends import Backend
from osnnd.engine import ServedModels
from osnnd.engine.groups import Aftermath
from osnnd.model import Model
from osnnd.store import Cause, State, Store
from osnnd.wire.commands import Enroll, Merge, Rename, Request


@dataclass(frozen=True)
class Change:
    """A new lineup that is already durable, and the reply to give once it serves."""

    served: ServedModels
    reply: dict[str, Any]
    aftermath: Aftermath = field(default_factory=Aftermath)

    @classmethod
    def swap(cls, before: ServedModels, after: ServedModels) -> "Change":
        model, previous = after.active.id, before.active.id
        return cls(after, {"model": model, "previous": previous, "changed": model != previous})


class Committer:
    def __init__(self, store: Store, backend: Backend) -> None:
        self.store = store
        self.backend = backend

    def serve(
        self,
        request: Request,
        served: ServedModels,
        model: Model,
        state: State,
        also_drop: frozenset[str] = frozenset(),
    ) -> Change:
        if model.id == served.active.id:  # as when a shadow of the active model is promoted
            model = served.active
        after = served.succeeded_by(model)
        self.backend.prepare(model)
        self.commit(
            request, state if after.shadow else replace(state, shadow=None), model, also_drop
        )
        return Change.swap(served, after)

    def commit(
        self,
        request: Request,
        state: State,
        model: Model | None = None,
        also_drop: frozenset[str] = frozenset(),
    ) -> None:
        request.check_deadline(time.time())
        self.store.commit(state, model, _cause(request), time.time(), also_drop)


def _cause(request: Request) -> Cause:
    match request:
        case Enroll():
            return Cause(request.name, request.class_name)
        case Rename() | Merge():
            return Cause(request.name, request.to, request.old)
    return Cause(request.name)
