"""Read what a daemon publishes."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import msgpack
import zmq

from osnnd.client.connection import Blocking, Connection, Keys, Wait, Waits
from osnnd.config.places import DEFAULT_OUTPUT
from osnnd.limits import MAX_SOURCES
from osnnd.wire.topics import topic

_HEARTBEAT = topic("heartbeat")
_MAX_TOPICS = 4 * MAX_SOURCES


@dataclass(frozen=True)
class Message:
    """One published event, with what is known about losses before it."""

    topic: str
    body: dict[str, Any]
    missed: int = 0  # events on this topic that were lost just before this one
    reset: bool = False  # the daemon restarted or began the count anew; losses are unknown


MessageT = TypeVar("MessageT")


class Subscribing(Connection, Generic[MessageT]):
    """What `Subscriber` and `AsyncSubscriber` share."""

    def __init__(
        self,
        endpoint: str = DEFAULT_OUTPUT,
        topics: str | Iterable[str] = "label/",
        *,
        wait: bool = True,
        timeout: float = 10.0,
        keys: Keys | None = None,
    ) -> None:
        super().__init__(endpoint, timeout, keys)
        self.missed = 0
        """The sum of all gaps so far."""
        self._prefixes = (topics,) if isinstance(topics, str) else tuple(topics)
        self._inbox: deque[Message] = deque()
        self._run: str | None = None
        self._restarted = False
        self._last_seq: dict[str, int] = {}
        self._socket = self._open(zmq.SUB, {zmq.SNDHWM: 0})  # A limit would drop subscriptions.
        # Subscriptions arrive in order, so a heartbeat proves that those before it are in force.
        for prefix in (*self._prefixes, _HEARTBEAT):
            self._socket.subscribe(prefix)
        self._waits_at_start = wait
        self._opened()

    def receive(self, timeout: float | None = None) -> MessageT:
        """The next message. Raises `TimeoutError` after `timeout`, or else the subscriber's own."""
        return cast(
            MessageT, self._perform(self._next(self.timeout if timeout is None else timeout))
        )

    def _opened(self) -> None:
        """The end of the constructor, at which only a blocking client can wait."""

    def _next(self, seconds: float) -> Waits[Message]:
        until = time.monotonic() + seconds
        while not self._inbox:
            if (yield from self._read(until)) is None:
                raise TimeoutError(f"No message came from {self.endpoint} within {seconds:g} s.")
        return self._inbox.popleft()

    def _until_live(self) -> Waits[None]:
        until = time.monotonic() + self.timeout
        try:
            while self._waits_at_start and (name := (yield from self._read(until))) != _HEARTBEAT:
                if name is None or time.monotonic() > until:
                    raise self._unreachable("No heartbeat came", self.timeout)
        except BaseException:
            self._close()
            raise

    def _read(self, until: float) -> Waits[str | None]:
        """Take one message off the socket and return its topic; None if none came in time."""
        while True:
            try:
                name = self._socket.recv(zmq.DONTWAIT).decode()
                break
            except zmq.Again:
                if (left := until - time.monotonic()) <= 0:
                    return None
                yield Wait(self._socket, zmq.POLLIN, left)
        body = msgpack.unpackb(self._socket.recv())
        if body["run"] != self._run:
            self._restarted, self._run = self._run is not None, body["run"]
            self._last_seq.clear()
        if name.startswith(self._prefixes):
            self._inbox.append(self._numbered(name, body))
        return name

    def _numbered(self, name: str, body: dict[str, Any]) -> Message:
        seq, last = body["seq"], self._last_seq.pop(name, None)
        self._last_seq[name] = seq
        if len(self._last_seq) > _MAX_TOPICS:
            del self._last_seq[next(iter(self._last_seq))]
        missed = 0 if last is None else max(0, seq - last - 1)
        reset, self._restarted = self._restarted or (last is not None and seq <= last), False
        self.missed += missed
        return Message(name, body, missed, reset)


class Subscriber(Blocking, Subscribing[Message]):
    """Receives the topics that start with any of `topics`, and reports gaps in them.

    With `wait`, it is ready only once the link is live, so nothing published later is missed.
    """

    def __iter__(self) -> Iterator[Message]:
        """Messages without end, across restarts of the daemon."""
        while True:
            yield self.receive(float("inf"))

    def _opened(self) -> None:
        self._perform(self._until_live())
