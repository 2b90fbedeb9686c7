"""HTTP. Its thread reads, checks and encodes; all that touches the engine is done by the loop."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host, Transport
from osnnd.daemon.transports.http.access import Access, tls_context
from osnnd.errors import missing_extra

if TYPE_CHECKING:
    from osnnd.daemon.transports.http.server import Server


def require_web(purpose: str) -> None:
    if not all(map(find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise missing_extra(purpose, "web")


class HttpTransport(Transport):
    """It listens only if `http.listen` is set. Only then does it need its libraries."""

    def __init__(self, config: Config, host: Host) -> None:
        self._server: Server | None = None
        if config.http.listen:
            from osnnd.daemon.transports.http import server

            self._server = server.Server(config, host)
            self.output, self.askers = self._server.console, self._server.bridge.handlers

    @classmethod
    def check(cls, config: Config) -> None:
        if config.http.listen:
            require_web("HTTP")
            Access(config)
            tls_context(config.http)

    @property
    def is_receiving(self) -> bool:
        return bool(self._server and self._server.listener.receiving)

    def endpoints(self) -> dict[str, Any]:
        return {"http": self._server and self._server.url}

    def each_second(self) -> None:
        if self._server:
            self._server.cut_slow_peers()

    def close(self) -> None:
        if self._server:
            self._server.close()
