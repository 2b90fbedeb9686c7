"""The input sockets."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from osnnd.config import endpoints
from osnnd.config.schema import Config
from osnnd.daemon.logs import log
from osnnd.daemon.sockets import DONTWAIT, Socket, Sockets
from osnnd.wire.topics import DEFAULT_SOURCE

_RECEIVE_MARK = 64  # ZeroMQ counts its queue in messages of any size, so ours does the queueing
_LONE_READS = 7
_MOST_FRAMES = 3  # enough to see that there are too many


class Inlet:
    def __init__(self, sockets: Sockets, config: Config) -> None:
        self._config = config
        listener = self._make(sockets)
        self.bound = [sockets.bind(listener, endpoint) for endpoint in config.input.bind]
        self._links = [_Link(self._make(sockets), endpoint) for endpoint in config.input.connect]
        self.sockets = [listener, *(link.socket for link in self._links)]

    def mend_links(self) -> None:
        """Call about once a second."""
        for link in self._links:
            link.mend()

    def _make(self, sockets: Sockets) -> Socket:
        settings = self._config.input
        options: dict[int, int] = {
            zmq.RCVHWM: _RECEIVE_MARK,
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


class _Link:
    """A connection to a publisher that binds.

    ZeroMQ reconnects after most failures, but gives up for good after an oversize frame or a
    failed handshake. That shows as a disconnection with no retry after it.
    """

    def __init__(self, socket: Socket, endpoint: str) -> None:
        self.socket = socket
        self._endpoint = endpoint
        self._abandoned = False
        events = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_CONNECTED
        self._monitor = socket.get_monitor_socket(events)
        socket.ipv6 = endpoints.is_ipv6(endpoint)
        socket.connect(endpoint)

    def mend(self) -> None:
        # A retry is given until the next call to show, since disconnecting drops what is queued.
        if self._abandoned and not self._monitor.poll(0):
            log.warning("reconnecting", endpoint=self._endpoint)
            with suppress(zmq.ZMQError):
                self.socket.disconnect(self._endpoint)
            self.socket.connect(self._endpoint)
            self._abandoned = False
        while self._monitor.poll(0):
            self._abandoned = recv_monitor_message(self._monitor)["event"] == zmq.EVENT_DISCONNECTED
