"""The connections that the daemon makes, to publishers that bind."""

import re
from contextlib import suppress

import zmq
from zmq.utils.monitor import recv_monitor_message

from osnnd.config import endpoints
from osnnd.daemon.logs import log
from osnnd.daemon.transports.zeromq import open_files
from osnnd.daemon.transports.zeromq.sockets import Socket
from osnnd.errors import Refused

_NUMBER = "(0|[1-9][0-9]*)"
_LITERAL = re.compile(rf"ipc://.*|tcp://({_NUMBER}\.){{3}}{_NUMBER}:{_NUMBER}", re.DOTALL)
_OTHER_FILES = 64
_FILES_A_SOCKET = 3  # its own, and its monitor's two


def grouped(addresses: list[str]) -> list[list[str]]:
    """The endpoints by socket. Sockets are slow to poll, so as many as can share one.

    A monitor names a host by its address, so such an endpoint is known only by its socket.
    """
    distinct = dict.fromkeys(addresses)
    shared = [endpoint for endpoint in distinct if _LITERAL.fullmatch(endpoint)]
    alone = [[endpoint] for endpoint in distinct if not _LITERAL.fullmatch(endpoint)]
    return [shared, *alone] if shared else alone


def require_files_for(addresses: list[str], limit: int) -> None:
    needed = sum(len(group) + _FILES_A_SOCKET for group in grouped(addresses))
    if addresses and needed + _OTHER_FILES > limit - open_files.spare(limit):
        raise Refused(
            "bad_config",
            f"input.connect has {len(addresses):,} endpoints, too many for the limit of {limit:,} "
            f"open files. Raise it to {2 * (needed + _OTHER_FILES):,} (LimitNOFILE in the unit, "
            "or ulimit -Hn).",
        )


class Outgoing:
    """A socket that connects to one group of endpoints.

    ZeroMQ reconnects after most failures, but gives up for good after an oversize frame or a
    failed handshake. That shows as a disconnection with no retry after it.
    """

    def __init__(self, socket: Socket, group: list[str]) -> None:
        self.socket = socket
        self._only = group[0] if len(group) == 1 else None
        self._abandoned: set[str] = set()
        events = zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_CONNECTED
        socket.monitor(address := f"inproc://outgoing-{id(self)}", events)
        self._monitor = socket.context.socket(zmq.PAIR)
        self._monitor.rcvhwm = 0  # a full monitor would stop every socket
        self._monitor.connect(address)
        socket.ipv6 = endpoints.is_ipv6(group[0])
        for endpoint in group:
            socket.connect(endpoint)

    def mend(self) -> None:
        # A retry is given until the next call to show, since disconnecting drops what is queued.
        overdue = self._abandoned.copy()
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)
            endpoint = self._only or event["endpoint"].decode()
            overdue.discard(endpoint)
            self._abandoned.discard(endpoint)
            if event["event"] == zmq.EVENT_DISCONNECTED:
                self._abandoned.add(endpoint)
        for endpoint in overdue:
            log.warning("reconnecting", endpoint=endpoint)
            with suppress(zmq.ZMQError):
                self.socket.disconnect(endpoint)
            self.socket.connect(endpoint)
        self._abandoned -= overdue
