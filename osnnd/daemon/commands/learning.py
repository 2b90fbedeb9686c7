"""The commands of learning from truth, and how what was learnt follows the operator's changes.

The other handlers see and store only the operator's model. `with_learning` then lays what was
learnt over their outcome. So steps are never in the lineage, and never count as edits.
"""

import time
from dataclasses import replace
from typing import Any

from osnnd.backends import Backend
from osnnd.daemon.commands.handlers import Change, Daemon, Job, answer, change, prepare
from osnnd.daemon.logs import log
from osnnd.daemon.transports.base import Reply
from osnnd.engine import Edit, Engine
from osnnd.errors import Refused
from osnnd.model import Model
from osnnd.model.learning import Batch, Learnt, overlaid, take_step
from osnnd.store import Store
from osnnd.store.history import is_edited_from
from osnnd.wire.commands import Edit as EditRequest
from osnnd.wire.commands import Enroll, Learn, Promote, Reload, Review, Rollback
from osnnd.wire.events import AlarmChanged, Event

_MIXING_NO_CLASSES = ("enroll", "threshold", "remove", "rename")


@answer.register
def review(request: Review, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    if not request.recent:
        _require_learning(daemon)
    return daemon.pipeline.engine.worth_a_truth(request.limit, time.time())


@prepare.register
def truths(request: Learn, engine: Engine) -> Batch:
    return engine.truths_to_learn(time.time())


@change.register
def learn(request: Learn, job: Job) -> Change:
    batch: Batch = job.prepared
    if request.action == "reset":
        learnt = job.learnt.forgotten()
    else:
        _require_learning(job.daemon)
        # The truths from before a pause are learnt, and those from during one are not.
        budget = job.daemon.config.learn.rows_per_class
        learnt = take_step(job.learnt, batch, job.serving, budget, int(time.time()))
        if request.action != "now":
            learnt = (
                learnt.resumed() if request.action == "resume" else replace(learnt, is_paused=True)
            )
    request.check_deadline(time.time())
    # Until there is a class, the truths wait for `enroll`.
    through = batch.through if job.active.classes or request.action == "reset" else 0
    edit = Edit(learnt=learnt, learnt_through=through)
    return replace(job.unchanged(), edit=edit, is_logged=request.action != "now")


def with_learning(job: Job) -> Change:
    """Run the request's handler, and lay what was learnt over the model that it gives."""
    done = change(job.request, job)
    base, learnt = done.served.active, _carried_on(job, done)
    serving = job.serving
    if base is not serving.base or learnt is not job.learnt:
        serving = _prepared(base, learnt, job.daemon.backend)
    reply = dict(done.reply)
    if "previous" in reply:
        before = job.serving.id
        reply |= {"model": serving.id, "previous": before, "changed": serving.id != before}
    if "active" in reply:
        reply["active"] = serving.id
    if "threshold_source" in reply:
        reply |= serving.header.model_dump(include={"threshold", "threshold_source"})
    dropped = len(job.learnt.examples) - len(learnt.examples)
    if dropped > 0 and isinstance(job.request, Reload | Rollback | Promote):
        reply["learnt_dropped"] = dropped
    edit = done.edit
    if learnt is not job.learnt:
        edit = replace(edit, learnt=learnt)
    return replace(done, served=replace(done.served, active=serving), reply=reply, edit=edit)


def resume_learning(engine: Engine, store: Store, backend: Backend) -> list[Event]:
    """At a start, serve what was learnt again, unless the operator's model is another by now.

    Returns the changes to alarms that a crash kept from being told. It is no swap to tell of.
    """
    served, learnt = engine.served, engine.learnt
    if learnt.base_id != served.active.id:
        is_edit = is_edited_from(store.history, learnt.base_id)
        learnt = learnt.suited_to(served.active) if is_edit else learnt.for_another(served.active)
    served = replace(served, active=_prepared(served.active, learnt, backend))
    _, events = engine.install(served, Edit(learnt=learnt), "learn", store.state.epoch, time.time())
    backend.keep_only(served.models)
    return [event for event in events if isinstance(event, AlarmChanged)]


def _carried_on(job: Job, done: Change) -> Learnt:
    request, edit, base, before = job.request, done.edit, done.served.active, job.serving.base
    learnt = edit.learnt or job.learnt
    if learnt.is_empty and not len(learnt.trials) and not learnt.earlier:
        return learnt
    if isinstance(request, Rollback) and (undone := _plain_edit(job.store, before)):
        renamed = {undone["class"]: undone["from"][0]} if undone["cause"] == "rename" else {}
        return replace(learnt.suited_to(base, renamed), is_set_aside=True)  # until the next step
    if isinstance(request, Reload | Rollback | Promote):
        return learnt if base.id == before.id else learnt.for_another(base)
    if edit.erased:
        learnt = learnt.after_erasure(edit.erased.rows)
    if isinstance(request, EditRequest) and base.id != before.id:
        learnt = learnt.suited_to(base, edit.renamed)
        if isinstance(request, Enroll):
            learnt = learnt.after_enrolment(base, done.reply["class"])
    return learnt


def _plain_edit(store: Store, undone: Model) -> dict[str, Any] | None:
    """The history's entry for the edit that was undone, if it left each truth's class clear."""
    step = undone.id, store.state.active
    made_it = (entry for entry in store.history[1:] if (entry["model"], entry["previous"]) == step)
    return next((entry for entry in made_it if entry["cause"] in _MIXING_NO_CLASSES), None)


def _prepared(base: Model, learnt: Learnt, backend: Backend) -> Model:
    """The operator's change is stored by now, so it must serve even if this fails."""
    try:
        if (model := overlaid(base, learnt)) is not base:
            backend.prepare(model)
    except Exception as error:
        log.error("learning_failed", exc_info=error)
        return base
    return model


def _require_learning(daemon: Daemon) -> None:
    if not daemon.config.learn.from_truth:
        raise Refused(
            "bad_config",
            "Learning from truth is off, so no vectors are kept for it. "
            "Set `from_truth = true` under [learn], and restart.",
        )
