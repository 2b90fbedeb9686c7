"""Now: whether all is well, and what is arriving."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from osnnd.daemon.transports.http.console.call import Call, Reply, Routes
from osnnd.daemon.transports.json_form import to_json
from osnnd.errors import Refused

_PARTS = ("health", "alarms", "results", "visits", "sources")
_UPDATE_SECONDS, _FLOOD_UPDATE_SECONDS = 1.0, 3.0
_FLOOD_RATE = 200  # vectors a second: too many to follow, and the daemon needs its time
_MOST_LIVE_PAGES = 32
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


async def show(call: Call) -> Response:
    return call.page("now/page.html", **await _values(call))


async def live(call: Call) -> ASGIApp:
    if call.site.live_pages >= _MOST_LIVE_PAGES:
        raise Refused("overloaded", f"{_MOST_LIVE_PAGES} live pages are open. Close one first.")
    return partial(_stream, call)


async def rebaseline(call: Call) -> Response:
    await call.ask("drift", rebaseline=True, since=time.time())
    return call.done("The present now counts as normal.")


async def _stream(call: Call, scope: Scope, _: Receive, send: Send) -> None:
    """Each event has the parts of the page that have changed."""
    site, sent = call.site, dict[str, str]()
    site.live_pages += 1
    try:
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        with suppress(Refused):  # the daemon is stopping
            while not scope["peer"].is_gone and site.logins.find(call.request):
                values = await _values(call)
                parts = {part: site.renderer.text(f"now/{part}.html", **values) for part in _PARTS}
                body = b"data: %b\n\n" % to_json(dict(parts.items() - sent.items()))
                await send({"type": "http.response.body", "body": body, "more_body": True})
                sent = parts
                is_flood = values["rate"] > _FLOOD_RATE
                await asyncio.sleep(_FLOOD_UPDATE_SECONDS if is_flood else _UPDATE_SECONDS)
        await send({"type": "http.response.body"})
    finally:
        site.live_pages -= 1


async def _values(call: Call) -> dict[str, Any]:
    source = call.query.get("source")
    latest = call.site.bridge.on_loop(partial(call.site.feed.latest, source))
    status, feed = await asyncio.gather(call.ask("status"), latest)
    problems = list(_problems(status, feed))
    return {"status": status, "source": source, "problems": problems, **feed}


def _problems(status: Reply, feed: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What is wrong apart from the alarms, each with its remedy."""
    if status["needs"]:
        yield (
            "The model cannot name anything yet",
            "Name a visit under History, or enrol from a file under Classes.",
        )
    if status["blocked"]:
        yield "A subscriber is holding up the input", "Make it read its results, or stop it."
    if refused := feed["refused"]:
        yield f"Input from {refused.source} was refused in the last minute", refused.message
    if feed["is_dropping"]:
        yield (
            "Vectors are being dropped",
            "They come too fast. Send fewer, or send them in batches.",
        )
    if error := status["journal"]["error"]:
        yield "The journal is not being written", error
    for receiver in (*status.get("webhooks", ()), status.get("mqtt")):
        if receiver and receiver["error"]:
            remedy = f"{receiver['error']}. Check the receiver, then run osnnctl notify --test."
            yield f"Notifications to {receiver['name']} are failing", remedy


ROUTES: Routes = [("GET", "/", show), ("GET", "/live", live), ("POST", "/rebaseline", rebaseline)]
