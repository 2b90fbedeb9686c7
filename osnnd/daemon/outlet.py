"""The output socket. It never blocks: what cannot be sent is dropped by ZeroMQ, or kept here."""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

import zmq

from osnnd.config.schema import Output
from osnnd.daemon.sockets import DONTWAIT, SNDMORE, Sockets
from osnnd.wire.events import Event
from osnnd.wire.outbound import Encoder, Frames

_LINGER_MS = 3_000  # at exit, for subscribers to take what is queued for them
_MAX_PREFIX_BYTES = 4_096
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)


class Outlet:
    def __init__(self, sockets: Sockets, settings: Output, run: str) -> None:
        options: dict[int, int] = {
            zmq.SNDHWM: settings.queue,
            zmq.XPUB_NODROP: settings.when_full == "wait",
            zmq.MAXMSGSIZE: _MAX_PREFIX_BYTES,
            zmq.LINGER: _LINGER_MS,
        }
        self.socket = sockets.make(zmq.XPUB, "data", options)
        self.bound = [sockets.bind(self.socket, endpoint) for endpoint in settings.bind]
        self._encoder = Encoder(run)
        self._unsent: deque[Frames] = deque()

    @property
    def unsent(self) -> int:
        """Messages held back by a full subscriber. While there are any, take no more input."""
        return len(self._unsent)

    def publish(self, events: Iterable[Event]) -> None:
        self.read_subscriptions()
        self._unsent.extend(self._encoder.encode(events, time.time()))
        self.flush()

    def flush(self) -> None:
        send, unsent = self.socket.send, self._unsent
        with suppress(zmq.Again):  # only ever raised for a first frame, so a retry is safe
            while unsent:
                topic, body = unsent[0]
                send(topic, DONTWAIT | SNDMORE)
                send(body, DONTWAIT)
                unsent.popleft()

    def read_subscriptions(self) -> None:
        """XPUB reports a prefix's first subscriber and its last one leaving."""
        while self.socket.get(_EVENTS) & _POLLIN:  # type: ignore[operator]
            frame, *more = self.socket.recv_multipart()
            if frame[:1] in (b"\0", b"\1") and not more:
                self._encoder.set_subscribed(frame[1:], frame[0] == 1)
