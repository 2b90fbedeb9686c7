"""uvicorn, on a thread of its own."""

import asyncio
import logging
from threading import Thread

import uvicorn
from starlette.requests import Request
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from osnnd.config.endpoints import with_port
from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host
from osnnd.daemon.transports.http.access import Access, tls_context
from osnnd.daemon.transports.http.bridge import Bridge
from osnnd.daemon.transports.http.console import Console
from osnnd.daemon.transports.http.events import EventStreams
from osnnd.daemon.transports.http.guard import Guard
from osnnd.daemon.transports.http.inference import InferenceRoutes
from osnnd.daemon.transports.http.listener import PATIENCE_SECONDS, Listener
from osnnd.daemon.transports.http.logins import Logins
from osnnd.daemon.transports.http.routes import Endpoint, Routes

_LAST_SECONDS = 3  # at a stop, for clients to read their replies
_LEAST_HELD_BYTES = 64 << 20


class Server:
    """It serves from the moment that it is made."""

    def __init__(self, config: Config, host: Host) -> None:
        address, limits, access = config.http.listen or "", config.limits, Access(config)
        self._events = asyncio.new_event_loop()
        self.bridge = Bridge(host, self._events, limits.message_bytes)
        self.streams = EventStreams(self.bridge, self._events)
        self.listener = Listener(address, access.finds_users, self.bridge.count_dropped)
        endpoints = Routes(self.bridge, self.streams, limits).endpoints()
        endpoints += InferenceRoutes(self.bridge, limits.message_bytes).endpoints()
        tls, port = tls_context(config.http), self.listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{with_port(address, port)}"
        logins = Logins(port)
        self.console = Console(config, self.bridge, self.streams, logins, self.url)
        endpoints += self.console.endpoints()
        routes = [Route(e[1], _Admitting(e, access, logins), methods=[e[0]]) for e in endpoints]
        most_held = max(_LEAST_HELD_BYTES, 4 * limits.message_bytes)
        app = Guard(Router(routes, redirect_slashes=False), access, self.listener, most_held)
        settings = server_settings(app)
        settings.ssl = tls
        self._uvicorn = uvicorn.Server(settings)
        serving = self._uvicorn.serve([self.listener])
        self._thread = Thread(
            target=self._events.run_until_complete, args=(serving,), name="http", daemon=True
        )
        self._thread.start()

    def cut_slow_peers(self) -> None:
        self._events.call_soon_threadsafe(self.listener.cut_slow_peers)

    def close(self) -> None:
        self._events.call_soon_threadsafe(self._wind_down)
        self._thread.join(2 * _LAST_SECONDS)
        self.bridge.close()

    def _wind_down(self) -> None:
        self.bridge.refuse_the_rest()
        self.streams.end()
        self._uvicorn.should_exit = True


def server_settings(app: ASGIApp) -> uvicorn.Config:
    # Any client could fill the log through these, and our own faults are logged by the guard.
    logging.getLogger("uvicorn.error").disabled = True
    settings = uvicorn.Config(
        app,
        http="h11",  # unlike httptools, it bounds the headers
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=128,
        timeout_keep_alive=int(2 * PATIENCE_SECONDS),  # the listener cuts them first
        timeout_graceful_shutdown=_LAST_SECONDS,
    )
    settings.load()
    return settings


class _Admitting:
    """An endpoint as an ASGI application, behind the check of its token or a login."""

    def __init__(self, endpoint: Endpoint, access: Access, logins: Logins) -> None:
        _, _, self._domain, self._handler = endpoint
        self._access = access
        self._logins = logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if self._domain and not self._logins.find(request):
            self._access.require(self._domain, request.headers, scope["peer"].is_own_user)
        respond = await self._handler(request)
        await respond(scope, receive, send)
