"""The commands that look at the daemon, or give it truths, and leave its models alone."""

import math
import time
from dataclasses import replace
from typing import Any

from osnnd.core.measures import wilson_interval
from osnnd.core.types import NONE
from osnnd.daemon.commands.handlers import Change, Daemon, Job, answer, change
from osnnd.daemon.transports.base import Reply
from osnnd.errors import Refused
from osnnd.model import Model
from osnnd.model.edits.rows import describe_rows, find_rows
from osnnd.store.history import entry_for, is_edited_from
from osnnd.wire.commands import Drift, Explain, Feedback, Groups, History, Retract, Send, Status
from osnnd.wire.topics import DEFAULT_SOURCE


@answer.register
def status(request: Status, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    return {
        **daemon.pipeline.engine.status(time.time()),
        **daemon.facts,
        **{k: v for output in daemon.pipeline.outputs for k, v in output.status().items()},
        "blocked": bool(daemon.pipeline.unsent),
        "compute": daemon.backend.status(),
        "unsaved_edits": daemon.pipeline.engine.served.active.base.id in daemon.store.state.unsaved,
    }


@answer.register
def history(request: History, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    engine, store, now = daemon.pipeline.engine, daemon.store, time.time()
    entries = [entry | engine.totals(entry["model"], now) for entry in store.history]
    if (active := engine.served.active).unlearnt:
        latest_step = entry_for(active, active.base.id, "learn", active.fitted_at)
        entries.insert(0, latest_step | engine.totals(active.base.id, now))
    return {
        "model": active.id,
        "history": entries,
        "rollback_to": store.state.lineage[-2::-1],
    }


@answer.register
def drift(request: Drift, daemon: Daemon, reply: Reply) -> dict[str, Any] | None:
    def report() -> dict[str, Any]:
        current, past = daemon.pipeline.engine.drift(time.time()), daemon.checkpointer.past
        since = request.since or 0
        entries = [entry for entry in past if entry["time"] >= since]
        windows = [entry for entry in entries if entry["kind"] == "report"]
        return {
            "current": current,
            "windows": _as_points(windows, request.points) if request.points else windows,
            "alarms": [entry for entry in entries if entry["kind"] != "report"],
            "swaps": [swap for swap in daemon.store.history[::-1] if swap["time"] >= since],
        }

    if not request.rebaseline:
        return report()
    # New baselines must be stored, which is the worker's job.
    daemon.queue_change(request, lambda r: reply(r if isinstance(r, Refused) else r | report()))
    return None


def _as_points(windows: list[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    """Evenly spaced reports that end with the latest, each with its intervals."""
    points = []
    for window in windows[:: -max(1, math.ceil(len(windows) / most))][::-1]:
        totals = {"aks": window["known_truths"], "aus": window["unknown_truths"]}
        intervals = {m: wilson_interval(round((window[m] or 0) * n), n) for m, n in totals.items()}
        points.append(window | {"intervals": intervals})
    return points


@change.register
def rebaseline(request: Drift, job: Job) -> Change:
    job.commit(replace(job.store.state, epoch=job.store.state.epoch + 1))
    return Change(job.served, {"model": job.serving.id})


@answer.register
def explain(request: Explain, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    source, engine, now = request.source or DEFAULT_SOURCE, daemon.pipeline.engine, time.time()
    key, name = ("id", request.id) if request.track is None else ("track", request.track)
    assert name is not None
    if found := (engine.explain if key == "id" else engine.explain_track)(source, name, now):
        active = engine.served.active
        base = found.pop("base")
        shares_ids = base == active.base.id or is_edited_from(daemon.store.history, base)
        for row in (*found["neighbours"], *found["weighed"]):
            _describe(row, active, shares_ids)
        return found
    raise Refused(
        "not_found",
        f"No recent result of source {source[:256]!r} has the {key} {name!r}. "
        "Check both; results are kept for as long as [feedback] says.",
    )


def _describe(row: dict[str, Any], active: Model, shares_ids: bool) -> None:
    """Add what the active model knows of a row. Withhold an id that it has for another row."""
    if (places := find_rows(active, [row["row_id"]]))[0] == NONE:
        return
    (known,) = describe_rows(active, places)
    if shares_ids:
        row.update(known | row)
    elif known["class"] != row.get("class", known["class"]):
        row["row_id"] = None


@answer.register
def feedback(request: Feedback, daemon: Daemon, reply: Reply) -> None:
    daemon.feedback.add(request, reply)


@answer.register
def retract(request: Retract, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    source = request.source or DEFAULT_SOURCE
    if daemon.pipeline.engine.retract(source, request.id, time.time()):
        return {}
    raise Refused(
        "not_found",
        f"No recent result of source {source[:256]!r} has the id {request.id!r} and a truth. "
        "Check both; results are kept for as long as [feedback] says.",
    )


@answer.register
def groups(request: Groups, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    engine = daemon.pipeline.engine
    if request.drop is not None:
        engine.drop_group(request.drop)
        daemon.checkpointer.request(scrub=True)
    return engine.groups(time.time(), request)


@answer.register
def send(request: Send, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    source, engine = request.source or DEFAULT_SOURCE, daemon.pipeline.engine
    return {"first_id": engine.reserve_ids(source, request.count, request.to_shadow)}
