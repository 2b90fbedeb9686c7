"""Stay connected to the broker, and publish what waits."""

import asyncio
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

from osnnd.daemon.transports.mqtt import home_assistant
from osnnd.daemon.transports.mqtt.broker import Broker
from osnnd.daemon.transports.mqtt.connection import Connection, Lost
from osnnd.daemon.transports.mqtt.topics import Message, availability, topic
from osnnd.daemon.transports.notifying.backlog import Backlog
from osnnd.daemon.transports.notifying.health import Health
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.notifying.worker import LAST_SECONDS, wait_for

_KEEP_SECONDS = 3_600.0
_LONGEST_PAUSE = 10.0
_EVENTS_AT_ONCE = 20
_MOST_LOSSES = 3  # a broker hangs up on a message that is too large for it
_ERASE_SECONDS = 2.0


class Publisher:
    """It runs on the worker. `messages_for` gives what is published for an event."""

    def __init__(
        self, broker: Broker, prefix: str, messages_for: Callable[[Notification], list[Message]]
    ) -> None:
        self.backlog, self.health = Backlog(_KEEP_SECONDS), Health("mqtt", broker.url)
        self.connection: Connection | None = None
        self._broker, self._prefix, self._messages_for = broker, prefix, messages_for
        self._devices: list[str] = []
        self._announced = 0
        self._erasure: tuple[Callable[[str], bool], float] | None = None
        self._blanks: list[Message] = []
        self._must_sweep = False
        self._suspect, self._losses = "", 0
        self._news, self._settled, self._swept = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._retry_now, self._tried = asyncio.Event(), asyncio.Event()

    def add(self, notifications: list[Notification]) -> None:
        self.backlog.add(notifications)
        self._wake()

    def add_device(self, source: str) -> None:
        self._devices.append(source)
        self._wake()

    async def run(self) -> None:
        while True:
            connection = Connection(self._broker, self._received)
            try:
                await self._connect(connection)
                await self._serve(connection)
            except Lost as lost:
                self.health.failed(str(lost))
            finally:
                self.connection = None
                connection.close()
            self._tried.set()
            self._settled.set()
            self._retry_now.clear()
            await wait_for(self._retry_now, self.health.pause(_LONGEST_PAUSE))

    async def erase(self, is_erased: Callable[[str], bool]) -> list[str]:
        """A broker that is down is swept once it is back."""
        self.backlog.erase(is_erased)
        self._erasure, self._must_sweep = (is_erased, time.time()), True
        self._swept.clear()
        self._wake()
        await wait_for(self._swept, _ERASE_SECONDS if self.connection else 0)
        return []

    async def test(self, notification: Notification, seconds: float) -> dict[str, Any]:
        try:
            async with asyncio.timeout(seconds):
                if not self.connection:
                    self._tried.clear()
                    self._retry_now.set()
                    await self._tried.wait()
                if not self.connection:
                    return {"ok": False, "message": self.health.error}
                await self.connection.publish(*self._messages_for(notification))
        except (Lost, TimeoutError) as error:
            return {"ok": False, "message": str(error) or "it did not answer in time"}
        return {"ok": True, "message": "it acknowledged the event"}

    async def finish(self) -> None:
        """A broker sends the will only if the daemon leaves without a word."""
        await wait_for(self._settled, 0 if self.health.error else LAST_SECONDS)
        if self.connection:
            leaving = self.connection.publish(availability(self._prefix, is_online=False))
            await asyncio.gather(asyncio.wait_for(leaving, LAST_SECONDS), return_exceptions=True)

    async def _connect(self, connection: Connection) -> None:
        await connection.open()
        await connection.publish(availability(self._prefix, is_online=True))
        self._announced, self._must_sweep = 0, self._erasure is not None
        self.connection = connection
        self.health.succeeded()
        self._tried.set()

    async def _serve(self, connection: Connection) -> None:
        while True:
            self._news.clear()
            if self._must_sweep:
                await self._sweep(connection)
            elif self._announced < len(self._devices):
                await self._announce(connection)
            elif self.backlog:
                await self._publish_events(connection)
            else:
                self._settled.set()
                await connection.wait_for(self._news)

    async def _announce(self, connection: Connection) -> None:
        source, self._announced = self._devices[self._announced], self._announced + 1
        if self._announced == 1:
            await connection.subscribe(home_assistant.BIRTH.topic)
        await connection.publish(home_assistant.discovery(self._prefix, source))

    async def _sweep(self, connection: Connection) -> None:
        """A subscription brings what is retained, even from an earlier run, before it is ended."""
        self._must_sweep, pattern = False, f"{topic(self._prefix, 'last')}/+"
        await connection.subscribe(pattern)
        await connection.unsubscribe(pattern)
        while self._blanks:
            await connection.publish(self._blanks.pop())
        if not self._must_sweep:
            self._swept.set()

    async def _publish_events(self, connection: Connection) -> None:
        async def publish(one: Notification) -> None:
            await asyncio.gather(*map(connection.publish, self._messages_for(one)))
            self.backlog.mark_delivered(one)

        first = next(iter(self.backlog))
        if self._suspect != first.id:
            self._suspect, self._losses = first.id, 0
        try:
            await asyncio.gather(
                *map(publish, islice(self.backlog, 1 if self._losses else _EVENTS_AT_ONCE))
            )
        except Lost:
            self._losses += 1
            if self._losses >= _MOST_LOSSES:
                self.backlog.give_up(first)
            raise

    def _received(self, message: Message) -> None:
        if message == home_assistant.BIRTH:
            self._announced = 0
            self._wake()
        elif self._erasure and (blank := home_assistant.blanked(message, *self._erasure)):
            self._blanks.append(blank)

    def _wake(self) -> None:
        self._settled.clear()
        self._news.set()
