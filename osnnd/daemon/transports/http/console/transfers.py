"""Files that a browser sends or fetches."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from osnnd.daemon.transports.http import bodies
from osnnd.daemon.transports.http.console.call import Call, Form
from osnnd.errors import Refused

_FORM_BYTES = 1 << 14  # beside the file


@asynccontextmanager
async def uploaded(call: Call, most_bytes: int) -> AsyncIterator[tuple[Form, Path]]:
    """A form's fields, and its file under its own name, for as long as the block lasts."""
    if call.site.uploading.locked():
        raise Refused("busy", "Another upload is under way. Try again once it has ended.")
    request = Request(call.request.scope, _counting(call.request.receive, most_bytes))
    try:
        async with call.site.uploading, request.form(max_files=1, max_fields=16) as sent:
            file = sent.get("file")
            if not (isinstance(file, UploadFile) and file.filename):
                raise Refused("bad_request", "No file came with the form. Choose one.")
            bodies.require_at_most(most_bytes, file.size or 0)
            fields = Form([(key, value) for key, value in sent.items() if isinstance(value, str)])
            with TemporaryDirectory(prefix="osnnd-upload-") as folder:
                path = Path(folder, _plain(file.filename))
                await asyncio.to_thread(_copy, file.file, path)
                yield call.noting(fields), path
    except HTTPException as error:
        raise Refused(
            "bad_message", f"The form is damaged: {error.detail} Send it again."
        ) from None
    except OSError as error:
        reason = f"The upload cannot be kept: {error.strerror}. Make room in the daemon's TMPDIR."
        raise Refused("storage", reason) from error


async def download(name: str, media_type: str, pieces: AsyncIterator[bytes]) -> ASGIApp:
    """The first piece is made at once, so that a refusal can still be shown as a page."""
    first = await anext(pieces)
    headers = [
        (b"content-type", media_type.encode()),
        (b"content-disposition", f'attachment; filename="{name}"'.encode()),
    ]

    async def respond(scope: Scope, _: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        piece: bytes | None = first
        try:
            while piece is not None:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                piece = None if scope["peer"].is_gone else await anext(pieces, None)
            await send({"type": "http.response.body"})
        except Refused:
            scope["peer"].cut()  # so that the browser does not take a part for the whole

    return respond


def _counting(receive: Receive, most_bytes: int) -> Receive:
    size = -_FORM_BYTES

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        bodies.require_at_most(most_bytes, size := size + len(message.get("body", b"")))
        return message

    return counted


def _plain(name: str) -> str:
    """The reader goes by a file's ending, and names it in its messages."""
    return "".join(c if c.isalnum() or c in ".-" else "_" for c in name[-60:]).lstrip(".") or "file"


def _copy(file: BinaryIO, path: Path) -> None:
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
