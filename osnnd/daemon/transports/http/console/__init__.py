"""The console: pages that the daemon renders, on the same commands as `osnnctl`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp

from osnnd.config import endpoints
from osnnd.config.schema import Config, Http
from osnnd.daemon.transports.base import ConsoleOutput
from osnnd.daemon.transports.http.bridge import Bridge
from osnnd.daemon.transports.http.console import entrance, files
from osnnd.daemon.transports.http.console.call import Call, Handler, Site
from osnnd.daemon.transports.http.console.pages import ROUTES
from osnnd.daemon.transports.http.events import EventStreams
from osnnd.daemon.transports.http.logins import LINK_SECONDS, Logins
from osnnd.daemon.transports.http.routes import Endpoint
from osnnd.errors import Refused
from osnnd.wire.events import Event


class Console(ConsoleOutput):
    """It is HTTP's one output, so it passes the events on to the event streams."""

    def __init__(
        self, config: Config, bridge: Bridge, streams: EventStreams, logins: Logins, url: str
    ) -> None:
        self._site = Site(config, bridge, logins)
        self._streams = streams
        self._url = _for_a_browser(url, config.http)

    def endpoints(self) -> list[Endpoint]:
        guarded = [*ROUTES, *entrance.ROUTES, *files.ROUTES]
        return [
            ("GET", "/login", None, partial(entrance.log_in, self._site)),
            ("GET", "/static/{path:path}", None, files.static),
            *((method, path, None, partial(self._serve, its)) for method, path, its in guarded),
        ]

    def login_link(self) -> dict[str, Any]:
        url = f"{self._url}/login?code={self._site.logins.new_link()}"
        return {"url": url, "expires": time.time() + LINK_SECONDS}

    def wants(self, topic: str) -> bool:
        return self._streams.wants(topic)

    def send(self, events: list[Event]) -> None:
        self._streams.send(events)
        self._site.feed.take(events)

    def erase(self, is_erased: Callable[[str], bool]) -> None:
        """A stranger's picture may show who was erased, so everything goes."""
        self._site.feed.clear()
        self._site.logins.clear_what_is_kept()

    def status(self) -> dict[str, Any]:
        return {"console": {"logins_dropped": self._site.logins.ended_early}}

    def dropped(self) -> dict[str, int]:
        return {"console_logins": self._site.logins.ended_early}

    async def _serve(self, handler: Handler, request: Request) -> ASGIApp:
        if not (login := self._site.logins.find(request)):
            return entrance.logged_out(self._site, request)
        call = Call(self._site, request, login)
        try:
            return await handler(call)
        except Refused as refusal:
            return call.refused(refusal)


def _for_a_browser(url: str, http: Http) -> str:
    """Beyond loopback, a name suits the certificate, and nobody can visit a wildcard address."""
    parts = urlsplit(url)
    if http.allowed_hosts and not endpoints.is_local(f"tcp://{http.listen}"):
        name = urlsplit(f"//{http.allowed_hosts[0]}").hostname
    elif parts.hostname in ("0.0.0.0", "::", "*"):
        name = "localhost"
    else:
        return url
    return f"{parts.scheme}://{name}:{parts.port}"
