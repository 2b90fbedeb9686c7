"""The request socket: vectors in, and one reply out for each request."""

import time
from collections import deque
from functools import partial

import zmq
import zmq.backend

from osnnd.config.schema import Config
from osnnd.daemon.logs import log
from osnnd.daemon.transports.base import Host
from osnnd.daemon.transports.zeromq.router import next_request, only_body
from osnnd.daemon.transports.zeromq.sockets import DONTWAIT, SNDMORE, Sockets
from osnnd.errors import Refused
from osnnd.wire.codec.asking import decode_question, encode_answer
from osnnd.wire.questions import Answer, Question

_READ_SECONDS = 0.01
_LONE_READS = 7
_SMALL_BYTES, _MOST_UNREAD = 1_024, 16_384  # ZeroMQ counts replies, so we weigh the larger ones
_MOST_UNREAD_BYTES = 32 << 20
_MOST_ENVELOPE_BYTES = 768
_UNREAD = Refused("overloaded", "Earlier replies are still unread. Read them before you ask more.")
_send = zmq.backend.Socket.send


class RequestSocket:
    """What waits for an asker who does not read is bounded, and the rest is dropped and counted."""

    def __init__(self, sockets: Sockets, config: Config, host: Host) -> None:
        self._host = host
        self._max_bytes = config.limits.message_bytes
        self._unread: dict[bytes, _LargeReplies] = {}
        self._lone_reads = 0
        options: dict[int, int] = {
            zmq.RCVHWM: 16,
            zmq.SNDHWM: _MOST_UNREAD,
            zmq.ROUTER_MANDATORY: 1,  # so that a reply that is dropped can be counted
            zmq.MAXMSGSIZE: 2 * self._max_bytes + (1 << 20),
            zmq.LINGER: 1_000,
        }
        self.socket = sockets.make(zmq.ROUTER, "data", options)
        try:
            self.bound, _ = sockets.listen(self.socket, config.request_endpoints())
        except Refused as refusal:
            if config.request.bind is not None:
                raise
            self.bound = []  # nobody asked for this port, so the stream must not depend on it
            log.warning("no_requests", message=f"{refusal} Set request.bind.")

    def serve(self) -> None:
        """Finding the socket empty is slow, so after a lone request the next few reads take one."""
        until, taken = time.monotonic() + _READ_SECONDS, 0
        while time.monotonic() < until and (request := next_request(self.socket)):
            self._take(*request)
            taken += 1
            if self._lone_reads:
                self._lone_reads -= 1
                return
        self._lone_reads = _LONE_READS * (taken == 1)

    def forget_what_was_read(self) -> None:
        self._unread = {asker: its for asker, its in self._unread.items() if its.unread_bytes()}

    def _take(self, envelope: list[bytes], bodies: list[zmq.Frame]) -> None:
        if len(envelope) > 16 or sum(map(len, envelope)) > _MOST_ENVELOPE_BYTES:
            envelope, bodies = envelope[:1], []
        reply = partial(self._reply, envelope)
        try:
            body = only_body(bodies)
            message, observe = decode_question(body, self._max_bytes)
        except Refused as refusal:
            return reply(refusal)
        if self._is_full(envelope[0]):
            return reply(_UNREAD)
        return self._host.pipeline.ask(Question(message, observe, envelope[0], reply))

    def _is_full(self, asker: bytes) -> bool:
        return asker in self._unread and self._unread[asker].unread_bytes() > _MOST_UNREAD_BYTES

    def _reply(self, envelope: list[bytes], outcome: Answer | Refused) -> None:
        if self._is_full(asker := envelope[0]):
            outcome = _UNREAD
        packed = encode_answer(outcome, self._host.run, time.time())
        try:
            for frame in envelope:
                _send(self.socket, frame, DONTWAIT | SNDMORE)
        except zmq.ZMQError as error:  # for the first frame, if the asker is full or gone
            outcome = _UNREAD if error.errno == zmq.EAGAIN else outcome
        else:
            if len(packed) <= _SMALL_BYTES:
                _send(self.socket, packed, DONTWAIT)
            else:
                self._unread.setdefault(asker, _LargeReplies()).send(self.socket, packed)
        if outcome is _UNREAD:
            self._host.pipeline.count_dropped("unread")


class _LargeReplies:
    """One asker's, until ZeroMQ has let go of them."""

    def __init__(self) -> None:
        self._sent: deque[tuple[zmq.MessageTracker, int]] = deque()
        self._bytes = 0

    def send(self, socket: zmq.Socket[bytes], packed: bytes) -> None:
        frame = zmq.Frame(packed, track=True, copy=False)
        assert frame.tracker
        self._sent.append((frame.tracker, len(packed)))
        self._bytes += len(packed)
        socket.send(frame, DONTWAIT, copy=False)

    def unread_bytes(self) -> int:
        while self._sent and self._sent[0][0].done:
            self._bytes -= self._sent.popleft()[1]
        return self._bytes
