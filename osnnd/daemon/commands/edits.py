"""The commands that edit the active model, and the one that hands the result out."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from osnnd.config.schema import Config
from osnnd.daemon.commands.committer import Change, Committer
from osnnd.engine import ServedModels
from osnnd.engine.groups import Aftermath, Picked
from osnnd.errors import Refused
from osnnd.limits import MAX_EXPORT_BYTES
from osnnd.model import Model, edits
from osnnd.model.edits import conflicts, erasure, mixture
from osnnd.model.edits.revision import with_max_distance, with_threshold
from osnnd.names import codes_by_name, normal_name
from osnnd.store.history import classes_in
from osnnd.wire.codec.arrays import read_rows
from osnnd.wire.commands import Edit, Enroll, Erase, Export, Merge, Rename, Threshold

_OWN_FILES = (
    "Your own files are untouched: the configured model, exports, backups and training data "
    "may still hold this class."
)


class Edits:
    """`names_held` gives the class names that the engine holds outside the models."""

    def __init__(
        self, committer: Committer, config: Config, names_held: Callable[[], set[str]]
    ) -> None:
        self._committer = committer
        self._store = committer.store
        self._config = config
        self._max_bytes = config.limits.model_bytes
        self._names_held = names_held

    def make(self, request: Edit, served: ServedModels, picked: Picked | None) -> Change:
        active = served.active
        match request := _as_stored(request, active):
            case Enroll():
                return self._enroll(request, served, picked)
            case Erase():
                return self._erase(request, served)
            case Threshold():
                model = _with_limits(active, request)
                return _with(self._serve(request, served, model), **_expectations(model))
            case Rename():
                model = edits.renamed(active, request.old[0], request.to)
            case Merge():
                model = edits.merged(active, request.old, request.to)
            case _:
                raise NotImplementedError(request.name)
        aftermath = Aftermath(renamed=dict.fromkeys(request.old, request.to))
        return replace(self._serve(request, served, model), aftermath=aftermath)

    def export(self, request: Export, served: ServedModels) -> Change:
        if request.saved:
            self._committer.commit(request, self._store.state.saved(request.saved))
            return Change(served, {"model": request.saved})
        _require_size(served.active, MAX_EXPORT_BYTES, "Use `osnnctl backup`.")
        return Change(
            served, {"model": served.active.id, "data": self._store.file_of(served.active)}
        )

    def _enroll(self, request: Enroll, served: ServedModels, picked: Picked | None) -> Change:
        active, name = served.active, request.class_name
        dim = request.dim or (None if edits.is_blank(active) else active.header.dim)
        vectors = picked.vectors if picked else read_rows(request.x or b"", request.row_count, dim)
        if edits.has_all(active, name, vectors):
            nothing = {"class": name, "new": False, "added": 0, "effects": [], "conflicts": []}
            nothing |= {"parts": [], "dry_run": request.dry_run, "needs": active.needs}
            return _with(Change.swap(served, served), **nothing)
        _require_size(active, self._max_bytes - 4 * vectors.size, "Raise limits.model_bytes.")
        model = edits.enrolled(active, name, vectors)
        _require_size(model, self._max_bytes, "Raise limits.model_bytes.")
        labels = [row.id for row in picked.names] if picked else None
        parts = mixture.parts(active, name, vectors)
        if parts and not (request.force or request.dry_run):
            raise mixture.refusal(parts, name, labels)
        self._committer.backend.prepare(model)
        effects = conflicts.effects(active, model, name)
        harmful = [effect for effect in effects if effect.harmful]
        if harmful and not (request.force or request.dry_run):
            raise conflicts.refusal(harmful, name, name not in active.code_of, labels)
        if request.dry_run:
            change = Change.swap(served, served)
        else:
            change = self._serve(request, served, model)
            change = replace(change, aftermath=Aftermath(enrolled=picked))
        return _with(
            change,
            **{"class": name, "new": name not in active.code_of, "added": len(vectors)},
            dry_run=request.dry_run,
            needs=model.needs,
            effects=[_shown(effect, labels) for effect in effects],
            conflicts=[_shown(effect, labels) for effect in harmful],
            parts=mixture.shown(parts, labels),
        )

    def _erase(self, request: Erase, served: ServedModels) -> Change:
        active, name, before = served.active, request.class_name, self._store.state
        # An older model file may hold one name in several spellings, and all of them must go.
        spellings = [c for c in active.header.classes if c != name and normal_name(c) == name]
        whole = edits.merged(active, spellings, name) if spellings else active
        others = list(self._outlines(name, skipping=whole.id))
        traced = erasure.trace(name, erasure.Outline.of(whole), others)
        if traced is None and self._is_held_by_name(name):
            traced = erasure.of_name_alone(name, {active.id, *(other.id for other in others)})
        if traced is None:
            raise edits.no_such_class(active, name)
        model = self._without_class(whole, name)
        state = before.edited(model).only({*traced.clean, model.id})
        state = replace(state, erased=erasure.remember(state.erased, traced))
        unlisted = frozenset(self._store.unlisted() - traced.clean)
        kept = served if state.shadow else ServedModels(active)
        change = self._committer.serve(request, kept, model, state, unlisted)
        return _with(
            replace(change, aftermath=Aftermath(erased=traced)),
            removed=len(active.rows) - len(model.rows),
            models_deleted=len(before.models - state.models | unlisted),
            shadow_stopped=bool(served.shadow and not change.served.shadow),
            copies_in=traced.copies_in,
            not_deleted=self._store.not_deleted(),
            message=_OWN_FILES,
        )

    def _is_held_by_name(self, name: str) -> bool:
        """As after an enrolment that was rolled back, or truths that named a stranger."""
        history = self._store.history
        return name in self._names_held() or any(name in classes_in(entry) for entry in history)

    def _without_class(self, model: Model, name: str) -> Model:
        """A daemon that is taught from nothing takes any dimension again once it has no class."""
        header, empty = model.header, self._config.empty
        is_plain = (header.scale, header.rule) == ("none", "ratio")
        if header.classes == (name,) and self._config.model is None and is_plain:
            threshold = header.threshold if header.threshold_source == "given" else empty.threshold
            limit = empty.max_distance if header.max_distance_estimated else header.max_distance
            return edits.blank_model(header.metric, threshold, header.embedder, limit, empty.dim)
        return edits.without_class(model, name) if name in model.code_of else model

    def _outlines(self, name: str, skipping: str) -> Iterator[erasure.Outline]:
        """Of the stored models. One that cannot be read cannot be shown to be clean, so it goes."""
        for model_id in (self._store.state.models | self._store.unlisted()) - {skipping}:
            with suppress(Refused):
                yield erasure.Outline.of(self._store.load(model_id), name)

    def _serve(self, request: Edit, served: ServedModels, model: Model) -> Change:
        if model is served.active:
            return Change.swap(served, served)
        return self._committer.serve(request, served, model, self._store.state.edited(model))


def _with(change: Change, **fields: Any) -> Change:
    return replace(change, reply=change.reply | fields)


def _as_stored(request: Edit, model: Model) -> Edit:
    """The request with each class spelt as the model has it, or a new one in the normal way."""

    def stored(name: str) -> str:
        if name in model.code_of:
            return name
        if not (normal := normal_name(name)):
            raise Refused("bad_request", "A class's name cannot be blank. Give it one.")
        code = codes_by_name(model.header.classes).get(normal)
        return normal if code is None else model.header.classes[code]

    if isinstance(request, Enroll | Erase):
        return request.model_copy(update={"class_name": stored(request.class_name)})
    if not isinstance(request, Rename | Merge):
        return request
    old, to = [stored(name) for name in request.old], stored(request.to)
    if isinstance(request, Rename) and [to] == old:  # which mends its spelling
        to = normal_name(to) or to
    return request.model_copy(update={"old": old, "to": to})


def _with_limits(model: Model, request: Threshold) -> Model:
    if request.max_distance is not None:
        limit = None if request.max_distance == "none" else request.max_distance
        model = with_max_distance(model, limit)
    if request.value is not None:
        model = with_threshold(model, None if request.value == "auto" else request.value)
    return model


def _expectations(model: Model) -> dict[str, Any]:
    return model.header.model_dump(
        include={"threshold", "threshold_source", "max_distance", "expected"}
    )


def _shown(effect: conflicts.Effect, labels: list[str] | None) -> dict[str, Any]:
    shown = asdict(effect)
    suspects = [labels[row] if labels else row for row in effect.suspects]
    return {"class": shown.pop("name"), **shown, "suspects": suspects}


def _require_size(model: Model, limit: int, remedy: str) -> None:
    if sum(array.nbytes for array in model.arrays()) > limit:
        raise Refused("too_large", f"The model would be over the limit on its size. {remedy}")
