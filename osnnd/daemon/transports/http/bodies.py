"""Bodies in and out. JSON is translated to and from msgpack, so that one codec serves both."""

import zlib
from typing import Any

import msgpack
from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from osnnd.daemon.transports.json_form import to_json
from osnnd.errors import Refused
from osnnd.wire.codec.control import encode_reply

JSON, MSGPACK = "application/json", "application/msgpack"
STATUSES = {
    401: ["unauthorized"],
    403: ["forbidden"],
    404: ["not_found", "unknown_command"],
    405: ["bad_method"],
    409: [
        *("conflict", "mixed", "exists", "erased", "incompatible", "unsaved_edits"),
        *("no_previous", "no_shadow", "bad_config", "superseded"),
    ],
    413: ["too_large"],
    415: ["bad_encoding"],
    500: ["internal", "storage"],
    503: ["overloaded", "busy", "stopping", "too_many_sources", "cluster"],
}
"""Any other code is 400."""

_STATUS_OF = {code: status for status, codes in STATUSES.items() for code in codes}
_MORE_HEADERS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
_MOST_CONTAINERS = 500_000  # each takes 70 times its text once it is built
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


async def read_body(request: Request, most: int) -> bytes:
    """Decompressed. It is refused as soon as either form shows itself to be too long."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise Refused("bad_encoding", "Send the body plain, or compressed by gzip or deflate.")
    require_at_most(most, int(request.headers.get("content-length", 0)))
    pieces, size = [], 0
    async for piece in request.stream():
        pieces.append(piece)
        require_at_most(most, size := size + len(piece))
    if encoding == "identity":
        return b"".join(pieces)
    try:
        body = (decompressor := zlib.decompressobj(_GZIP_OR_ZLIB)).decompress(
            b"".join(pieces), most + 1
        )
        require_at_most(most, len(body))
        if not decompressor.eof or decompressor.unused_data:
            raise zlib.error
    except zlib.error:
        raise Refused(
            "bad_message", f"The body is not one whole {encoding} stream. Check Content-Encoding."
        ) from None
    return body


def is_msgpack(headers: Headers) -> bool:
    """Anything else is read as JSON, since curl and tritonclient do not say that it is."""
    return "msgpack" in headers.get("content-type", "")


def json_object(body: bytes) -> dict[str, Any]:
    if len(body) > _MOST_CONTAINERS and body.count(b"[") + body.count(b"{") > _MOST_CONTAINERS:
        raise Refused("too_large", "The body has too many arrays and objects. Send less at once.")
    try:
        if isinstance(value := from_json(body.removeprefix(b"\xef\xbb\xbf")), dict):
            return value
        raise ValueError("it is another kind of value")
    except ValueError as error:
        raise Refused(
            "bad_message",
            f"The body is not a JSON object: {error}. For msgpack, send Content-Type: {MSGPACK}.",
        ) from None


def packed(value: Any) -> bytes:
    try:
        return bytes(msgpack.packb(value))
    except OverflowError:
        raise Refused("bad_message", "A whole number is over 64 bits. Send it as text.") from None


def response(scope: Scope, body: bytes, status: int = 200, **headers: str) -> Response:
    """`body` is msgpack. It goes in the form that is accepted, or else in that of the request."""
    asked = Headers(scope=scope)
    accepted = asked.get("accept", "")
    if "msgpack" in accepted or (is_msgpack(asked) and "json" not in accepted):
        return Response(body, status, headers, MSGPACK)
    return Response(to_json(msgpack.unpackb(body, timestamp=1)), status, headers, JSON)


def status_of(refusal: Refused) -> int:
    return _STATUS_OF.get(refusal.code, 400)


def refusal_response(scope: Scope, refusal: Refused) -> Response:
    status = status_of(refusal)
    headers = _MORE_HEADERS.get(status, {})
    if status == 405:
        headers, refusal.details = refusal.details, {}
    if scope["path"].startswith("/v2"):  # the Open Inference Protocol has its own form
        body = to_json({"error": refusal.message, "code": refusal.code})
        return Response(body, status, headers, JSON)
    return response(scope, encode_reply(refusal), status, **headers)


def require_at_most(most: int, size: int) -> None:
    if size > most:
        raise Refused(
            "too_large",
            f"The body is over the limit of {most:,} bytes. Send less at once, or raise [limits].",
        )
