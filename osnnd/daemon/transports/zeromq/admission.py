"""Decide which connections stay, on a thread of its own, so that a busy loop delays none."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from typing import Any

import zmq
from zmq.utils import z85

from osnnd.daemon.logs import log
from osnnd.daemon.transports import peers
from osnnd.daemon.transports.zeromq.access import ZAP_ENDPOINT, Access
from osnnd.throttle import Throttle
from osnnd.wire.links import Link, Links

_SWEEP_SECONDS = 5
_CLOSING_SECONDS = 2.0  # for ZeroMQ to notice that a connection was cut


@dataclass(frozen=True)
class _Port:
    """A listening socket's connections, and the first file descriptor that they may not have."""

    links: Links
    ceiling: int


class Admission:
    """Answers ZAP (ZeroMQ RFC 27), and cuts strangers, vanished peers and one peer too many.

    A ZAP request does not say which connection it is about. So no handshake is let through until
    each connection accepted before it has been looked at, and those of strangers are gone.
    """

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], access: Access) -> None:
        self.own_users_only: set[str] = set()
        """The endpoints, as bound, whose peers' users are checked."""
        self._access = access
        self._ports: list[_Port] = []
        self._strangers: list[Link] = []
        self._logs: dict[str, Throttle] = {}
        self._zap = context.socket(zmq.REP)
        self._zap.linger = 0
        self._zap.bind(ZAP_ENDPOINT)
        self._stop_signal, self._stop_switch = os.pipe()
        self._thread = Thread(target=self._run, name="admission", daemon=True)

    def watch(self, socket: zmq.Socket[bytes], ceiling: int) -> Links:
        self._ports.append(_Port(Links(socket, gated=True), ceiling))
        return self._ports[-1].links

    def start(self) -> None:
        """Call it once all is bound. Until `stop`, the links are this thread's."""
        self._thread.start()

    def stop(self) -> None:
        os.close(self._stop_switch)
        if self._thread.is_alive():
            self._thread.join()
        os.close(self._stop_signal)

    def _run(self) -> None:
        next_sweep = time.monotonic() + _SWEEP_SECONDS
        while self._stop_signal not in (ready := self._wait(1_000, self._zap, self._stop_signal)):
            try:
                if self._zap in ready:
                    self._answer()
                else:
                    self._look_at_newcomers()
                if time.monotonic() > next_sweep:
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
                    self._cut_vanished()
            except Exception:
                self._warn("admission_failed", exc_info=True)

    def _wait(self, milliseconds: int, *others: Any) -> list[Any]:
        watched = [*others, *(port.links.monitor for port in self._ports)]
        ready = zmq.zmq_poll([(one, zmq.POLLIN) for one in watched], milliseconds)
        return [one for one, _ in ready]

    def _answer(self) -> None:
        version, request, domain, address, _, mechanism, *credentials = self._zap.recv_multipart()
        status = b"300"  # a passing failure, after which the peer tries again
        try:
            if mechanism == b"NULL":
                status = b"200" if self._strangers_are_gone() else status
            elif self._access.admits(domain.decode(), key := z85.encode(credentials[0])):
                status = b"200"
            else:
                status = b"400"
                who = {"socket": domain, "address": address, "key": key}
                self._warn("key_refused", **{name: text.decode() for name, text in who.items()})
        finally:
            self._zap.send_multipart([version, request, status, b"", b"", b""])

    def _strangers_are_gone(self) -> bool:
        """One that is only cut could still deliver what it had sent, were it let through."""
        self._look_at_newcomers()
        earlier, until = [*self._strangers], time.monotonic() + _CLOSING_SECONDS
        while not all(link.closed for link in earlier):
            if time.monotonic() > until:
                return False
            self._wait(100)
            self._look_at_newcomers()
        return True

    def _look_at_newcomers(self) -> None:
        for port in self._ports:
            for link in port.links.news():
                if link.endpoint in self.own_users_only:
                    self._strangers.append(link)  # until shown to be otherwise
                # A new file gets the lowest free number, so that tells how many are open.
                if link.descriptor >= port.ceiling:
                    self._turn_away(link)
        self._strangers = [
            link
            for link in self._strangers
            if not link.closed and (link.is_cut or not self._admit_user(link))
        ]

    def _turn_away(self, link: Link) -> None:
        link.cut()
        self._warn(
            "too_many_connections",
            endpoint=link.endpoint,
            message="The daemon is near its limit on open files, so new connections must wait. "
            "Raise the hard limit (LimitNOFILE in the unit, or ulimit -Hn), or use fewer sockets.",
        )

    def _admit_user(self, link: Link) -> bool:
        uid = None
        with suppress(OSError), link.borrowed() as connection:
            uid = peers.user_of(connection)
            if uid is not None and peers.is_own(uid):
                return True
        link.cut()
        if uid is not None:
            self._warn(
                "user_refused",
                endpoint=link.endpoint,
                uid=uid,
                message="Only the daemon's user, its group and root may connect. Add this user "
                'to the group, or set security.local_users = "any".',
            )
        return False

    def _cut_vanished(self) -> None:
        for port in self._ports if sys.platform == "linux" else ():
            for link in port.links.open.values():
                with suppress(OSError), link.borrowed() as connection:
                    if peers.has_vanished(connection):
                        address = connection.getpeername()[0]
                        link.cut()
                        self._warn("peer_vanished", endpoint=link.endpoint, address=address)

    def _warn(self, event: str, **facts: Any) -> None:
        throttle = self._logs.setdefault(event, Throttle(per_second=0.2, burst=10))
        if throttle.allows(time.monotonic()):
            log.warning(event, **facts)
