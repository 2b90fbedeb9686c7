"""The commands that show, audit, remove and move single rows."""

from typing import Any

import numpy as np

from osnnd.core.types import NONE
from osnnd.daemon.commands.edits import serve_edit, stored_name
from osnnd.daemon.commands.erasing import erase_rows
from osnnd.daemon.commands.handlers import Change, Daemon, Job, answer, change
from osnnd.daemon.transports.base import Reply
from osnnd.engine import Edit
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
from osnnd.store import Cause
from osnnd.wire.commands import Audit, Move, Remove, Rows

_AUDIT_WORK = 4e11  # multiplications: a few seconds, during which other changes wait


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
    report = audit_report(job.active, min(request.limit, MAX_LISTED_ROWS), _AUDIT_WORK)
    return Change(job.served, report, is_logged=False)


@change.register
def remove(request: Remove, job: Job) -> Change:
    if request.for_good:
        return erase_rows(job, request.row_ids)
    rows = rows_named(job.active, request.row_ids)
    ending = classes_ending_with(job.active, rows)
    # The history names a class that ends, so that `erase` can still find it.
    done = serve_edit(
        job, without_rows(job.active, rows), Cause(request.name, None, ending), Edit()
    )
    return done.saying(removed=len(rows), classes_ended=ending)


@change.register
def move(request: Move, job: Job) -> Change:
    active, name = job.active, stored_name(request.class_name, job.active)
    rows = rows_named(active, request.row_ids)
    rows = rows[active.codes[rows] != active.code_of.get(name, NONE)]
    ending = classes_ending_with(active, rows)
    # A class whose rows all move is merged, so a late truth may still use its name.
    edit = Edit(renamed=dict.fromkeys(ending, name))
    done = serve_edit(job, moved(active, rows, name), Cause(request.name, name, ending), edit)
    return done.saying(
        moved=len(rows), classes_ended=ending, new=name not in active.code_of, **{"class": name}
    )
