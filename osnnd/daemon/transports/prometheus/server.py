"""The HTTP server for Prometheus, bounded in time and in connections."""

import socket
import sys
import time
from contextlib import suppress
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from osnnd.daemon.logs import log
from osnnd.throttle import Throttle

_IDLE_SECONDS = 5.0
_MOST_CONNECTIONS = 32


class MetricsServer(ThreadingTCPServer):
    """Serves from the moment that it is made. A connection too many ends the oldest one."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, host: str, port: int, registry: CollectorRegistry) -> None:
        self.address_family, *_, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[0]
        super().__init__(address, MetricsHandler.factory(registry))  # type: ignore[arg-type]
        self._connections: list[socket.socket] = []
        self._failure_logs = Throttle(per_second=1 / 60, burst=3)
        Thread(target=self.serve_forever, args=(0.1,), name="metrics", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def process_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(_IDLE_SECONDS)
        self._connections = [one for one in (*self._connections, request) if one.fileno() >= 0]
        if len(self._connections) > _MOST_CONNECTIONS:
            with suppress(OSError):
                self._connections.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A peer that leaves early, as a TCP health check does, is no failure."""
        left = isinstance(sys.exception(), ConnectionError)
        if not left and self._failure_logs.allows(time.monotonic()):
            log.warning("scrape_failed", exc_info=True)
