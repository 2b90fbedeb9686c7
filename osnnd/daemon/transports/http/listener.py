"""The listening socket, which bounds the connections in number and in the time that they idle."""

import math
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from osnnd.config.endpoints import interface_and_port
from osnnd.daemon.transports import peers
from osnnd.errors import Refused

PATIENCE_SECONDS = 10.0
_MOST_CONNECTIONS = 256


@dataclass(eq=False)
class Peer:
    """One connection. It has a deadline whenever the daemon is waiting for it."""

    socket: socket.socket
    user: int | None = None  # known only on loopback
    is_own_user: bool = False
    deadline: float = math.inf
    has_request: bool = False

    @property
    def is_gone(self) -> bool:
        return self.socket.fileno() < 0

    def expect_soon(self) -> None:
        self.deadline = time.monotonic() + PATIENCE_SECONDS

    def cut(self) -> None:
        """The server then closes it, as if the peer had left."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """asyncio calls `accept`, so this sees each connection even before its TLS handshake."""

    def __init__(self, address: str, finds_users: bool, count: Callable[[str], None]) -> None:
        interface, port = interface_and_port(address)
        family = socket.AF_INET6 if ":" in interface else socket.AF_INET
        try:
            bound = socket.create_server((interface, port), family=family)
        except OSError as error:
            raise Refused(
                "cannot_bind",
                f"Cannot serve HTTP on {address}: {error.strerror}. Change http.listen.",
            ) from error
        super().__init__(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
        self.peers: dict[tuple[str, int], Peer] = {}
        self.receiving = 0  # requests whose bodies are being read or answered
        self.held_bytes = 0  # of those bodies, and of replies
        self._finds_users = finds_users
        self._count = count

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        newcomer = Peer(connection)
        newcomer.expect_soon()
        with suppress(OSError):
            if self._finds_users and (user := peers.user_of(connection)) is not None:
                newcomer.user, newcomer.is_own_user = user, peers.is_own(user)
        self.peers[address[:2]] = newcomer
        if len(self.peers) > _MOST_CONNECTIONS:
            self._forget_the_gone()
        if len(self.peers) > _MOST_CONNECTIONS:
            self.peers.pop(min(self.peers, key=lambda its: self.peers[its].deadline)).cut()
            self._count("connections")
        return connection, address

    def cut_slow_peers(self) -> None:
        self._forget_the_gone()
        now = time.monotonic()
        for address in [address for address, peer in self.peers.items() if peer.deadline < now]:
            if self.peers[address].has_request:
                self._count("too_slow")
            self.peers.pop(address).cut()

    def _forget_the_gone(self) -> None:
        self.peers = {address: peer for address, peer in self.peers.items() if not peer.is_gone}
