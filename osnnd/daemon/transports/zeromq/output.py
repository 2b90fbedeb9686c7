"""The output socket. It never blocks: what cannot be sent is dropped by ZeroMQ, or kept here."""

import math
import time
from collections import deque

import zmq
import zmq.backend

from osnnd.config import schema
from osnnd.daemon import systemd
from osnnd.daemon.logs import log
from osnnd.daemon.transports.base import STALLED_SECONDS, Output
from osnnd.daemon.transports.zeromq import open_files
from osnnd.daemon.transports.zeromq.sockets import DONTWAIT, POLLIN, SNDMORE, Sockets
from osnnd.throttle import Throttle
from osnnd.wire.codec.outbound import Encoder, Frames
from osnnd.wire.events import Event

_LINGER_SECONDS = 3.0  # at a stop under "drop", for subscribers to take what is queued for them
_MAX_PREFIX_BYTES = 4_096
_send = zmq.backend.Socket.send  # twice as fast as the wrapper, whose options we do not use
_EVENTS = int(zmq.EVENTS)


class OutputSocket(Output):
    """An XPUB socket, which tells what is subscribed to, so that nothing else is encoded."""

    def __init__(self, sockets: Sockets, settings: schema.Output, run: str) -> None:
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
        self.handlers = {self.socket: self.read_subscriptions}

    @property
    def unsent(self) -> int:
        return len(self._unsent)

    def wants(self, topic: str) -> bool:
        return topic != "unknown" or self._encoder.alerts_are_wanted

    def send(self, events: list[Event]) -> None:
        self._unsent.extend(self._encoder.encode(events, time.time()))
        self.flush()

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
