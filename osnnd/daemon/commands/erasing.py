"""Remove a class or some rows for good, from every model and from the state."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.types import NONE
from osnnd.daemon.commands.edits import stored_name
from osnnd.daemon.commands.handlers import Change, Job, change, prepare
from osnnd.engine import Edit, Engine
from osnnd.errors import Refused
from osnnd.model import Model, edits
from osnnd.model.edits import erasure
from osnnd.model.edits.rows import classes_ending_with, find_rows, rows_named, without_rows
from osnnd.names import normal_name
from osnnd.store import Store
from osnnd.store.history import classes_in, is_edited_from
from osnnd.wire.commands import Erase

_OWN_FILES = (
    "Your own files are untouched: the configured model, exports, backups and training data "
    "may still hold what was erased."
)


@prepare.register
def names_held(request: Erase, engine: Engine) -> set[str]:
    return engine.class_names(time.time())


@change.register
def erase(request: Erase, job: Job) -> Change:
    active, store = job.active, job.store
    name = stored_name(request.class_name, active)
    # An older model file may hold one name in several spellings, and all of them must go.
    spellings = [c for c in active.header.classes if c != name and normal_name(c) == name]
    whole = edits.merged(active, spellings, name) if spellings else active
    others = list(_outlines(store, name, skipping=whole.id))
    traced = erasure.trace(name, outline := erasure.Outline.of(whole), others)
    # After a rollback, or from truths about a stranger, a name may be held without any rows.
    if traced is None and name in job.prepared.union(*map(classes_in, store.history)):
        traced = erasure.of_name_alone(name, [outline, *others])
    if traced is None:
        raise edits.no_such_class(active, name)

    return _serve_without(job, _without_class(whole, name, job.daemon.config), traced)


def erase_rows(job: Job, row_ids: list[int], learnt: Iterable[tuple[int, int]]) -> Change:
    """A row that was removed before counts too, so long as the state folder has it."""
    active, store = job.active, job.store
    earlier = [m for m in store.state.lineage[:-1] if is_edited_from(store.history, m)]
    removed = dict(learnt)  # each row id with its fingerprint
    for model in (active, *_readable(store, earlier)):
        for segment in model.table.segments:
            its = np.isin(segment.row_ids, row_ids)
            removed.update(
                zip(segment.row_ids[its].tolist(), segment.fingerprints[its], strict=True)
            )
    is_active = find_rows(active, row_ids) != NONE
    rows = rows_named(
        active, [i for i, here in zip(row_ids, is_active, strict=True) if here or i not in removed]
    )
    ending, fingerprints = (
        classes_ending_with(active, rows),
        np.array(list(removed.values()), np.uint64),
    )
    others = list(_outlines(store, "", skipping=active.id))
    traced = erasure.of_rows(active, rows, fingerprints, ending, others)
    done = _serve_without(job, without_rows(active, rows) if len(rows) else active, traced)
    return done.saying(removed=len(removed), classes_ended=ending)


def _serve_without(job: Job, model: Model, traced: erasure.Erasure) -> Change:
    """Rows that were removed earlier go from the disk too, since they may be of the same class."""
    active, store, before = job.active, job.store, job.store.state
    model = model.recut(model.table.without_removed()) if model.table.gaps else model
    state = before.edited(model).only({*traced.clean, model.id})
    state = replace(state, erased=erasure.remember(state.erased, traced))
    unlisted = frozenset(store.unlisted() - traced.clean)
    job.daemon.open_backups.clear()
    job.daemon.uploads.close()
    done = replace(job.serve(model, state, also_drop=unlisted), edit=Edit(erased=traced))
    return done.saying(
        removed=len(active.rows) - len(model.rows),
        models_deleted=len(before.models - state.models | unlisted),
        shadow_stopped=bool(job.served.shadow and not done.served.shadow),
        copies_in=traced.copies_in,
        not_deleted=store.not_deleted(),
        message=_OWN_FILES,
    )


def _without_class(model: Model, name: str, config: Config) -> Model:
    """A daemon that is taught from nothing takes any dimension again once it has no class."""
    header, empty = model.header, config.empty
    is_plain = (header.scale, header.rule) == ("none", "ratio")
    if header.classes == (name,) and config.model is None and is_plain:
        threshold = header.threshold if header.threshold_source == "given" else empty.threshold
        limit = empty.max_distance if header.max_distance_estimated else header.max_distance
        return edits.blank_model(header.metric, threshold, header.embedder, limit, empty.dim)
    return edits.without_class(model, name) if name in model.code_of else model


def _outlines(store: Store, name: str, skipping: str) -> Iterator[erasure.Outline]:
    """Of the stored models. One that cannot be read cannot be shown to be clean, so it goes."""
    for model in _readable(store, (store.state.models | store.unlisted()) - {skipping}):
        yield erasure.Outline.of(model, name)


def _readable(store: Store, model_ids: Iterable[str]) -> Iterator[Model]:
    for model_id in model_ids:
        with suppress(Refused):
            yield store.load(model_id)
