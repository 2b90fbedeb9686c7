"""One request of a browser that has logged in, and the ways to answer it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, urlsplit

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp

from osnnd.config.schema import Config
from osnnd.daemon.transports.http import bodies
from osnnd.daemon.transports.http.bridge import Bridge
from osnnd.daemon.transports.http.console.feed import Feed
from osnnd.daemon.transports.http.console.rendering import Renderer, link
from osnnd.daemon.transports.http.logins import Login, Logins
from osnnd.errors import Refused
from osnnd.wire.codec.echo import unpacked
from osnnd.wire.commands import COMMANDS

Reply: TypeAlias = dict[str, Any]
Form: TypeAlias = ImmutableMultiDict[str, str]
Handler: TypeAlias = Callable[["Call"], Awaitable[ASGIApp]]
Routes: TypeAlias = list[tuple[str, str, Handler]]

_MOST_FORM_BYTES = 1 << 18
_SPELLINGS = 8  # of one name, that differ only in their capitals
_OVERRULED_BY = {
    "unsaved_edits": "discard_edits",
    **dict.fromkeys(("incompatible", "erased", "conflict", "mixed"), "force"),
}
_ABOUT_AN_OPTION = re.compile(r" [A-Z][^.]* --[a-z][^.]*\.")
_STILL_SERVING = re.compile(r" Still serving \w+\.$")


class Site:
    """What all requests share."""

    def __init__(self, config: Config, bridge: Bridge, logins: Logins) -> None:
        self.config = config
        self.bridge = bridge
        self.logins = logins
        self.feed = Feed()
        self.renderer = Renderer(config.http.image_origins, bridge.host.pictures)
        self.uploading = asyncio.Lock()
        self.live_pages = 0


class Call:
    """A change ends in `done`, which leads back to a page. A refusal leaves the page as it is."""

    def __init__(self, site: Site, request: Request, login: Login) -> None:
        self.site = site
        self.request = request
        self.login = login
        self._began = time.time()
        self.query = request.query_params
        self.overruled: dict[str, bool] = {}
        """The checks that the person has chosen to overrule, as keys of a command."""

    async def ask(self, command: str, /, **keys: Any) -> Reply:
        """The reply as a client would get it."""
        reply: Reply = unpacked(await self.ask_for_bytes(command, **keys))
        return reply

    async def ask_for_bytes(self, command: str, /, **keys: Any) -> Reply:
        """The reply as the handler made it, so that its `data` is not copied."""
        return await self.site.bridge.command(COMMANDS[command].from_keys(keys))

    async def has_class(self, name: str) -> bool:
        found = await self.ask("classes", search=name, limit=_SPELLINGS)
        return any(one["class"] == name for one in found["classes"])

    async def form(self) -> Form:
        body = await bodies.read_body(self.request, _MOST_FORM_BYTES)
        return self.noting(Form(parse_qsl(body.decode(errors="replace"))))

    def noting(self, form: Form) -> Form:
        self.overruled = {key: True for key in ("force", "discard_edits") if key in form}
        return form

    def offset(self, page_size: int) -> int:
        number = self.query.get("page", "")
        return page_size * max(0, int(number[:9]) - 1) if number.isdecimal() else 0

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        notice = self.login.kept.pop("notice", None)
        response = self.part(template, status, notice=notice, **values)
        response.headers["osnnd-page"] = "whole"  # a script puts it in place of the open one
        return response

    def part(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return self.site.renderer.response(template, status, request=self.request, **values)

    def done(self, text: str, go: str | None = None, undo: str | None = None) -> Response:
        """`undo` is the address that undoes it."""
        self.login.kept["notice"] = {"text": text, "undo": undo}
        back = urlsplit(self.request.headers.get("referer", ""))
        return RedirectResponse(go or f"/{back.path.lstrip('/')}?{back.query}".rstrip("?"), 303)

    async def edited(self, reply: Reply, text: str, go: str | None = None) -> Response:
        """Offer an undo only if a rollback would undo just this. It skips edits of learnt rows."""
        history = await self.ask("history")
        latest = latest_stored(history)
        is_ours = history["model"] == reply["model"] and latest["time"] >= self._began
        if reply["changed"] and is_ours and history["rollback_to"]:
            return self.done(text, go, link("/models/undo", model=latest["model"]))
        return self.done(text, go)

    def refused(self, refusal: Refused, template: str = "refusal.html", **values: Any) -> Response:
        message = _STILL_SERVING.sub("", refusal.message)
        if remedy := _OVERRULED_BY.get(refusal.code):  # a button takes the option's place
            message = _ABOUT_AN_OPTION.sub("", message)
        values |= {"message": message, "remedy": remedy, "overruled": self.overruled}
        if "hx-request" not in self.request.headers:
            template = "refusal_page.html"
        return self.part(template, bodies.status_of(refusal), **values)


def latest_stored(history: Reply) -> Reply:
    """The entry of the active model, without what it has learnt since."""
    stored = (entry for entry in history["history"] if entry["entry"] is not None)
    return next(stored, {"model": history["model"], "time": 0.0})


def required(form: Form, key: str, remedy: str) -> str:
    if not (value := form.get(key, "")).strip():
        raise Refused("bad_request", remedy)
    return value
