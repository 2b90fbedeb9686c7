"""History: the journal, searched and downloaded, and single visits to be named."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from starlette.responses import Response
from starlette.types import ASGIApp

from osnnd.daemon.transports.http import bodies
from osnnd.daemon.transports.http.console.call import Call, Routes, required
from osnnd.daemon.transports.http.console.rendering import counted
from osnnd.daemon.transports.http.console.transfers import download
from osnnd.errors import Refused
from osnnd.wire.fields import as_text
from osnnd.wire.journal_text import as_csv_text

_ENTRIES_A_PAGE, _ENTRIES_A_PIECE = 50, 500


async def show(call: Call) -> Response:
    filters, cursor = _filters(call), call.query.get("cursor")
    try:
        reply = await call.ask("journal", **filters, cursor=cursor, limit=_ENTRIES_A_PAGE)
    except Refused as refusal:  # the form is shown again, as it was filled in
        values = {"reply": None, "message": refusal.message}
        return call.page("history/page.html", bodies.status_of(refusal), filters=filters, **values)
    return call.page("history/page.html", filters=filters, reply=reply)


async def as_csv(call: Call) -> ASGIApp:
    async def pieces() -> AsyncIterator[bytes]:
        filters, cursor = _filters(call), None
        while True:
            reply = await call.ask("journal", **filters, cursor=cursor, limit=_ENTRIES_A_PIECE)
            yield as_csv_text(reply["entries"], with_header=cursor is None).encode()
            if not (cursor := reply["cursor"]):
                return

    return await download("osnnd-journal.csv", "text/csv; charset=utf-8", pieces())


async def enroll(call: Call) -> Response:
    form = await call.form()
    name = required(form, "class", "Type a name first.")
    visit, best = {key: form.get(key, "") for key in ("source", "track")}, form.get("id")
    with suppress(Refused):  # its vector may be kept for longer than its result
        best = as_text((await call.ask("explain", **visit))["id"])
    if best != form.get("id"):
        raise Refused("superseded", "A later visit has this track's id. Name that one instead.")
    reply = await call.ask("enroll", **{"class": name}, members=[visit], force="force" in form)
    return await call.edited(reply, f"Added {counted(reply['added'], 'row')} to {reply['class']}.")


def _filters(call: Call) -> dict[str, Any]:
    typed = {
        key: call.query.get(key, "").strip()
        for key in ("since", "until", "source", "class", "group")
    }
    filters: dict[str, Any] = {key: text for key, text in typed.items() if text}
    return filters | ({"unknown": True} if "unknown" in call.query else {})


ROUTES: Routes = [
    ("GET", "/history", show),
    ("GET", "/history/download", as_csv),
    ("POST", "/history/enroll", enroll),
]
