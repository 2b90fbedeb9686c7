"""Send each request where its declaration says: to a handler at once, or to the worker."""

import time
from typing import Any

from osnnd.backends import Backend
from osnnd.config.schema import Config
from osnnd.daemon.checkpointer import Checkpointer
from osnnd.daemon.commands import handlers
from osnnd.daemon.commands.change_queue import ChangeQueue, as_refusal
from osnnd.daemon.commands.waiting_feedback import WaitingFeedback
from osnnd.daemon.journal import Journal
from osnnd.daemon.pictures import Pictures
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.base import Reply
from osnnd.daemon.wakeup import Wakeup
from osnnd.errors import Refused
from osnnd.store import Store
from osnnd.wire.commands import Learn, Reload, Request, SlowRequest


class Dispatcher:
    """Every request gets one reply. A fault in one handler does not stop the stream."""

    def __init__(
        self,
        config: Config,
        pipeline: Pipeline,
        store: Store,
        backend: Backend,
        checkpointer: Checkpointer,
        journal: Journal,
        pictures: Pictures,
        wakeup: Wakeup,
        facts: dict[str, Any],
    ) -> None:
        self.feedback = WaitingFeedback(pipeline)
        self._daemon = handlers.Daemon(
            config,
            store,
            backend,
            pipeline,
            checkpointer,
            journal,
            pictures,
            self.feedback,
            wakeup.call_soon,
            facts,
            self._queue,
        )
        self._changes = ChangeQueue(self._daemon)
        self._stopping = self._is_learning = False

    @property
    def busy(self) -> bool:
        """Whether a change still owes its reply."""
        return self._changes.busy

    def dispatch(self, request: Request, reply: Reply) -> None:
        try:
            request.check_deadline(time.time())
            if isinstance(request, SlowRequest):
                self._queue(request, reply)
            elif (answer := handlers.answer(request, self._daemon, reply)) is not None:
                reply(answer)
        except Exception as error:
            reply(as_refusal(error, request, "request_failed"))

    def reload_configured(self) -> None:
        """What SIGHUP asks for. Only the log tells how it went."""
        self.dispatch(Reload(), lambda _: None)

    def learn_if_due(self) -> None:
        """Take a step if truths are waiting for one, and none is under way."""
        if not self._is_learning and self._daemon.pipeline.engine.has_truths_to_learn:
            self._is_learning = True
            self.dispatch(Learn(action="now"), lambda _: setattr(self, "_is_learning", False))

    def stop_taking_changes(self) -> None:
        self._stopping = True

    def close(self) -> None:
        self._changes.close()

    def _queue(self, request: Request, reply: Reply) -> None:
        if self._stopping:
            raise Refused("stopping", "The daemon is stopping. Try again once it is back.")
        self._changes.add(request, reply)
