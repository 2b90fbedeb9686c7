"""The output socket. It never blocks: what cannot be sent is dropped by ZeroMQ, or kept here."""

import math
import time
from collections import deque
from collections.abc import Iterable

import zmq
import zmq.backend

from osnnd.config.schema import Output
from osnnd.daemon import systemd
from osnnd.daemon.logs import log
from osnnd.daemon.transports.zeromq import open_files
from osnnd.daemon.transports.zeromq.sockets import DONTWAIT, POLLIN, SNDMORE, Sockets
from osnnd.throttle import Throttle
from osnnd.wire.codec.outbound import Encoder, Frames
from osnnd.wire.events import Event, Heartbeat

STALLED_SECONDS = 10.0  # at a stop under "wait", how long a stalled subscriber is waited for
_LINGER_SECONDS = 3.0  # otherwise, how long subscribers have to take what is queued for them
_MAX_PREFIX_BYTES = 4_096
_send = zmq.backend.Socket.send  # twice as fast as the wrapper, whose options we do not use
_EVENTS = int(zmq.EVENTS)


class Outlet:
    def __init__(self, sockets: Sockets, settings: Output, run: str) -> None:
        options: dict[int, int] = {
            zmq.SNDHWM: settings.queue,
            zmq.XPUB_NODROP: settings.when_full == "wait",
            zmq.MAXMSGSIZE: _MAX_PREFIX_BYTES,
        }
        self.socket = sockets.make(zmq.XPUB, "data", options)
        self.bound, self._links = sockets.listen(self.socket, settings.bind)
        self._lossless = settings.when_full == "wait"
        self._most_held = open_files.spare(sockets.file_limit) // 2
        self._encoder = Encoder(run)
        self._unsent: deque[Frames] = deque()

    @property
    def unsent(self) -> int:
        """Messages held back by a full subscriber. While there are any, take no more input."""
        return len(self._unsent)

    @property
    def alerts_are_wanted(self) -> bool:
        return self._encoder.alerts_are_wanted

    def publish(self, events: Iterable[Event]) -> None:
        self._unsent.extend(self._encoder.encode(events, time.time()))
        self.flush()

    def beat(self, model: str) -> None:
        """Whoever gets a heartbeat may take its earlier subscriptions to be in force."""
        self.publish([Heartbeat(model)])
        self.read_subscriptions()

    def flush(self) -> None:
        socket, unsent = self.socket, self._unsent
        try:
            while unsent:
                topic, body = unsent[0]
                _send(socket, topic, DONTWAIT | SNDMORE)
                _send(socket, body, DONTWAIT)
                unsent.popleft()
        except zmq.Again:  # only ever raised for a first frame, so a retry is safe
            return

    def read_subscriptions(self) -> None:
        """XPUB reports a prefix's first subscriber and its last one leaving."""
        while self.socket.get(_EVENTS) & POLLIN:  # type: ignore[operator]
            frame, *more = self.socket.recv_multipart()
            if frame[:1] in (b"\0", b"\1") and not more:
                self._encoder.set_subscribed(frame[1:], frame[0] == 1)

    def close(self) -> None:
        """Wait for subscribers to take what is queued: under "wait", for as long as they read."""
        signs_of_life = Throttle(per_second=1, burst=1)

        def waiting() -> None:
            if signs_of_life.allows(time.monotonic()):
                systemd.still_stopping()

        patient = self._lossless and not self._unsent  # or one has been given up on already
        limits = (STALLED_SECONDS, math.inf) if patient else (_LINGER_SECONDS, _LINGER_SECONDS)
        if not self._links.close_once_read(*limits, self._most_held, waiting):
            log.warning("results_unread", message="A subscriber did not take its last results.")
