"""osnnd's own routes."""

import base64
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any, TypeAlias

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from osnnd.config.schema import Limits
from osnnd.daemon.transports.http import bodies
from osnnd.daemon.transports.http.access import Domain
from osnnd.daemon.transports.http.bridge import Bridge
from osnnd.daemon.transports.http.events import EventStreams
from osnnd.daemon.transports.http.openapi import description
from osnnd.daemon.transports.json_form import to_json
from osnnd.errors import Refused
from osnnd.wire.codec.asking import encode_answer
from osnnd.wire.codec.control import decode_keys, encode_reply
from osnnd.wire.codec.packed import split_map
from osnnd.wire.commands import Feedback, ModelRequest, command_named
from osnnd.wire.commands import Request as Command

Endpoint: TypeAlias = tuple[str, str, Domain | None, Callable[[Request], Awaitable[ASGIApp]]]
"""The method, the path, whose token it needs if anyone's, and the handler."""


class Routes:
    """Each handler gets a request that has been let in."""

    def __init__(self, bridge: Bridge, streams: EventStreams, limits: Limits) -> None:
        self._bridge = bridge
        self._streams = streams
        self._limits = limits

    def endpoints(self) -> list[Endpoint]:
        return [
            ("POST", "/v1/classify", "data", self._classify),
            ("POST", "/v1/feedback", "data", partial(self._command, Feedback)),
            ("GET", "/v1/events", "data", self._events),
            ("POST", "/v1/control/{cmd}", "control", self._control),
            ("GET", "/healthz", None, self._health),
            ("GET", "/readyz", None, self._readiness),
            ("GET", "/openapi.json", None, self._description),
        ]

    async def _classify(self, request: Request) -> Response:
        body = await bodies.read_body(request, self._limits.message_bytes)
        if not bodies.is_msgpack(request.headers):
            body = bodies.packed(bodies.json_object(body))
        answer = await self._bridge.ask(body, request.scope["peer"])
        reply = encode_answer(answer, self._bridge.host.run, time.time())
        return bodies.response(request.scope, reply)

    async def _events(self, request: Request) -> ASGIApp:
        return partial(self._streams.serve, request.query_params.getlist("topic") or [""])

    async def _control(self, request: Request) -> Response:
        return await self._command(command_named(request.path_params["cmd"]), request)

    async def _command(self, kind: type[Command], request: Request) -> Response:
        takes_a_model, limits = issubclass(kind, ModelRequest), self._limits
        most = limits.message_bytes + takes_a_model * limits.model_bytes * 4 // 3
        body = await bodies.read_body(request, most)
        if not (body and bodies.is_msgpack(request.headers)):
            body = bodies.packed(_with_data_decoded(bodies.json_object(body or b"{}")))
        command = decode_keys(kind, split_map(body, "The request", keep_nil=True))
        if isinstance(command, ModelRequest) and command.path is not None:
            raise Refused("bad_request", "HTTP reads no path. Send the model's bytes as `data`.")
        return bodies.response(request.scope, encode_reply(await self._bridge.command(command)))

    async def _health(self, request: Request) -> Response:
        await self._bridge.on_loop(bool)  # so that a loop that hangs fails the check
        return bodies.response(request.scope, encode_reply({}))

    async def _readiness(self, request: Request) -> Response:
        await self._bridge.require_ready()
        return bodies.response(request.scope, encode_reply({}))

    async def _description(self, _: Request) -> Response:
        return Response(_description_as_json(), media_type=bodies.JSON)


def _with_data_decoded(keys: dict[str, Any]) -> dict[str, Any]:
    if isinstance(data := keys.get("data"), str):
        try:
            keys["data"] = base64.b64decode(data)
        except ValueError:
            raise Refused("bad_request", "In JSON, data must be base64.") from None
    return keys


@cache
def _description_as_json() -> bytes:
    return to_json(description())
