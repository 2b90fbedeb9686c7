"""What the clients share: a ZeroMQ context of their own, keys, waiting and closing.

A client's methods are written once, as generators that never block and instead yield a `Wait`.
`Blocking` runs them by polling, and `asynchronous.Awaiting` on an event loop.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar
from weakref import finalize

import zmq

from osnnd.config.endpoints import is_ipv6
from osnnd.errors import Refused, Unreachable
from osnnd.wire.keepalive import KEEPALIVE

_LONGEST_MS = 2**31 - 1
_DONTWAIT, _SNDMORE = int(zmq.DONTWAIT), int(zmq.SNDMORE)


@dataclass(frozen=True)
class Keys:
    """For a daemon that uses CURVE: the client's key pair and the daemon's public key, in Z85."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def from_files(cls, secret_key: str | PathLike[str], server_key: str | PathLike[str]) -> Self:
        """Read the client's `.key_secret` file and the daemon's `.key` file."""
        from osnnd.config import keys  # It is slow to import, and seldom needed.

        return cls(*keys.key_pair(Path(secret_key)), keys.public_key(Path(server_key)))


class Wait(NamedTuple):
    """Until the socket has one of these events, or the time is up."""

    on: Any  # a socket; under asyncio it may also be a future
    events: int
    seconds: float


T = TypeVar("T")
Waits: TypeAlias = Generator[Wait, bool, T]
"""After each wait, it is sent whether an event came."""


class Connection(ABC):
    """The base of the clients. It opens sockets to one endpoint, and closes them all at the end."""

    def __init__(self, endpoint: str, timeout: float, keys: Keys | None) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self._keys = keys
        self._is_closed = False
        self._context = zmq.Context()
        self._sockets: list[zmq.Socket[bytes]] = []
        # Collected in one pass with its sockets, a context would wait for them for ever.
        finalize(self, _close_all, self._sockets).atexit = False

    @abstractmethod
    def _perform(self, waits: Waits[Any]) -> Any:
        """What the generator returns, or an awaitable of that."""

    def _require_open(self) -> None:
        if self._is_closed:
            raise ValueError("The client is closed.")

    def _close(self) -> None:
        self._is_closed = True
        self._context.destroy()

    def _exit(self, failure: object) -> None:
        with suppress(Unreachable) if failure else nullcontext():  # It would hide the cause.
            self._close()

    def _open(self, kind: int, options: dict[int, int]) -> zmq.Socket[bytes]:
        return self._attach(self._make(kind, options))

    def _make(self, kind: int, options: dict[int, int]) -> zmq.Socket[bytes]:
        socket = self._context.socket(kind)
        self._sockets[:] = [*(other for other in self._sockets if not other.closed), socket]
        usual: dict[int, int] = {zmq.LINGER: 0, zmq.IPV6: is_ipv6(self.endpoint), **KEEPALIVE}
        for option, value in {**usual, **options}.items():
            socket.set(option, value)
        if self._keys:
            socket.curve_publickey = self._keys.public
            socket.curve_secretkey = self._keys.secret
            socket.curve_serverkey = self._keys.server
        return socket

    def _attach(self, socket: zmq.Socket[bytes], bind: bool = False) -> zmq.Socket[bytes]:
        try:
            (socket.bind if bind else socket.connect)(self.endpoint)
        except zmq.ZMQError as error:
            socket.close(0)
            raise Refused(
                "bad_endpoint",
                f"Cannot use the endpoint {self.endpoint!r}: {zmq.strerror(error.errno or 0)}. "
                "Write tcp://HOST:PORT or ipc://PATH.",
            ) from error
        return socket

    def _unreachable(self, what: str, seconds: float) -> Unreachable:
        keys = "that it admits this key" if self._keys else "whether it needs keys"
        return Unreachable(
            f"{what} at {self.endpoint} within {seconds:g} s. "
            f"Check that the daemon is running there, that you may connect, and {keys}."
        )


class Blocking(Connection):
    """A client whose methods return when they are done."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        self._exit(failure)

    def close(self) -> None:
        self._close()

    def _perform(self, waits: Waits[T]) -> T:
        self._require_open()
        with closing(waits):
            try:
                socket, events, seconds = next(waits)
                while True:
                    came = zmq.zmq_poll([(socket, events)], milliseconds(seconds))
                    socket, events, seconds = waits.send(bool(came))
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]


def send_when_possible(socket: zmq.Socket[bytes], frames: list[bytes], until: float) -> Waits[bool]:
    """Returns whether the message was taken by this monotonic time."""
    while True:
        try:
            for frame in frames[:-1]:
                socket.send(frame, _DONTWAIT | _SNDMORE)
            socket.send(frames[-1], _DONTWAIT, copy=False)
            return True
        except zmq.Again:  # only ever raised for a first frame
            if (left := until - time.monotonic()) <= 0:
                return False
            yield Wait(socket, zmq.POLLOUT, left)


def _close_all(sockets: list[zmq.Socket[bytes]]) -> None:
    for socket in sockets:
        socket.close()


def checked_reply(reply: dict[str, Any]) -> dict[str, Any]:
    if not reply["ok"]:
        details = {key: reply[key] for key in reply.keys() - {"ok", "code", "message"}}
        raise Refused(reply["code"], reply["message"], details)
    return reply


def milliseconds(seconds: float) -> int:
    return math.ceil(max(0, min(seconds * 1000, _LONGEST_MS)))
