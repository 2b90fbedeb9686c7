"""Truths that came by control wait here until the input that came before them is answered."""

import math
import time
from collections import deque
from dataclasses import dataclass

from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.base import Reply
from osnnd.errors import Refused
from osnnd.limits import MAX_FEEDBACK_ITEMS
from osnnd.wire.commands import Feedback
from osnnd.wire.fields import FEEDBACK_COUNTS, LateTruth, TrackTruth

_TRANSIT_SECONDS = 0.2  # for a vector that was sent first, but on another socket
_REPLY_SECONDS = 10.0  # after this the reply says that the truths still wait
_MOST_REQUESTS, _MOST_TRUTHS = 10_000, 4 * MAX_FEEDBACK_ITEMS


@dataclass
class _Waiting:
    truths: list[LateTruth | TrackTruth]
    reply: Reply | None  # None once it has been given
    reply_by: float
    arrived: float
    behind: int  # the number of input messages that must be answered first
    is_last_try: bool = False


class WaitingFeedback:
    """Requests are taken in order, since a later truth replaces an earlier one."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._queue: deque[_Waiting] = deque()
        self._truths = 0
        self._input_unread_at = 0.0

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, request: Feedback, reply: Reply) -> None:
        if len(self._queue) >= _MOST_REQUESTS or self._truths + len(request.items) > _MOST_TRUTHS:
            raise Refused("busy", "Too many truths wait for the input. Try again once it flows.")
        now = time.monotonic()
        patience = min(_REPLY_SECONDS, ((request.deadline or math.inf) - time.time()) / 2)
        behind = self._pipeline.engine.messages_admitted
        self._queue.append(_Waiting(request.items, reply, now + patience, now, behind))
        self._truths += len(request.items)
        self.work()

    def work(self, at_once: bool = False) -> None:
        now = time.monotonic()
        if not self._pipeline.can_read:
            self._input_unread_at = now
        while self._queue and (at_once or self._is_ready(self._queue[0], now)):
            waiting = self._queue.popleft()
            self._truths -= len(waiting.truths)
            counts = self._pipeline.engine.take_feedback(waiting.truths, time.time())
            self._pipeline.catch_up()
            if waiting.reply:
                waiting.reply(counts | {"waiting": 0})
        for waiting in self._queue:
            if waiting.reply and now >= waiting.reply_by:
                counts = dict.fromkeys(FEEDBACK_COUNTS, 0)
                waiting.reply(counts | {"waiting": len(waiting.truths)})
                waiting.reply = None

    def _is_ready(self, waiting: _Waiting, now: float) -> bool:
        """A truth with no result waits a little longer: its vector may not have been read yet."""
        engine = self._pipeline.engine
        if engine.messages_answered < waiting.behind:
            return False
        if waiting.is_last_try:
            return True
        reading_since = max(waiting.arrived, min(self._input_unread_at, waiting.reply_by))
        if now - reading_since < _TRANSIT_SECONDS:
            return engine.has_results_for(waiting.truths, time.time())
        waiting.behind, waiting.is_last_try = engine.messages_admitted, True
        return engine.messages_answered >= waiting.behind
