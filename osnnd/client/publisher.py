"""Send vectors to a daemon."""

import secrets
import time
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any, Literal

import msgpack
import zmq

from osnnd.client.connection import Connection, Keys, milliseconds
from osnnd.client.encoding import packed_vectors, plain
from osnnd.config.places import DEFAULT_INPUT
from osnnd.errors import Unreachable
from osnnd.wire.fields import Id, Truth, named_embedder, normal_truth
from osnnd.wire.links import Links
from osnnd.wire.topics import DEFAULT_SOURCE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Publisher(Connection):
    """Sends as one source, numbering its messages so that the daemon sees any gap.

    A send waits until the daemon is listening and has room, and raises `Unreachable` after
    `timeout`. So no first message is lost, also after a restart of the daemon.

    `socket` is the daemon's `input.socket`. Use `bind` if the daemon connects to the publisher.
    """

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
        wait = milliseconds(timeout)
        options: dict[int, int] = {zmq.IMMEDIATE: 1, zmq.SNDTIMEO: wait, zmq.LINGER: wait}
        if not self._pushes:
            options[zmq.XPUB_NODROP] = 1
        self._socket = self._make(zmq.PUSH if self._pushes else zmq.XPUB, options)
        self._links = Links(self._socket)
        self._attach(self._socket, bind)

    def __exit__(self, failure: object = None, *_: object) -> None:
        with suppress(Unreachable) if failure else nullcontext():  # It would hide the cause.
            self.close()

    def close(self) -> None:
        """Wait until the daemon has taken all that was sent.

        Raises `Unreachable` if it takes nothing for `timeout`, since the rest is then lost.
        """
        try:
            if not self._socket.closed and not self._links.close_once_read(self.timeout):
                raise Unreachable(
                    f"The daemon at {self.endpoint} took nothing for {self.timeout:g} s, so the "
                    "last messages may be lost. Look for blocked in `osnnctl status`, or allow "
                    "a longer timeout."
                )
        finally:
            super().close()

    def wait(self) -> None:
        """Return once the daemon is listening to this source."""
        until = time.monotonic() + self.timeout
        while not self._is_live():
            left = milliseconds(until - time.monotonic())
            if not self._socket.poll(left, zmq.POLLOUT if self._pushes else zmq.POLLIN):
                raise self._unreachable(f"Nothing took source {self.source!r}", self.timeout)

    def send(
        self,
        x: "ArrayLike",
        id: Id | None = None,
        *,
        truth: Truth | int | None = None,
        meta: Any = None,
        ts: Any = None,
        embedder: str | None = None,
    ) -> None:
        """Send one vector. `truth` is its class, or False if it is truly unknown."""
        body = {"id": id, "truth": _normalised(truth), "meta": meta, "ts": ts}
        self._send_vectors({"x": packed_vectors(x, 1), **body}, embedder)

    def send_batch(
        self,
        x: "ArrayLike",
        ids: Iterable[Id],
        *,
        truths: Iterable[Truth | int | None] | None = None,
        metas: Iterable[Any] | None = None,
        ts: Any = None,
        embedder: str | None = None,
    ) -> None:
        """Send a row of `x` for each id."""
        columns = {
            "ids": ids,
            "truths": None if truths is None else map(_normalised, truths),
            "metas": metas,
        }
        lists = {key: list(column) for key, column in columns.items() if column is not None}
        if any(len(column) != len(x) for column in lists.values()):  # type: ignore[arg-type]
            raise ValueError("ids, truths and metas must each have one entry for each row of x.")
        self._send_vectors({"x": packed_vectors(x, 2), "ts": ts, **lists}, embedder)

    def feedback(self, id: Id, truth: Truth | int) -> None:
        """Give the truth about an earlier vector. `Control.feedback` also says if it matched."""
        self._send({"id": id, "truth": _normalised(truth)})

    def _send_vectors(self, body: dict[str, Any], embedder: str | None) -> None:
        embedder = named_embedder(embedder) or self._embedder
        self._send({**body, "seq": self._seq + 1, "embedder": embedder})
        self._seq += 1

    def _send(self, body: dict[str, Any]) -> None:
        packed = self._packer.pack({key: value for key, value in body.items() if value is not None})
        self.wait()
        try:
            self._socket.send(self._topic, zmq.SNDMORE)
            self._socket.send(packed)
        except zmq.Again:
            raise self._unreachable("There was no room for a message", self.timeout) from None

    def _is_live(self) -> bool:
        if self._pushes:
            return bool(self._socket.poll(0, zmq.POLLOUT))
        while self._socket.poll(0):
            frame = self._socket.recv()
            change = self._subscriptions.add if frame[:1] == b"\1" else self._subscriptions.discard
            change(frame[1:])
        return self._topic.startswith(tuple(self._subscriptions))


def _normalised(truth: Truth | int | None) -> Truth | int | None:
    return normal_truth(truth) if isinstance(truth, str) else truth
