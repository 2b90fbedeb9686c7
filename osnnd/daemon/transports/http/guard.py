"""What every request passes through: the check of its site, the limits, and the form of errors."""

import math
import time
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from osnnd.daemon.logs import log
from osnnd.daemon.transports.http.access import Access
from osnnd.daemon.transports.http.bodies import refusal_response
from osnnd.daemon.transports.http.listener import PATIENCE_SECONDS, Listener, Peer
from osnnd.errors import Refused
from osnnd.throttle import Throttle

_PIECE_BYTES = 1 << 16  # of a reply, each of which must be read in time
_SLOWEST_BYTES_A_SECOND = 1 << 14
_NO_SUCH = {404: "not_found", 405: "bad_method"}
_SAFE_HEADERS = {b"x-content-type-options": b"nosniff", b"cache-control": b"no-store"}


class Guard:
    """ASGI middleware. It puts the connection's `Peer` in the scope."""

    def __init__(self, app: ASGIApp, access: Access, listener: Listener, most_held: int) -> None:
        self._app = app
        self._access = access
        self._listener = listener
        self._most_held = most_held
        self._failure_logs = Throttle(per_second=1 / 60, burst=3)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (peer := self._listener.peers.get(scope["client"])):
            return  # it has been cut
        scope["app"] = self  # with one, the router raises its errors for us to put in our form
        scope["peer"], peer.deadline, peer.has_request = peer, math.inf, True
        exchange = _Exchange(peer, self._listener, self._most_held, receive, send)
        try:
            if refusal := await self._serve(scope, exchange):
                await refusal_response(scope, refusal)(scope, receive, exchange.send)
        finally:
            exchange.end()

    async def _serve(self, scope: Scope, exchange: "_Exchange") -> Refused | None:
        try:
            self._access.require_own_site(Headers(scope=scope))
            await self._app(scope, exchange.receive, exchange.send)
        except Refused as refusal:
            return Refused(refusal.code, refusal.message, refusal.details)
        except HTTPException as error:
            message = f"{error.detail}. /openapi.json lists the routes."
            return Refused(_NO_SUCH[error.status_code], message, dict(error.headers or {}))
        except ClientDisconnect:
            return Refused("bad_message", "The body was cut short. Send it again.")
        except Exception:
            if self._failure_logs.allows(time.monotonic()):
                log.error("request_failed", exc_info=True)
            return Refused("internal", "A fault in osnnd cost this request. See its log.")
        return None


class _Exchange:
    """One request and its reply. It keeps the peer's deadline, and the count of bytes held."""

    def __init__(
        self, peer: Peer, listener: Listener, most_held: int, receive: Receive, send: Send
    ) -> None:
        self._peer, self._listener, self._most_held = peer, listener, most_held
        self._receive, self._send = receive, send
        self._began: float | None = None
        self._bytes = 0

    async def receive(self) -> Message:
        listener = self._listener
        if self._began is None:
            self._began, listener.receiving = time.monotonic(), listener.receiving + 1
        self._peer.deadline = self._began + PATIENCE_SECONDS + self._bytes / _SLOWEST_BYTES_A_SECOND
        self._peer.deadline = min(self._peer.deadline, time.monotonic() + PATIENCE_SECONDS)
        message = await self._receive()
        self._peer.deadline = math.inf
        self._bytes += (size := len(message.get("body", b"")))
        listener.held_bytes += size
        if self._bytes > _PIECE_BYTES and listener.held_bytes - self._bytes > self._most_held:
            raise Refused("overloaded", "Too many large requests are under way. Ask again later.")
        return message

    async def send(self, message: Message) -> None:
        if "status" in message:
            headers = list((_SAFE_HEADERS | dict(message["headers"])).items())
            return await self._send_in_time({**message, "headers": headers})
        body: bytes = message.get("body", b"")
        self._listener.held_bytes += len(body)
        try:
            for start in range(0, len(body) or 1, _PIECE_BYTES):
                more = start + _PIECE_BYTES < len(body) or message.get("more_body", False)
                piece: dict[str, Any] = {
                    "body": body[start : start + _PIECE_BYTES],
                    "more_body": more,
                }
                await self._send_in_time({**message, **piece})
        finally:
            self._listener.held_bytes -= len(body)
        return None

    def end(self) -> None:
        self._listener.held_bytes -= self._bytes
        self._listener.receiving -= self._began is not None
        self._peer.has_request = False
        self._peer.expect_soon()

    async def _send_in_time(self, message: Message) -> None:
        self._peer.expect_soon()
        await self._send(message)
        self._peer.deadline = math.inf
