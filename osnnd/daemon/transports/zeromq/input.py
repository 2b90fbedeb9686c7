"""The input sockets."""

import time
from collections.abc import Iterator
from typing import Any

import zmq

from osnnd.config.schema import Config
from osnnd.daemon.transports.zeromq.outgoing import Outgoing, grouped, require_files_for
from osnnd.daemon.transports.zeromq.sockets import DONTWAIT, Socket, Sockets
from osnnd.wire.codec.coalescing import decode_all
from osnnd.wire.messages import Message
from osnnd.wire.topics import DEFAULT_SOURCE

_READ_SECONDS = 0.02  # commands are polled between reads, so this bounds how long one waits
_RECEIVE_MARK = 64  # ZeroMQ counts its queue in messages of any size, so ours does the queueing
_LONE_READS = 7
_MOST_FRAMES = 3  # enough to see that there are too many


class InputSockets:
    """The bound socket, and those that connect to publishers."""

    def __init__(self, sockets: Sockets, config: Config) -> None:
        self._config = config
        self._drain = Drain()
        require_files_for(config.input.connect, sockets.file_limit)
        self._links = [
            Outgoing(self._make(sockets), group) for group in grouped(config.input.connect)
        ]
        listener = self._make(sockets)
        self.bound, _ = sockets.listen(listener, config.input.bind)
        self.sockets = [listener, *(link.socket for link in self._links)]

    def read(self, ready: list[Socket], room: float, busy: bool) -> Iterator[Message]:
        if busy:  # reads are then far apart, and ZeroMQ's queue could overflow
            self._drain.take_all_next_time()
        limit = self._config.limits.message_bytes
        for socket in ready:
            arrivals = self._drain.messages(socket, _READ_SECONDS / len(ready), room)
            for message in decode_all(arrivals, limit):
                room -= message.size
                yield message

    def mend_links(self) -> None:
        """Call about once a second."""
        for link in self._links:
            link.mend()

    def _make(self, sockets: Sockets) -> Socket:
        settings = self._config.input
        options: dict[int, int] = {
            zmq.RCVHWM: _RECEIVE_MARK,
            zmq.SNDHWM: 0,  # subscriptions past the mark would be dropped
            # Publishers that are down then cost at most 500 tries a second between them.
            zmq.RECONNECT_IVL: max(100, 2 * len(settings.connect)),
            # A frame past this costs the sender its connection, so it is well past our own limit.
            zmq.MAXMSGSIZE: 2 * self._config.limits.message_bytes + (1 << 20),
        }
        socket = sockets.make(zmq.SUB if settings.socket == "sub" else zmq.PULL, "data", options)
        if settings.socket == "sub":
            # The default source's messages may have no topic, so they can start with anything.
            everything = not settings.sources or DEFAULT_SOURCE in settings.sources
            for prefix in [""] if everything else settings.sources:
                socket.subscribe(prefix)
        return socket


class Drain:
    """Takes the messages that have already arrived.

    Finding a socket empty is slow, so once a message has come alone, the next few reads take one.
    """

    def __init__(self) -> None:
        self._lone_reads = 0

    def take_all_next_time(self) -> None:
        self._lone_reads = 0

    def messages(self, socket: Socket, seconds: float, room: float) -> Iterator[list[bytes]]:
        """Until there is none, or the time or the room in bytes is used up."""
        until, receive = time.monotonic() + seconds, socket.recv
        taken = in_a_row = 0
        while room > 0 and time.monotonic() < until:
            try:
                # As a Frame, which knows if more follow; asking the socket costs more.
                frame: Any = receive(DONTWAIT, False)
            except zmq.Again:
                # If ZeroMQ's short queue was full, more are behind it. Left there they would be
                # lost uncounted, newest first, so give its thread a moment to fetch them.
                if in_a_row < _RECEIVE_MARK // 2 or not socket.poll(1):
                    self._lone_reads = _LONE_READS * (taken == 1)
                    return
                in_a_row = 0
                continue
            frames = [frame.bytes]
            while frame.more:
                frame = receive(DONTWAIT, False)
                frames[_MOST_FRAMES - 1 :] = [frame.bytes]
            room, taken, in_a_row = room - len(frames[-1]), taken + 1, in_a_row + 1
            yield frames
            if self._lone_reads:
                self._lone_reads -= 1
                return
