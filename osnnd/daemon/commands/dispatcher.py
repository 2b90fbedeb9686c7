"""Answer control requests: reads at once, changes once they serve or are refused."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from osnnd.daemon.checkpointer import Checkpointer
from osnnd.daemon.commands.change_queue import ChangeQueue
from osnnd.daemon.commands.committer import Change
from osnnd.daemon.commands.waiting_feedback import WaitingFeedback
from osnnd.daemon.logs import log
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.zeromq.control import ControlPort, Reply
from osnnd.engine import Engine
from osnnd.errors import Refused
from osnnd.store import Store
from osnnd.wire.commands import (
    Backup,
    Drift,
    Explain,
    Feedback,
    Groups,
    History,
    Reload,
    Request,
    Send,
    Status,
)
from osnnd.wire.topics import DEFAULT_SOURCE

_LOGGED = {"model", "previous", "changed", "active", "added", "removed", "not_deleted"}


class Dispatcher:
    def __init__(
        self,
        port: ControlPort,
        engine: Engine,
        stream: Pipeline,
        store: Store,
        changes: ChangeQueue,
        checkpointer: Checkpointer,
        service_status: Callable[[], dict[str, Any]],
    ) -> None:
        self.feedback = WaitingFeedback(engine, stream)
        self._port = port
        self._engine = engine
        self._stream = stream
        self._store = store
        self._changes = changes
        self._checkpointer = checkpointer
        self._service_status = service_status
        self._taking_changes = True
        self._reads: dict[type[Request], Callable[[Any], dict[str, Any]]] = {
            Status: self._status,
            History: self._history,
            Drift: self._drift,
            Explain: self._explain,
            Send: self._send,
            Groups: self._groups,
        }

    @property
    def busy(self) -> bool:
        return bool(self._changes) or self._checkpointer.is_awaited

    def serve(self) -> None:
        for request, reply in self._port.requests():
            try:
                request.check_deadline(time.time())
                if isinstance(request, Drift) and request.rebaseline:
                    self._begin_change(request, partial(self._reply_with_drift, reply))
                elif isinstance(request, Feedback):
                    self.feedback.add(request, reply)
                elif read := self._reads.get(type(request)):
                    reply(read(request))
                else:
                    self._begin_change(request, reply)
            except Refused as refusal:
                reply(refusal)
            except Exception as error:  # a fault in one answer must not stop the stream
                log.exception("request_failed", command=request.name)
                reply(Refused("internal", f"{type(error).__name__} in the daemon; see its log."))

    def reload_configured(self) -> None:
        """What SIGHUP asks for. Only the log tells how it went."""
        if self._taking_changes:
            self._begin_change(Reload(), lambda _: None)

    def finish_change(self) -> None:
        """A swap comes between blocks, so it waits for any that are still being searched."""
        waits = self._changes.has_finished and self._stream.has_blocks_aloft
        self._stream.hold(waits)
        if not self._stream.has_blocks_aloft and (finished := self._changes.collect()):
            request, outcome, reply = finished
            if isinstance(outcome, Refused):
                log.warning(
                    "refused", command=request.name, code=outcome.code, message=outcome.message
                )
                reply(outcome)
            else:
                self._install(request, outcome, reply)
            self._stream.release_models()
            self._changes.start_next()

    def stop_taking_changes(self) -> None:
        self._taking_changes = False

    def _install(self, request: Request, change: Change, reply: Reply) -> None:
        """What an edit does to the groups and the pending results is on disk before the reply."""

        def answer(not_deleted: list[str]) -> None:
            if not_deleted:
                change.reply["not_deleted"] += not_deleted
            logged = {key: value for key, value in change.reply.items() if key in _LOGGED}
            log.info("done", command=request.name, **logged)
            reply(change.reply | change.aftermath.report)

        if isinstance(request, Backup):
            return reply(change.reply)
        self._stream.install(change, request.name, self._store.state.era)
        aftermath = change.aftermath
        if aftermath.erased:
            return self._checkpointer.request(answer, scrub=True)
        if aftermath.renamed or aftermath.enrolled:
            return self._checkpointer.request(lambda _: answer([]))
        return answer([])

    def _begin_change(self, request: Request, reply: Reply) -> None:
        if not self._taking_changes:
            raise Refused("stopping", "The daemon is stopping. Try again once it is back.")
        self._changes.add(request, reply)
        self._changes.start_next()

    def _status(self, _: Status) -> dict[str, Any]:
        unsaved = self._engine.served.active.id in self._store.state.unsaved
        return (
            self._engine.status(time.time()) | self._service_status() | {"unsaved_edits": unsaved}
        )

    def _groups(self, request: Groups) -> dict[str, Any]:
        kept, now = self._engine.kept, time.time()
        kept.expire(now)
        if request.drop is not None:
            kept.drop(request.drop)
            self._checkpointer.request(scrub=True)
        return {**kept.report(now), "groups": kept.listing()}

    def _history(self, _: History) -> dict[str, Any]:
        totals = self._engine.monitor.totals
        return {
            "model": self._engine.served.active.id,
            "history": [entry | totals.of_model(entry["model"]) for entry in self._store.history],
            "rollback_to": self._store.state.lineage[-2::-1],
        }

    def _drift(self, _: Drift) -> dict[str, Any]:
        past = self._checkpointer.past
        return {
            "current": self._engine.monitor.report(),
            "windows": [entry for entry in past if entry["kind"] == "report"],
            "alarms": [entry for entry in past if entry["kind"] != "report"],
            "swaps": self._store.history[::-1],
        }

    def _reply_with_drift(self, reply: Reply, outcome: dict[str, Any] | Refused) -> None:
        reply(outcome if isinstance(outcome, Refused) else outcome | self._drift(Drift()))

    def _explain(self, request: Explain) -> dict[str, Any]:
        source = request.source or DEFAULT_SOURCE
        if found := self._engine.monitor.recent.explain(source, request.id, time.time()):
            return found
        raise Refused(
            "not_found",
            f"No recent result of source {source[:256]!r} has the id {request.id!r}. "
            "Check both; results are kept for as long as [feedback] says.",
        )

    def _send(self, request: Send) -> dict[str, Any]:
        source = request.source or DEFAULT_SOURCE
        return {"first_id": self._engine.reserve_ids(source, request.count, request.to_shadow)}
