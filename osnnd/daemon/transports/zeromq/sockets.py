"""Make and bind the daemon's sockets, avoiding the ways in which ZeroMQ does that badly."""

import fcntl
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeAlias

import zmq

from osnnd.config import endpoints
from osnnd.config.places import is_listening
from osnnd.daemon.transports.zeromq import open_files
from osnnd.daemon.transports.zeromq.access import Access, Domain, hold_handshakes
from osnnd.daemon.transports.zeromq.admission import Admission
from osnnd.errors import Refused
from osnnd.limits import MAX_CONNECTS
from osnnd.wire.keepalive import KEEPALIVE
from osnnd.wire.links import Links

Socket: TypeAlias = zmq.Socket[bytes]

# Plain ints: pyzmq's enums cost more than the send itself.
DONTWAIT = int(zmq.DONTWAIT)
POLLIN = int(zmq.POLLIN)
SNDMORE = int(zmq.SNDMORE)


_MOST_SOCKETS = 3 * MAX_CONNECTS + 64  # a link may need its own, and two more for its monitor


class Sockets:
    """Makes the sockets, in one context, and closes them."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self.file_limit = open_files.raise_limit()
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, _MOST_SOCKETS)
        self._made: dict[Socket, Domain] = {}
        self._files = ExitStack()
        self.admission = Admission(self._context, access)

    def make(self, kind: int, domain: Domain, options: dict[int, int]) -> Socket:
        socket = self._context.socket(kind)
        self._made[socket] = domain
        for option, value in (KEEPALIVE | {zmq.LINGER: 0} | options).items():
            socket.set(option, value)
        self._access.guard(socket, domain)
        return socket

    def listen(self, socket: Socket, addresses: list[str]) -> tuple[list[str], Links]:
        """Bind a socket. Returns the endpoints as bound, and its connections."""
        # ZeroMQ aborts the process if it has no file for a new ipc connection.
        domain = self._made[socket]
        spare = open_files.spare(self.file_limit) // (2 if domain == "control" else 1)
        links = self.admission.watch(socket, self.file_limit - spare)
        checked = [self._access.checks_users(endpoint, domain) for endpoint in addresses]
        bound = [*addresses]
        for place in sorted(range(len(addresses)), key=checked.__getitem__):  # the checked go last
            if checked[place]:
                hold_handshakes(socket, domain)
            bound[place] = self._bind(socket, addresses[place], domain)
            if checked[place]:
                self.admission.own_users_only.add(bound[place])
        return bound, links

    def close(self, last: tuple[Socket, Callable[[], None]] | None = None) -> None:
        """`last` is a socket that may take long, and how to close it once the others are."""
        for socket in self._made:
            if not last or socket is not last[0]:
                socket.disable_monitor()  # closing a live monitor freezes the other sockets
                socket.close()
        self.admission.stop()
        if last:
            last[1]()
        self._context.destroy()
        self._files.close()

    def _bind(self, socket: Socket, endpoint: str, domain: Domain) -> str:
        try:
            if path := endpoints.ipc_path(endpoint):
                self._claim(path)
            socket.ipv6 = endpoints.is_ipv6(endpoint)
            usual = os.umask(0o117) if path and self._access.keeps_file_private(domain) else None
            try:
                socket.bind(endpoints.bindable(endpoint))
            finally:
                if usual is not None:
                    os.umask(usual)
        except (OSError, zmq.ZMQError) as error:
            raise Refused(
                "cannot_bind",
                f"Cannot bind {endpoint}: {os.strerror(error.errno or 0)}. "
                "Stop what is using it, or configure another endpoint.",
            ) from error
        return socket.get_string(zmq.LAST_ENDPOINT)

    def _claim(self, path: Path) -> None:
        """ZeroMQ would take the path from a live listener, or delete a file that is there."""
        require_socket_or_nothing(path)
        path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
        lock = os.open(f"{path}.lock", os.O_RDONLY | os.O_CREAT, 0o600)
        self._files.callback(os.close, lock)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not is_listening(path):
                self._files.enter_context(suppress(OSError))
                self._files.callback(path.unlink)
                return
        raise Refused(
            "cannot_bind",
            f"ipc://{path} is in use by another running program. "
            "Stop that one, or configure another endpoint.",
        )


def require_socket_or_nothing(path: Path) -> None:
    if os.path.lexists(path) and not path.is_socket():
        raise Refused(
            "cannot_bind", f"{path} exists and is not a socket. Configure another endpoint."
        )
