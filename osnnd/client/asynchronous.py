"""The clients for asyncio. They have the blocking ones' methods, to be awaited."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Coroutine
from contextlib import closing, suppress
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar, cast

import zmq

from osnnd.client.classifier import Classifying, Result
from osnnd.client.commands import Reply
from osnnd.client.connection import Connection, Wait, Waits
from osnnd.client.control import Controlling
from osnnd.client.publisher import Publishing
from osnnd.client.subscriber import Message, Subscribing

T = TypeVar("T")
Later: TypeAlias = Coroutine[Any, Any, T]
_Socket: TypeAlias = zmq.Socket[bytes]

_EVENTS = int(zmq.EVENTS)


class Awaiting(Connection):
    """A client that the tasks of one event loop may share.

    A ZeroMQ socket's file descriptor signals only a change, and any use of the socket may consume
    that signal. So each task looks on behalf of the others whenever it has had its turn.
    """

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: object = None, *_: object) -> None:
        self._is_closed = True
        for socket, signals in self._signals.items():
            asyncio.get_running_loop().remove_reader(socket.FD)
            for signal in signals.values():
                signal.set()
        self._signals.clear()
        await asyncio.to_thread(self._exit, failure)

    async def close(self) -> None:
        """Any task that still waits on this client gets a `ValueError`."""
        await self.__aexit__()

    @cached_property
    def _signals(self) -> dict[_Socket, defaultdict[int, asyncio.Event]]:
        """For each socket that is waited on, a signal for each of its events."""
        return {}

    @cached_property
    def _waiters(self) -> Counter[_Socket]:
        return Counter()

    async def _perform(self, waits: Waits[T]) -> T:
        with closing(waits):
            await asyncio.sleep(0)  # or a client that never has to wait would starve other tasks
            try:
                self._require_open()
                wait = next(waits)
                while True:
                    self._wake()
                    came = await self._wait(wait)
                    self._require_open()
                    wait = waits.send(came)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            finally:
                self._wake()

    async def _wait(self, wait: Wait) -> bool:
        socket, events, seconds = wait
        loop = asyncio.get_running_loop()
        if socket not in self._signals:
            self._signals[socket] = defaultdict(asyncio.Event)
            loop.add_reader(socket.FD, self._wake)
        self._waiters[socket] += 1
        try:
            signal = self._signals[socket][events]
            self._wake()
            return await _within(seconds, signal.wait())
        finally:
            self._waiters[socket] -= 1
            if not self._waiters[socket]:
                del self._waiters[socket]
                if self._signals.pop(socket, None) is not None:
                    loop.remove_reader(socket.FD)

    def _wake(self) -> None:
        for socket, signals in self._signals.items():
            events = cast(int, socket.get(_EVENTS))
            for wanted in [wanted for wanted in signals if wanted & events]:
                signals.pop(wanted).set()


class AsyncControl(Awaiting, Controlling[Later[Reply], Later[int]]):
    """`Control` for asyncio."""


class AsyncPublisher(Awaiting, Publishing[Later[None]]):
    """`Publisher` for asyncio."""


class AsyncSubscriber(Awaiting, Subscribing[Later[Message]]):
    """`Subscriber` for asyncio. It waits for the link to be live in `async with`."""

    async def __aenter__(self) -> Self:
        await self._perform(self._until_live())
        return self

    async def __aiter__(self) -> AsyncIterator[Message]:
        while True:
            yield await self.receive(math.inf)


class AsyncClassifier(Awaiting, Classifying[Later[Result], Later[list[Result]]]):
    """`Classifier` for asyncio. Any number of tasks may ask at once."""

    _reader: asyncio.Task[None] | None = None

    async def __aexit__(self, failure: object = None, *_: object) -> None:
        if self._reader:
            self._reader.cancel()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result(b"")
        await super().__aexit__(failure)

    @cached_property
    def _replies(self) -> dict[bytes, asyncio.Future[bytes]]:
        return {}

    def _reply_to(self, tag: bytes, until: float) -> Waits[bytes | None]:
        """One task reads for all, so that a reply wakes only its own."""
        if not self._reader or self._reader.done():
            self._reader = asyncio.create_task(self._perform(self._hand_out_replies()))
        reply = self._replies[tag] = asyncio.get_running_loop().create_future()
        try:
            came = yield Wait(reply, 0, until - time.monotonic())
            return reply.result() if came else None
        finally:
            del self._replies[tag]

    async def _wait(self, wait: Wait) -> bool:
        if isinstance(wait.on, asyncio.Future):
            return await _within(wait.seconds, wait.on)
        return await super()._wait(wait)

    def _hand_out_replies(self) -> Waits[None]:
        while True:
            with suppress(zmq.Again):
                while True:
                    tag, reply = self._take_reply()
                    if (wanted := self._replies.get(tag)) and not wanted.done():
                        wanted.set_result(reply)
            yield Wait(self._socket, zmq.POLLIN, math.inf)


async def _within(seconds: float, awaited: Awaitable[Any]) -> bool:
    try:
        async with asyncio.timeout(None if math.isinf(seconds) else seconds):
            await awaited
    except TimeoutError:
        return False
    return True
