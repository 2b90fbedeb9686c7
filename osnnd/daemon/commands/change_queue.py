"""Run slow commands one at a time, in order, on a worker thread, and install what they make."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from osnnd.daemon.commands import handlers
from osnnd.daemon.commands.handlers import Change, Daemon, Job
from osnnd.daemon.commands.joining import Join, needs_joining
from osnnd.daemon.commands.learning import with_learning
from osnnd.daemon.logs import log
from osnnd.daemon.transports.base import Reply
from osnnd.errors import Refused
from osnnd.wire.commands import Learn, Request

_MOST_WAITING = 128
_LOGGED = {"model", "previous", "changed", "active", "added", "removed", "moved", "not_deleted"}


class ChangeQueue:
    """Only the loop's thread uses it. A reply is given once its change serves, or is refused."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._call_soon = daemon.call_soon
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="changes")
        self._requests: deque[tuple[Request, Reply]] = deque()  # the first is running
        self._awaiting_checkpoint = 0

    @property
    def busy(self) -> bool:
        return bool(self._requests or self._awaiting_checkpoint)

    def add(self, request: Request, reply: Reply) -> None:
        held = sum(_size(waiting) for waiting, _ in self._requests)
        if len(self._requests) >= _MOST_WAITING or held > self._daemon.config.limits.model_bytes:
            raise Refused("busy", "Too many changes are waiting. Let them finish, then try again.")
        self._requests.append((request, reply))
        if len(self._requests) == 1:
            self._start(request)

    def close(self) -> None:
        self._worker.shutdown()

    def _start(self, request: Request) -> None:
        running = Future[Change]()
        try:
            request.check_deadline(time.time())
            engine = self._daemon.pipeline.engine
            prepared, serving = handlers.prepare(request, engine), engine.served.active
            served = replace(engine.served, active=serving.base)
            job = Job(self._daemon, request, served, prepared, serving, engine.learnt)
            running = self._worker.submit(with_learning, job)
        except Exception as error:
            running.set_exception(error)
        running.add_done_callback(self._on_done)

    def _on_done(self, done: Future[Change]) -> None:
        self._call_soon(partial(self._daemon.pipeline.between_blocks, partial(self._finish, done)))

    def _finish(self, done: Future[Change]) -> None:
        request, reply = self._requests.popleft()
        if error := done.exception():
            refusal = as_refusal(error, request, "change_failed")
            message = f"{refusal} Still serving {self._daemon.pipeline.model_id}."
            log.warning("refused", command=request.name, code=refusal.code, message=message)
            reply(Refused(refusal.code, message, refusal.details))
        else:
            self._install(request, done.result(), reply)
            if not isinstance(request, Join) and needs_joining(done.result().served.active.base):
                self._requests.appendleft((Join(), lambda _: None))
        self._daemon.pipeline.release_models()
        if self._requests:
            self._start(self._requests[0][0])

    def _install(self, request: Request, change: Change, reply: Reply) -> None:
        """What an edit does to the engine and the outputs is on disk before the reply."""
        daemon, edit = self._daemon, change.edit
        before = daemon.pipeline.engine.served.active.base.id
        added = daemon.pipeline.install(change.served, edit, request.name, daemon.store.state.epoch)
        answer: dict[str, Any] = change.reply | added
        if isinstance(request, Learn):
            answer["learn"] = daemon.pipeline.engine.learning_report()

        writing = []
        if change.served.active.base.id != before:
            writing.append(daemon.journal.follow(edit, daemon.store.history))
        writing += daemon.pipeline.erase_from_outputs() if edit.erased else []

        def finish() -> None:
            self._awaiting_checkpoint -= 1
            if change.is_logged:
                log.info(
                    "done", command=request.name, **{k: answer[k] for k in _LOGGED & {*answer}}
                )
            reply(answer)

        def note_kept(not_deleted: list[str]) -> None:
            if edit.erased:
                answer["not_deleted"] = [*dict.fromkeys(answer["not_deleted"] + not_deleted)]

        once_written = partial(self._after, writing, note_kept, finish)
        self._awaiting_checkpoint += 1
        if edit.erased or edit.renamed or edit.enrolled or edit.learnt:
            daemon.checkpointer.request(once_written, scrub=bool(edit.erased))
        else:
            daemon.checkpointer.request()
            finish()  # nothing is lost with a plain swap's entry, and replies stay in order

    def _after(
        self,
        writing: list[Future[list[str]]],
        note_kept: Callable[[list[str]], None],
        finish: Callable[[], None],
        not_deleted: list[str],
    ) -> None:
        """A closure that called itself would keep the request's bytes until a collection."""
        note_kept(not_deleted)
        if not writing:
            return finish()
        go_on = partial(self._after, writing[:-1], note_kept, finish)
        return writing[-1].add_done_callback(
            lambda done: self._call_soon(lambda: go_on(done.result()))
        )


def as_refusal(error: BaseException, request: Request, log_event: str) -> Refused:
    """A fault of ours, such as running out of memory, costs only the one request."""
    if isinstance(error, Refused):
        return error
    log.error(log_event, command=request.name, exc_info=error)
    return Refused("internal", f"{type(error).__name__} in the daemon; see its log.")


def _size(request: Request) -> int:
    """The bytes that it carries, such as a model or vectors."""
    return sum(len(value) for _, value in request if isinstance(value, bytes | memoryview))
