"""The console's own files, and pictures."""

import asyncio
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response

from osnnd.daemon.transports.http.console.call import Call, Routes
from osnnd.daemon.transports.http.console.rendering import STATIC_FILES
from osnnd.errors import Refused

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOR_GOOD = {"cache-control": "max-age=31536000, immutable"}  # the address has their checksum


async def static(request: Request) -> Response:
    if (name := request.path_params["path"]) not in STATIC_FILES:
        raise Refused("not_found", "The console has no such file. Load its page again.")
    media_type = _TYPES.get(PurePath(name).suffix, "text/plain")
    return Response(STATIC_FILES[name], 200, _FOR_GOOD, media_type)


async def picture(call: Call) -> Response:
    """The browser stores none, so that an erased one is gone there too."""
    pictures, key = call.site.bridge.host.pictures, call.request.path_params["key"]
    found = key.isascii() and key.isalnum() and await asyncio.to_thread(pictures.read, key[:128])
    if not found:
        raise Refused("not_found", "That picture is no longer kept. Load its page again.")
    headers = call.site.renderer.headers | {"cross-origin-resource-policy": "same-origin"}
    return Response(found.content, 200, headers, found.media_type)


ROUTES: Routes = [("GET", "/pictures/{key}", picture)]
