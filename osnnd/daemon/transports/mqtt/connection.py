"""One connection to the broker, for asyncio.

It never reconnects. paho would then resend from a queue of its own, which no erasure can reach.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from osnnd.daemon.transports.mqtt.broker import Broker
from osnnd.daemon.transports.mqtt.topics import Message
from osnnd.daemon.transports.notifying.health import describe
from osnnd.daemon.transports.notifying.worker import in_own_thread

_KEEP_ALIVE_SECONDS = 15
_CONNECTING = 0  # no packet has this id


class Lost(Exception):
    """The connection could not be made, or has ended. Its text says why."""


class Connection:
    """Each method waits for the broker's answer, or raises `Lost`."""

    def __init__(self, broker: Broker, on_message: Callable[[Message], None]) -> None:
        self._broker, self._on_message = broker, on_message
        self._events = asyncio.get_running_loop()
        self._awaited: dict[int | None, asyncio.Future[Any]] = {}
        self._lost: asyncio.Future[str] = self._events.create_future()
        self._client = client = broker.new_client()

        def soon(call: Callable[..., None], *arguments: Any) -> None:
            self._events.call_soon_threadsafe(call, *arguments)  # paho has its own thread

        client.on_connect = lambda _c, _u, _flags, code, _p: soon(self._connected, code)
        client.on_disconnect = lambda *_: soon(self._lose, "the connection was lost")
        client.on_message = lambda _c, _u, message: soon(self._received, message)
        client.on_publish = client.on_subscribe = client.on_unsubscribe = (
            lambda _c, _u, packet, *_: soon(self._answered, packet)
        )

    async def open(self) -> None:
        host, port = self._broker.host, self._broker.port
        try:
            await in_own_thread(lambda: self._client.connect(host, port, _KEEP_ALIVE_SECONDS))
        except (OSError, ValueError) as error:
            raise Lost(describe(error)) from None
        self._client.loop_start()
        await self._answer_to(_CONNECTING)

    async def publish(self, message: Message) -> None:
        topic, payload, retain = message
        await self._answer_to(self._client.publish(topic, payload, qos=1, retain=retain).mid)

    async def subscribe(self, pattern: str) -> None:
        await self._answer_to(self._client.subscribe(pattern)[1])

    async def unsubscribe(self, pattern: str) -> None:
        await self._answer_to(self._client.unsubscribe(pattern)[1])

    async def wait_for(self, event: asyncio.Event) -> None:
        await self._unless_lost(asyncio.ensure_future(event.wait()))

    def close(self) -> None:
        """paho closes its last sockets only when it is freed, which the callbacks would put off."""
        client = self._client
        client.on_connect = client.on_disconnect = client.on_message = None
        client.on_publish = client.on_subscribe = client.on_unsubscribe = None
        client.disconnect()

    async def _answer_to(self, packet: int | None) -> None:
        if packet is None:  # it could not be sent
            self._lose("the connection was lost")
        self._awaited[packet] = answer = self._events.create_future()
        await self._unless_lost(answer)

    async def _unless_lost(self, awaited: asyncio.Future[Any]) -> None:
        await asyncio.wait([awaited, self._lost], return_when=asyncio.FIRST_COMPLETED)
        if awaited.cancel():
            raise Lost(self._lost.result())

    def _connected(self, code: ReasonCode) -> None:
        if code.is_failure:
            self._lose(f"it refused the login ({code}); check username and password_file")
        else:
            self._answered(_CONNECTING)

    def _answered(self, packet: int) -> None:
        if (answer := self._awaited.pop(packet, None)) and not answer.done():
            answer.set_result(None)

    def _received(self, message: MQTTMessage) -> None:
        self._on_message(Message(message.topic, bytes(message.payload), message.retain))

    def _lose(self, reason: str) -> None:
        if not self._lost.done():
            self._lost.set_result(reason)
