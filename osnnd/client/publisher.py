"""Send vectors to a daemon."""

import secrets
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast

import msgpack
import zmq

from osnnd.client.connection import (
    Blocking,
    Connection,
    Keys,
    Wait,
    Waits,
    milliseconds,
    send_when_possible,
)
from osnnd.client.encoding import packed_vectors, plain, row_columns, vector_body, wire_truth
from osnnd.config.places import DEFAULT_INPUT
from osnnd.errors import Unreachable
from osnnd.wire.fields import Id, Truth, named_embedder
from osnnd.wire.links import Links
from osnnd.wire.topics import DEFAULT_SOURCE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


DoneT = TypeVar("DoneT")

_RETRY_SECONDS = 0.001  # a full XPUB still polls as writable


class Publishing(Connection, Generic[DoneT]):
    """What `Publisher` and `AsyncPublisher` share."""

    def __init__(
        self,
        endpoint: str = DEFAULT_INPUT,
        source: str = DEFAULT_SOURCE,
        *,
        embedder: str | None = None,
        socket: Literal["sub", "pull"] = "sub",
        bind: bool = False,
        timeout: float = 10.0,
        keys: Keys | None = None,
    ) -> None:
        super().__init__(endpoint, timeout, keys)
        self.source = source
        self._topic = source.encode()
        self._embedder = embedder
        self._pushes = socket == "pull"
        self._subscriptions: set[bytes] = set()
        # A random start keeps the counts of publishers that share a source far apart.
        self._seq = secrets.randbits(30) << 33
        self._packer = msgpack.Packer(default=plain)
        options: dict[int, int] = {zmq.IMMEDIATE: 1, zmq.LINGER: milliseconds(timeout)}
        if not self._pushes:
            options[zmq.XPUB_NODROP] = 1
        self._socket = self._make(zmq.PUSH if self._pushes else zmq.XPUB, options)
        self._links = Links(self._socket)
        self._attach(self._socket, bind)

    def wait(self) -> DoneT:
        """Return once the daemon is listening to this source."""
        return cast(DoneT, self._perform(self._until_live()))

    def send(
        self,
        x: "ArrayLike",
        id: Id | None = None,
        *,
        truth: Truth | int | None = None,
        meta: Any = None,
        ts: Any = None,
        track: Id | None = None,
        end: bool = False,
        embedder: str | None = None,
    ) -> DoneT:
        """Send one vector. `truth` is its class, or False if it is truly unknown."""
        return self._send_vectors(vector_body(x, id, truth, meta, ts, track, end), embedder)

    def send_batch(
        self,
        x: "ArrayLike",
        ids: Iterable[Id],
        *,
        truths: Iterable[Truth | int | None] | None = None,
        metas: Iterable[Any] | None = None,
        tracks: Iterable[Id | None] | None = None,
        ends: Iterable[bool] | None = None,
        ts: Any = None,
        embedder: str | None = None,
    ) -> DoneT:
        """Send a row of `x` for each id."""
        columns = row_columns(len(x), ids, truths, metas, tracks, ends)  # type: ignore[arg-type]
        return self._send_vectors({"x": packed_vectors(x, 2), "ts": ts, **columns}, embedder)

    def end(self, track: Id) -> DoneT:
        """Say that a track has no more vectors."""
        return cast(DoneT, self._perform(self._send({"track": track, "end": True})))

    def feedback(
        self, id: Id | None = None, truth: Truth | int | None = None, *, track: Id | None = None
    ) -> DoneT:
        """Give the truth about an earlier vector or track. `Control.feedback` says if it counts."""
        if truth is None or (id is None) == (track is None):
            raise ValueError("Give a truth, and either an id or a track.")
        body = {"id": id, "track": track, "truth": wire_truth(truth)}
        return cast(DoneT, self._perform(self._send(body)))

    def _close(self) -> None:
        try:
            if not self._socket.closed and not self._links.close_once_read(self.timeout):
                raise Unreachable(
                    f"The daemon at {self.endpoint} took nothing for {self.timeout:g} s, so the "
                    "last messages may be lost. Look for blocked in `osnnctl status`, or allow "
                    "a longer timeout."
                )
        finally:
            super()._close()

    def _send_vectors(self, body: dict[str, Any], embedder: str | None) -> DoneT:
        body["embedder"] = named_embedder(embedder) or self._embedder
        return cast(DoneT, self._perform(self._send(body)))

    def _send(self, body: dict[str, Any]) -> Waits[None]:
        body = {key: value for key, value in body.items() if value is not None}
        until = time.monotonic() + self.timeout
        packed, seq = self._pack(body), self._seq
        while True:
            yield from self._until_live()
            if seq != self._seq:  # another task has sent meanwhile
                packed, seq = self._pack(body), self._seq
            if (yield from send_when_possible(self._socket, [self._topic, packed], 0)):
                self._seq += "x" in body
                return
            if (left := until - time.monotonic()) <= 0:
                raise self._unreachable("There was no room for a message", self.timeout)
            yield Wait(self._socket, zmq.POLLIN, min(left, _RETRY_SECONDS))

    def _pack(self, body: dict[str, Any]) -> bytes:
        return bytes(self._packer.pack(body | {"seq": self._seq + 1} if "x" in body else body))

    def _until_live(self) -> Waits[None]:
        until = time.monotonic() + self.timeout
        while not self._is_live():
            if (left := until - time.monotonic()) <= 0:
                raise self._unreachable(f"Nothing took source {self.source!r}", self.timeout)
            yield Wait(self._socket, zmq.POLLOUT if self._pushes else zmq.POLLIN, left)

    def _is_live(self) -> bool:
        if self._pushes:
            return bool(self._socket.poll(0, zmq.POLLOUT))
        while self._socket.poll(0):
            frame = self._socket.recv()
            change = self._subscriptions.add if frame[:1] == b"\1" else self._subscriptions.discard
            change(frame[1:])
        return self._topic.startswith(tuple(self._subscriptions))


class Publisher(Blocking, Publishing[None]):
    """Sends as one source, numbering its messages so that the daemon sees any gap.

    A send waits until the daemon is listening and has room, and raises `Unreachable` after
    `timeout`. So no first message is lost, also after a restart of the daemon. `close` waits until
    the daemon has taken all that was sent, and raises `Unreachable` if it stops taking any.

    `socket` is the daemon's `input.socket`. Use `bind` if the daemon connects to the publisher.
    """
