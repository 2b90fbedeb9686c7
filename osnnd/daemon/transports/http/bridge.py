"""Calls from the HTTP thread to the loop's, and their replies."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from osnnd.daemon.transports.base import Host
from osnnd.daemon.wakeup import Wakeup
from osnnd.errors import Refused
from osnnd.wire.codec.asking import decode_question
from osnnd.wire.codec.packed import Packed
from osnnd.wire.commands import Request
from osnnd.wire.questions import Answer, Question

T = TypeVar("T")


class Bridge:
    """Its coroutines raise `Refused` if the daemon refuses, or has stopped.

    Waking the other thread costs more than a request does, so calls cross in batches.
    """

    def __init__(self, host: Host, events: asyncio.AbstractEventLoop, max_bytes: int) -> None:
        self.host = host
        self._events = events
        self._max_bytes = max_bytes
        self._questions = Wakeup()  # apart from the loop's own, which means slower chores
        self._unanswered: set[asyncio.Future[Any]] = set()
        self._gathered: list[Question] = []
        self._replies: deque[tuple[asyncio.Future[Any], Any]] = deque()
        self._replies_are_announced = False
        self._is_open = True
        self.handlers = {self._questions.fileno(): self._take_questions}

    async def ask(self, body: Packed, asker: object) -> Answer:
        """The body's size has been checked in the form that was sent, which may be shorter."""
        message, observe = decode_question(body, max(self._max_bytes, len(body)))
        future, reply = self._expect()
        if not self._gathered:
            self._events.call_soon(self._hand_over)
        self._gathered.append(Question(message, observe, asker, reply))
        answer: Answer = await future
        return answer

    async def command(self, request: Request) -> dict[str, Any]:
        future, reply = self._expect()
        self.host.call_soon(partial(self.host.dispatch, request, reply))
        answer: dict[str, Any] = await future
        return answer

    async def on_loop(self, call: Callable[[], T]) -> T:
        future, reply = self._expect()
        self.host.call_soon(lambda: reply(call()))
        result: T = await future
        return result

    async def require_ready(self) -> None:
        pipeline = self.host.pipeline
        is_stopping, is_blocked = await self.on_loop(
            lambda: (pipeline.is_stopping, pipeline.unsent)
        )
        if is_stopping:
            raise _stopping()
        if is_blocked:
            raise Refused("overloaded", "A subscriber has stopped reading, and holds up the input.")

    def count_dropped(self, reason: str) -> None:
        self.host.call_soon(partial(self.host.pipeline.count_dropped, reason))

    def refuse_the_rest(self) -> None:
        """Call it on the HTTP thread, once the loop has ended."""
        self._is_open = False
        for future in list(self._unanswered):
            self._settle(future, _stopping())

    def close(self) -> None:
        self._questions.close()

    def _hand_over(self) -> None:
        questions, self._gathered = self._gathered, []
        self._questions.call_soon(lambda: list(map(self.host.pipeline.ask, questions)))

    def _take_questions(self) -> None:
        self._questions.signals()
        self._questions.make_calls()

    def _expect(self) -> tuple[asyncio.Future[Any], Callable[[Any], None]]:
        if not self._is_open:
            raise _stopping()
        self._unanswered.add(future := self._events.create_future())
        return future, partial(self._reply, future)

    def _reply(self, future: asyncio.Future[Any], outcome: Any) -> None:
        self._replies.append((future, outcome))
        if not self._replies_are_announced:
            self._replies_are_announced = True
            self._events.call_soon_threadsafe(self._settle_replies)

    def _settle_replies(self) -> None:
        self._replies_are_announced = False
        while self._replies:
            self._settle(*self._replies.popleft())

    def _settle(self, future: asyncio.Future[Any], outcome: Any) -> None:
        self._unanswered.discard(future)
        if not future.done():
            (future.set_exception if isinstance(outcome, Refused) else future.set_result)(outcome)


def _stopping() -> Refused:
    return Refused("stopping", "The daemon is stopping. Try again once it is back.")
