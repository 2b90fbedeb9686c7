"""The clients for asyncio. They have the blocking ones' methods, to be awaited."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import closing, suppress
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar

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
        loop = asyncio.get_running_loop()
        for socket, waiting in list(self._waiting.items()):
            loop.remove_reader(socket.FD)
            for woken in waiting:
                woken.cancel()
        self._waiting.clear()
        await asyncio.to_thread(self._exit, failure)

    async def close(self) -> None:
        """Any task that still waits on this client is cancelled."""
        await self.__aexit__()

    @cached_property
    def _waiting(self) -> dict[_Socket, dict[asyncio.Future[None], int]]:
        """For each socket, what its waiters wait for."""
        return {}

    async def _perform(self, waits: Waits[T]) -> T:
        with closing(waits):
            await asyncio.sleep(0)  # or a client that never has to wait would starve other tasks
            try:
                wait = next(waits)
                while True:
                    self._wake()
                    wait = waits.send(await self._wait(wait))
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            finally:
                self._wake()

    async def _wait(self, wait: Wait) -> bool:
        socket, events, seconds = wait
        loop = asyncio.get_running_loop()
        if not (waiting := self._waiting.setdefault(socket, {})):
            loop.add_reader(socket.FD, self._wake)
        waiting[woken := loop.create_future()] = events
        try:
            self._wake()
            return await _within(seconds, woken)
        finally:
            del waiting[woken]
            if not waiting and self._waiting.pop(socket, None) is not None:
                loop.remove_reader(socket.FD)

    def _wake(self) -> None:
        for socket, waiting in self._waiting.items():
            if events := socket.get(_EVENTS):
                for woken, wanted in waiting.items():
                    if events & wanted and not woken.done():  # type: ignore[operator]
                        woken.set_result(None)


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
        for unfinished in filter(None, (self._reader, *self._replies.values())):
            unfinished.cancel()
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


async def _within(seconds: float, future: asyncio.Future[Any]) -> bool:
    try:
        async with asyncio.timeout(None if math.isinf(seconds) else seconds):
            await future
    except TimeoutError:
        return False
    return True
