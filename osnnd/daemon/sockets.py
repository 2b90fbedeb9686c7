"""Make and bind the daemon's sockets, avoiding the ways in which ZeroMQ does that badly."""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeAlias

import zmq

from osnnd.config import endpoints
from osnnd.config.places import is_listening
from osnnd.daemon.access import ZAP_ENDPOINT, Access, Domain
from osnnd.errors import Refused
from osnnd.wire.keepalive import KEEPALIVE

Socket: TypeAlias = zmq.Socket[bytes]

# Plain ints: pyzmq's enums cost more than the send itself.
DONTWAIT = int(zmq.DONTWAIT)
POLLIN = int(zmq.POLLIN)
SNDMORE = int(zmq.SNDMORE)


class Sockets:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._context = zmq.Context()
        self._made: list[Socket] = []
        self._files = ExitStack()
        self.zap = self._context.socket(zmq.REP)
        self.zap.linger = 0
        self.zap.bind(ZAP_ENDPOINT)

    def make(self, kind: int, domain: Domain, options: dict[int, int]) -> Socket:
        socket = self._context.socket(kind)
        self._made.append(socket)
        for option, value in (KEEPALIVE | {zmq.LINGER: 0} | options).items():
            socket.set(option, value)
        self._access.guard(socket, domain)
        return socket

    def bind(self, socket: Socket, endpoint: str, private: bool = False) -> str:
        """Returns the endpoint as bound. A private ipc socket is for its user and group only."""
        try:
            if path := endpoints.ipc_path(endpoint):
                self._claim(path)
            socket.ipv6 = endpoints.is_ipv6(endpoint)
            usual = os.umask(0o117) if private else None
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

    def close(self) -> None:
        """Waits as long as each socket's LINGER for what it has not sent yet."""
        for socket in self._made:
            socket.disable_monitor()  # closing a live monitor freezes the other sockets
        self._context.destroy()
        self._files.close()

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
