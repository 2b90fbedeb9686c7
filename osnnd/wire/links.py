"""The operating system's connections beneath a ZeroMQ socket, which ZeroMQ itself does not show."""

import math
import select
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

import zmq

_OPENINGS = (zmq.EVENT_ACCEPTED, zmq.EVENT_CONNECTED)
_EVENTS = sum((*_OPENINGS, zmq.EVENT_DISCONNECTED, zmq.EVENT_MONITOR_STOPPED))
_POLL_MS = 2
_LONGEST_LINGER_MS = 3_600_000


@dataclass(eq=False)
class Link:
    """One connection. ZeroMQ owns its file descriptor."""

    descriptor: int
    endpoint: str
    closed: bool = False
    is_cut: bool = False

    @contextmanager
    def borrowed(self) -> Iterator[socket.socket]:
        """The connection as a Python socket, which is not closed afterwards."""
        connection = socket.socket(fileno=self.descriptor)
        try:
            yield connection
        finally:
            connection.detach()

    def cut(self) -> None:
        """Shut the connection down. ZeroMQ then closes it, as if the peer had left."""
        self.is_cut = True
        with suppress(OSError), self.borrowed() as connection:
            connection.shutdown(socket.SHUT_RDWR)


class Links:
    """Follows a socket's connections. Make it before the socket binds or connects.

    If `gated`, ZeroMQ stops all work while 1,001 events are unread, and so accepts no more.
    """

    def __init__(self, watched: zmq.Socket[bytes], gated: bool = False) -> None:
        self.open: dict[int, Link] = {}
        self._socket = watched
        self._ended = False
        address = f"inproc://links-{id(self)}"
        watched.monitor(address, _EVENTS)
        self.monitor = watched.context.socket(zmq.PAIR)
        self.monitor.rcvhwm = int(gated)
        self.monitor.connect(address)

    def news(self) -> Iterator[Link]:
        """Bring `open` up to date, and yield each connection that is new."""
        while True:
            try:
                head, endpoint = self.monitor.recv_multipart(zmq.DONTWAIT)
            except zmq.Again:
                return
            event, descriptor = struct.unpack("=HI", head)
            if event == zmq.EVENT_MONITOR_STOPPED:
                self._ended = True
                continue
            if earlier := self.open.pop(descriptor, None):
                earlier.closed = True
            if event in _OPENINGS:
                link = self.open[descriptor] = Link(descriptor, endpoint.decode(errors="replace"))
                yield link

    def close_once_read(
        self,
        patience: float,
        longest: float = math.inf,
        most_held: int | None = None,
        waiting: Callable[[], None] = lambda: None,
    ) -> bool:
        """Close the socket, and return whether its peers took all that it had sent.

        Lingering is not enough: when an ipc connection closes, a peer whose queue is full throws
        away what the kernel still holds for it. So each connection is held open until it is empty.
        This gives up once nothing has moved for `patience` seconds, or after `longest`.
        """
        with ExitStack() as stack:
            held = self._hold(stack, most_held)
            all_held = len(held) == len(self.open)
            self._socket.close(_LONGEST_LINGER_MS if all_held else int(min(patience, 3_600) * 1000))
            before, began = None, time.monotonic()
            while any(unread := [*map(_unread_bytes, held)]) or not self._ended:
                now = time.monotonic()
                if unread != before:
                    before, moved_at = unread, now
                if now - moved_at > patience or now - began > longest:
                    return False
                waiting()
                self.monitor.poll(_POLL_MS)
                self._catch_up()
            return not any(map(_unread_bytes, held))

    def _hold(self, stack: ExitStack, most: int | None) -> list[socket.socket]:
        """Duplicate the connections' descriptors, to keep them open until `stack` is closed."""
        self._catch_up()
        copies = {}
        for link in islice(self.open.values(), most if sys.platform == "linux" else 0):
            with suppress(OSError), link.borrowed() as connection:
                copies[link] = stack.enter_context(connection.dup())
        self._catch_up()  # If one closed meanwhile, its descriptor may have been reused.
        held = [copy for link, copy in copies.items() if not link.closed]
        for copy in held:
            stack.callback(Link(copy.fileno(), "").cut)
        return held

    def _catch_up(self) -> None:
        for _ in self.news():
            pass


def _unread_bytes(connection: socket.socket) -> int:
    """How many bytes the kernel has yet to deliver; 0 if the peer has left."""
    import fcntl  # It is imported here because Windows lacks it.
    import termios

    hangups = select.poll()
    hangups.register(connection, 0)
    if hangups.poll(0):
        return 0
    return int.from_bytes(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
