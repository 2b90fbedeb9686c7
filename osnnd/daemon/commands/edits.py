"""The commands that edit the active model."""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from osnnd.core.types import NONE, Floats
from osnnd.daemon.commands.handlers import Change, Job, change, prepare
from osnnd.engine import Edit, Engine, Picked
from osnnd.errors import Refused
from osnnd.model import Model, edits
from osnnd.model.edits import conflicts, mixture
from osnnd.model.edits.revision import with_max_distance, with_threshold
from osnnd.model.segment import Note
from osnnd.names import codes_by_name, normal_name
from osnnd.store import Cause
from osnnd.wire.codec.arrays import read_rows
from osnnd.wire.codec.fields import read_echo, read_id
from osnnd.wire.codec.packed import split_array
from osnnd.wire.commands import Enroll, Merge, Rename, Threshold
from osnnd.wire.pictures import stored_key

_MOST_PREVIEWED, _PREVIEW_WORK = 1_000, 1e10  # multiplications: a fraction of a second


@prepare.register
def pick(request: Enroll, engine: Engine) -> Picked | None:
    return engine.pick(request, time.time()) if request.x is None else None


@change.register
def enroll(request: Enroll, job: Job) -> Change:
    picked: Picked | None = job.prepared
    active, name = job.active, stored_name(request.class_name, job.active)
    dim = request.dim or (None if edits.is_blank(active) else active.header.dim)
    count = split_array(request.ids, "ids")[0] if request.ids else None
    vectors = picked.vectors if picked else read_rows(request.x or b"", count, dim)
    reply = {"class": name, "new": name not in active.code_of, "dry_run": request.dry_run}
    if edits.has_all(active, name, vectors):
        nothing: dict[str, Any] = {key: [] for key in ("row_ids", "effects", "conflicts", "parts")}
        return job.unchanged().saying(**reply, added=0, **nothing, needs=active.needs)

    limit = job.daemon.config.limits.model_bytes
    _require_size(active, limit - 4 * vectors.size)  # before anything is copied
    notes = [_with_picture(note, job) for note in _notes(request, picked, len(vectors))]
    model = edits.enrolled(active, name, vectors, notes, job.store.state.next_row_id)
    _require_size(model, limit)
    ids = [row.id for row in picked.names] if picked else None
    may_refuse = not (request.force or request.dry_run)
    if (parts := mixture.parts(active, name, vectors)) and may_refuse:
        raise mixture.refusal(parts, name, ids)
    job.daemon.backend.prepare(model)
    effects = conflicts.effects(active, model, name)
    if (harmful := [effect for effect in effects if effect.harmful]) and may_refuse:
        raise conflicts.refusal(harmful, name, name not in active.code_of, ids)

    done = job.unchanged()
    if not request.dry_run:
        done = serve_edit(
            job, model, Cause(request.name, name), Edit(enrolled=picked, enrolled_as=name)
        )
    return done.saying(
        **reply,
        added=len(vectors),
        row_ids=[] if request.dry_run else model.table.view("row_ids")[-len(vectors) :].tolist(),
        needs=model.needs,
        effects=[_shown(effect, ids) for effect in effects],
        conflicts=[_shown(effect, ids) for effect in harmful],
        parts=mixture.shown(parts, ids),
    )


@change.register
def rename(request: Rename, job: Job) -> Change:
    old, new = (stored_name(name, job.active) for name in (request.old[0], request.to))
    if new == old:  # which mends its spelling
        new = normal_name(new) or new
    model = edits.renamed(job.active, old, new)
    return serve_edit(job, model, Cause(request.name, new, [old]), Edit(renamed={old: new}))


@change.register
def merge(request: Merge, job: Job) -> Change:
    *names, into = (stored_name(name, job.active) for name in (*request.old, request.to))
    model, edit = edits.merged(job.active, names, into), Edit(renamed=dict.fromkeys(names, into))
    return serve_edit(job, model, Cause(request.name, into, names), edit)


@prepare.register
def vectors_to_try(request: Threshold, engine: Engine) -> list[Floats]:
    if not (request.dry_run and (model := engine.served.active).classes):
        return []
    affordable = int(_PREVIEW_WORK / max(1, model.gallery.work_a_query))
    return engine.latest_vectors(min(_MOST_PREVIEWED, affordable + 1), time.time())


@change.register
def threshold(request: Threshold, job: Job) -> Change:
    model, value, limit = job.active, request.value, request.max_distance
    if limit is not None:
        model = with_max_distance(model, None if limit == "none" else limit)
    if value is not None:
        model = with_threshold(model, None if value == "auto" else value)
    shown = {"threshold", "threshold_source", "max_distance", "expected"}
    settings = model.header.model_dump(include=shown)
    if request.dry_run:
        preview = settings | {"recent": _effect_on(job.prepared, job.serving, model)}
        return replace(job.unchanged(), is_logged=False).saying(preview=preview)
    return serve_edit(job, model, Cause(request.name), Edit()).saying(**settings)


def _effect_on(vectors: list[Floats], serving: Model, edited: Model) -> dict[str, int]:
    """How many of the vectors are unknown now, and would be under the other limits."""
    before = after = 0
    if vectors := [x for x in vectors if len(x) == serving.header.dim]:
        found, limits = serving.search(np.array(vectors)), edited.rule
        rule = replace(serving.rule, threshold=limits.threshold, max_distance=limits.max_distance)
        before, after = (int(np.sum(its.answers(found) == NONE)) for its in (serving.rule, rule))
    return {"vectors": len(vectors), "unknown_before": before, "unknown_after": after}


def stored_name(name: str, model: Model) -> str:
    """A class's name as the model spells it, or a new one in its normal spelling."""
    if name in model.code_of:
        return name
    if not (normal := normal_name(name)):
        raise Refused("bad_request", "A class's name cannot be blank. Give it one.")
    code = codes_by_name(model.header.classes).get(normal)
    return normal if code is None else model.header.classes[code]


def _notes(request: Enroll, picked: Picked | None, count: int) -> list[Note]:
    notes = picked.notes if picked else [Note()] * count
    if request.ids and not picked:
        notes = [Note(id=read_id(packed)) for packed in split_array(request.ids, "ids")[1]]
    if request.metas:
        given, metas = split_array(request.metas, "metas")
        if given != count:
            raise Refused(
                "bad_request", f"metas has {given:,} items for {count:,} rows. Give one a row."
            )
        pairs = zip(notes, metas, strict=True)
        notes = [note._replace(meta=read_echo(meta, "meta") or note.meta) for note, meta in pairs]
    return notes


def _with_picture(note: Note, job: Job) -> Note:
    """A row holds its own picture, so that it goes wherever the model does."""
    key = stored_key(note.meta)
    return note._replace(meta=job.daemon.pictures.whole(key) or note.meta) if key else note


def serve_edit(job: Job, model: Model, cause: Cause, edit: Edit) -> Change:
    if model is job.active:
        return job.unchanged()
    return replace(job.serve(model, job.store.state.edited(model), cause), edit=edit)


def _shown(effect: conflicts.Effect, ids: list[str] | None) -> dict[str, Any]:
    shown = asdict(effect)
    suspects = [ids[row] if ids else row for row in effect.suspects]
    return {"class": shown.pop("name"), **shown, "suspects": suspects}


def _require_size(model: Model, limit: int) -> None:
    if model.file_bytes > limit:
        raise Refused(
            "too_large", "The model would be over the limit on its size. Raise limits.model_bytes."
        )
