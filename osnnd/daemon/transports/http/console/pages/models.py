"""Models: the history, the shadow, and files in and out."""

import asyncio
from collections.abc import AsyncIterator
from datetime import date
from urllib.parse import parse_qs, urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp

from osnnd.daemon.transports.http.console.call import Call, Reply, Routes, latest_stored
from osnnd.daemon.transports.http.console.rendering import counted
from osnnd.daemon.transports.http.console.transfers import download, uploaded
from osnnd.errors import Refused

_ENTRIES_A_PAGE = 20
_BINARY = "application/octet-stream"


async def show(call: Call) -> Response:
    status, history = await asyncio.gather(call.ask("status"), call.ask("history"))
    offset = call.offset(_ENTRIES_A_PAGE)
    return call.page(
        "models/page.html",
        status=status,
        history=history,
        stored=latest_stored(history)["model"],
        entries=history["history"][offset:][:_ENTRIES_A_PAGE],
        paging=(offset, _ENTRIES_A_PAGE, len(history["history"])),
    )


async def comparison(call: Call) -> Response:
    return call.part("models/comparison.html", shadow=(await call.ask("status"))["shadow"])


async def shadow(call: Call) -> Response:
    data = await _uploaded_model(call)
    reply = await call.ask("shadow", data=data, force="force" in call.overruled)
    return call.done(f"Model {reply['model']} now runs as the shadow.")


async def reload(call: Call) -> Response:
    data = await _uploaded_model(call)
    return await _swapped(call, await call.ask("reload", data=data, **call.overruled))


async def promote(call: Call) -> Response:
    seen, running = (await call.form()).get("shadow"), (await call.ask("status"))["shadow"]
    if running and running["model"] != seen:
        raise Refused("superseded", "Another shadow runs by now. Load the page again to see it.")
    return await _swapped(call, await call.ask("promote", **call.overruled))


async def stop_shadow(call: Call) -> Response:
    await call.ask("shadow", stop=True)
    return call.done("Stopped the shadow.")


async def undo(call: Call) -> Response:
    """Roll back, if the model that the person means is still the active one."""
    discards = "discard_edits" in await call.form()
    reply = await call.ask("rollback", undo=call.query.get("model", ""), discard_edits=discards)
    text = f"Undone. Model {reply['model']} is serving again.{_learning_left(reply)}"
    back = parse_qs(urlsplit(call.request.headers.get("referer", "")).query)
    is_gone = "name" in back and not await call.has_class(back["name"][0])
    return call.done(text, "/classes" if is_gone else None)


async def export(call: Call) -> ASGIApp:
    reply = await call.ask_for_bytes("export")

    async def pieces() -> AsyncIterator[bytes]:
        yield reply["data"]
        await call.ask("export", saved=reply["model"])  # only if the browser has taken it all

    return await download(f"osnnd-{reply['model']}.osnn", _BINARY, pieces())


async def backup(call: Call) -> ASGIApp:
    async def pieces() -> AsyncIterator[bytes]:
        reply = await call.ask_for_bytes("backup")
        while reply["data"]:
            yield reply["data"]
            reply = await call.ask_for_bytes("backup", backup=reply["backup"])

    return await download(f"osnnd-{date.today()}.backup", _BINARY, pieces())


async def _uploaded_model(call: Call) -> bytes:
    async with uploaded(call, call.site.config.limits.model_bytes) as (_, path):
        return await asyncio.to_thread(path.read_bytes)


async def _swapped(call: Call, reply: Reply) -> Response:
    return await call.edited(reply, f"Model {reply['model']} is serving.{_learning_left(reply)}")


def _learning_left(reply: Reply) -> str:
    dropped = reply.get("learnt_dropped")
    return f" {counted(dropped, 'learnt vector')} left with the last one." if dropped else ""


ROUTES: Routes = [
    ("GET", "/models", show),
    ("GET", "/models/comparison", comparison),
    *(
        ("POST", f"/models/{it.__name__}", it)
        for it in (shadow, reload, promote, stop_shadow, undo, export, backup)
    ),
]
