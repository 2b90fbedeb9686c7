"""The commands that list classes, and that show, audit, remove and move single rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from osnnd.core.types import NONE, Mask
from osnnd.daemon.commands.edits import serve_edit, stored_name
from osnnd.daemon.commands.erasing import erase_rows
from osnnd.daemon.commands.handlers import Change, Daemon, Job, answer, change
from osnnd.daemon.transports.base import Reply
from osnnd.engine import Edit
from osnnd.errors import Refused
from osnnd.limits import MAX_LISTED_ROWS
from osnnd.model.audit import audit_report
from osnnd.model.edits import no_such_class
from osnnd.model.edits.rows import (
    classes_ending_with,
    describe_rows,
    moved,
    rows_named,
    without_rows,
)
from osnnd.model.fingerprints import row_fingerprints
from osnnd.names import normal_name
from osnnd.store import Cause
from osnnd.wire.commands import Audit, Classes, Move, Remove, Rows

_AUDIT_WORK = 4e11  # multiplications: a few seconds, during which other changes wait


@answer.register
def classes(request: Classes, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    model, wanted = daemon.pipeline.engine.served.active, normal_name(request.search).casefold()
    names = [name for name in model.classes if wanted in name.casefold()]
    if wanted:
        names.sort(key=lambda name: name.casefold() != wanted)  # an exact match comes first
    codes = np.array(
        [model.code_of[name] for name in names[request.offset :][: request.limit]], int
    )
    its_rows = np.flatnonzero(np.isin(model.codes, codes, kind="table"))
    latest = np.zeros(len(model.header.classes), np.intp)
    latest[model.codes[its_rows]] = its_rows
    listed = [
        {"class": row["class"], "rows": int(model.gallery.class_sizes[code]), "latest": row}
        for code, row in zip(codes, describe_rows(model, latest[codes]), strict=False)
    ]
    return {"model": model.id, "total": len(names), "classes": listed}


@answer.register
def rows(request: Rows, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    model = daemon.pipeline.engine.served.active
    if (name := stored_name(request.class_name, model)) not in model.code_of:
        raise no_such_class(model, name)
    own = np.flatnonzero(model.codes == model.code_of[name])
    listed = describe_rows(model, own[request.offset :][: min(request.limit, MAX_LISTED_ROWS)])
    return {"model": model.id, "class": name, "total": len(own), "rows": listed}


@change.register
def audit(request: Audit, job: Job) -> Change:
    report = audit_report(job.serving, min(request.limit, MAX_LISTED_ROWS), _AUDIT_WORK)
    return Change(job.served, report, is_logged=False)


@change.register
def remove(request: Remove, job: Job) -> Change:
    is_chosen, row_ids = _learnt_among(request.row_ids, job)
    if request.for_good:
        chosen = job.learnt.examples.take(is_chosen)
        fingerprints = row_fingerprints(chosen.vectors)
        return erase_rows(job, row_ids, zip(chosen.facts["row_id"], fingerprints, strict=True))
    rows = rows_named(job.active, row_ids)
    ending = classes_ending_with(job.active, rows)
    model = without_rows(job.active, rows) if len(rows) else job.active
    # The history names a class that ends, so that `erase` can still find it.
    done = serve_edit(job, model, Cause(request.name, None, ending), Edit())
    if is_chosen.any():
        done = replace(done, edit=Edit(learnt=job.learnt.only(~is_chosen)))
    return done.saying(removed=len(rows) + int(is_chosen.sum()), classes_ended=ending)


@change.register
def move(request: Move, job: Job) -> Change:
    active, name = job.active, stored_name(request.class_name, job.active)
    is_chosen, row_ids = _learnt_among(request.row_ids, job)
    rows = rows_named(active, row_ids)
    rows = rows[active.codes[rows] != active.code_of.get(name, NONE)]
    ending, model = classes_ending_with(active, rows), moved(active, rows, name)
    if is_chosen.any() and name not in model.code_of:
        raise Refused("bad_request", "Learnt rows cannot begin a class. Enrol it first.")
    # A class whose rows all move is merged, so a late truth may still use its name.
    edit = Edit(renamed=dict.fromkeys(ending, name))
    done = serve_edit(job, model, Cause(request.name, name, ending), edit)
    if is_chosen.any():
        done = replace(done, edit=replace(edit, learnt=job.learnt.moved(is_chosen, name)))
    count, is_new = len(rows) + int(is_chosen.sum()), name not in active.code_of
    return done.saying(moved=count, classes_ended=ending, new=is_new, **{"class": name})


def _learnt_among(row_ids: list[int], job: Job) -> tuple[Mask, list[int]]:
    """Which of the learnt examples have these ids, and the other ids."""
    facts = job.learnt.examples.facts
    is_chosen = np.isin(facts["row_id"], row_ids) & ~facts["is_stranger"]
    return is_chosen, np.setdiff1d(row_ids, facts["row_id"][is_chosen]).tolist()
