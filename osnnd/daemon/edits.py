"""The commands that edit the active model, and the one that hands the result out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from osnnd.daemon.committer import Change, Committer
from osnnd.engine import Lineup
from osnnd.engine.groups import Aftermath, Picked
from osnnd.errors import Refused
from osnnd.limits import MAX_EXPORT_BYTES
from osnnd.model import Model, edits, erasure, guard, mixture
from osnnd.model.revision import with_threshold
from osnnd.wire.arrays import read_rows
from osnnd.wire.requests import Edit, Enroll, Erase, Export, Merge, Rename, Threshold

_OWN_FILES = (
    "Your own files are untouched: the configured model, exports, backups and training data "
    "may still hold this class."
)


class Edits:
    def __init__(self, committer: Committer, max_bytes: int) -> None:
        self._committer = committer
        self._store = committer.store
        self._max_bytes = max_bytes

    def make(self, request: Edit, lineup: Lineup, picked: Picked | None) -> Change:
        active = lineup.active
        match request:
            case Enroll():
                return self._enroll(request, lineup, picked)
            case Erase():
                return self._erase(request, lineup)
            case Threshold():
                unchanged = request.value == active.about.threshold
                model = active if unchanged else with_threshold(active, request.value)
                return _with(self._serve(request, lineup, model), **_expectations(model))
            case Rename():
                model = edits.renamed(active, request.old[0], request.to)
            case Merge():
                model = edits.merged(active, request.old, request.to)
            case _:
                raise NotImplementedError(request.name)
        aftermath = Aftermath(renamed=dict.fromkeys(request.old, request.to))
        return replace(self._serve(request, lineup, model), aftermath=aftermath)

    def export(self, request: Export, lineup: Lineup) -> Change:
        reply: dict[str, Any] = {"model": request.saved or lineup.active.id}
        if not request.saved:
            _require_size(lineup.active, MAX_EXPORT_BYTES, "Copy it from the state folder.")
            reply["data"] = self._store.file_of(lineup.active)
        if not request.peek:
            self._committer.commit(request, self._store.state.saved(reply["model"]))
        return Change(lineup, reply)

    def _enroll(self, request: Enroll, lineup: Lineup, picked: Picked | None) -> Change:
        active, name = lineup.active, request.class_name
        dim = request.dim or (None if edits.is_blank(active) else active.about.dim)
        vectors = picked.vectors if picked else read_rows(request.x or b"", request.row_count, dim)
        if edits.has_all(active, name, vectors):
            nothing = {"class": name, "new": False, "added": 0, "effects": [], "conflicts": []}
            return _with(Change.swap(lineup, lineup), **nothing, parts=[], dry_run=request.dry_run)
        _require_size(active, self._max_bytes - 4 * vectors.size, "Raise limits.model_bytes.")
        model = edits.enrolled(active, name, vectors)
        _require_size(model, self._max_bytes, "Raise limits.model_bytes.")
        labels = [row.id for row in picked.names] if picked else None
        parts = mixture.parts(active, name, vectors)
        if parts and not (request.force or request.dry_run):
            raise mixture.refusal(parts, name, labels)
        self._committer.backend.prepare(model)
        effects = guard.effects(active, model, name)
        conflicts = [effect for effect in effects if effect.harmful]
        if conflicts and not (request.force or request.dry_run):
            raise guard.refusal(conflicts, name, name not in active.code_of, labels)
        if request.dry_run:
            change = Change.swap(lineup, lineup)
        else:
            change = self._serve(request, lineup, model)
            change = replace(change, aftermath=Aftermath(enrolled=picked))
        return _with(
            change,
            **{"class": name, "new": name not in active.code_of, "added": len(vectors)},
            dry_run=request.dry_run,
            effects=[_shown(effect, labels) for effect in effects],
            conflicts=[_shown(effect, labels) for effect in conflicts],
            parts=mixture.shown(parts, labels),
        )

    def _erase(self, request: Erase, lineup: Lineup) -> Change:
        active, name, before = lineup.active, request.class_name, self._store.state
        traced = erasure.trace(name, erasure.Outline.of(active), list(self._outlines(lineup, name)))
        if traced is None:
            raise edits.no_such_class(active, name)
        model = edits.without_class(active, name) if name in active.code_of else active
        state = before.edited(model).only({*traced.clean, model.id})
        state = replace(state, erased=erasure.remember(state.erased, traced))
        kept = lineup if state.shadow else Lineup(active)
        change = self._committer.serve(request, kept, model, state)
        return _with(
            replace(change, aftermath=Aftermath(erased=traced)),
            removed=len(active.rows) - len(model.rows),
            models_deleted=len(before.models - state.models),
            shadow_stopped=bool(lineup.shadow and not change.lineup.shadow),
            copies_in=traced.copies_in,
            not_deleted=self._store.purge(),
            message=_OWN_FILES,
        )

    def _outlines(self, lineup: Lineup, name: str) -> Iterator[erasure.Outline]:
        """Of the other models. One that cannot be read cannot be shown to be clean, so it goes."""
        for model_id in self._store.state.models - {lineup.active.id}:
            with suppress(Refused):
                yield erasure.Outline.of(self._store.load(model_id), name)

    def _serve(self, request: Edit, lineup: Lineup, model: Model) -> Change:
        if model is lineup.active:
            return Change.swap(lineup, lineup)
        return self._committer.serve(request, lineup, model, self._store.state.edited(model))


def _with(change: Change, **fields: Any) -> Change:
    return replace(change, reply=change.reply | fields)


def _expectations(model: Model) -> dict[str, Any]:
    return model.about.model_dump(include={"threshold", "expected"})


def _shown(effect: guard.Effect, labels: list[str] | None) -> dict[str, Any]:
    shown = asdict(effect)
    suspects = [labels[row] if labels else row for row in effect.suspects]
    return {"class": shown.pop("name"), **shown, "suspects": suspects}


def _require_size(model: Model, limit: int, remedy: str) -> None:
    if sum(array.nbytes for array in model.arrays()) > limit:
        raise Refused("too_large", f"The model would be over the limit on its size. {remedy}")
