"""Strangers: the groups of unknown vectors, to be named or dismissed."""

import asyncio
from typing import Any

from starlette.responses import Response

from osnnd.daemon.transports.http.console.call import Call, Reply, Routes, required
from osnnd.daemon.transports.http.console.rendering import counted, link
from osnnd.errors import Refused
from osnnd.wire.fields import as_text

_GROUPS_A_PAGE = 10
_MEMBERS_IN_THE_LIST, _MEMBERS_ALONE = 40, 500
_ROWS_SHOWN = 6  # of a class that would be harmed


async def show(call: Call) -> Response:
    only, offset = call.query.get("group"), call.offset(_GROUPS_A_PAGE)
    latest = _MEMBERS_ALONE if only else _MEMBERS_IN_THE_LIST
    reply = await call.ask("groups", group=only, offset=offset, limit=_GROUPS_A_PAGE, latest=latest)
    return call.page(
        "strangers/page.html",
        reply=reply,
        only=only,
        paging=(offset, _GROUPS_A_PAGE, reply["count"]),
        min_size=call.site.config.groups.min_size,
    )


async def enroll(call: Call) -> Response:
    """Members that joined after the page was made have no tick, so they are left out."""
    form = await call.form()
    name = form.get("instead") or required(form, "class", "Type a name for them first.")
    if not (serials := [int(text[:18]) for text in form.getlist("member") if text.isdecimal()]):
        raise Refused("bad_request", "No member is ticked. Tick at least one.")
    keys = {"class": name, "group": form.get("group", ""), "serials": serials}
    try:
        reply = await call.ask("enroll", **keys, force="force" in form)
    except Refused as refusal:
        if refusal.code not in ("conflict", "mixed"):
            raise _in_plain_words(refusal) from None
        return call.refused(refusal, "strangers/conflict.html", **await _causes(call, keys))
    to = f"the new class {reply['class']}" if reply["new"] else reply["class"]
    text = f"Added {counted(reply['added'], 'row')} to {to}."
    if not reply["changed"]:
        text = f"{to} already has these rows, so nothing changed."
    elif gone := len(serials) - reply["added"]:
        text += f" The other {gone:,} that you ticked had gone from the group."
    return await call.edited(reply, text, _the_list(call))


async def dismiss(call: Call) -> Response:
    try:
        await call.ask("groups", drop=(await call.form()).get("group", ""), limit=0)
    except Refused as refusal:
        raise _in_plain_words(refusal) from None
    return call.done("Dismissed the group.", _the_list(call))


async def _causes(call: Call, keys: dict[str, Any]) -> dict[str, Any]:
    trial, listed = await asyncio.gather(
        call.ask("enroll", **keys, dry_run=True),
        call.ask("groups", group=keys["group"], latest=2 * _MEMBERS_ALONE),
    )
    members = (member for group in listed["groups"] for member in group["members"])
    ticked = {as_text(one["id"]): one for one in members if one["serial"] in keys["serials"]}
    for conflict in trial["conflicts"]:
        conflict["members"] = [ticked[one] for one in conflict["suspects"] if one in ticked]
        conflict["rows"] = await _rows_near(call, conflict["members"], conflict["class"])
    parts = [[ticked[one] for one in part["rows"] if one in ticked] for part in trial["parts"]]
    return {"name": trial["class"], "conflicts": trial["conflicts"], "parts": parts}


async def _rows_near(call: Call, members: list[Reply], name: str) -> list[Reply]:
    """The class's rows that were nearest to these, or its first if their results have expired."""
    asked = (call.ask("explain", source=one["source"], id=one["id"]) for one in members)
    replies = await asyncio.gather(*asked, return_exceptions=True)
    near = (row for reply in replies if isinstance(reply, dict) for row in reply["neighbours"])
    rows = {row["row_id"]: row for row in near if row["class"] == name and "origin" in row}
    if rows:
        return list(rows.values())[:_ROWS_SHOWN]
    return list((await call.ask("rows", **{"class": name}, limit=_ROWS_SHOWN))["rows"])


def _the_list(call: Call) -> str:
    return link("/strangers", page=call.query.get("page"))


def _in_plain_words(refusal: Refused) -> Refused:
    if refusal.code != "not_found":
        return refusal
    return Refused(
        "not_found",
        "This group is no longer here: someone else has named or dismissed it, or it grew too "
        "old. Nothing was changed. Load the page again to see the groups that are left.",
    )


ROUTES: Routes = [
    ("GET", "/strangers", show),
    ("POST", "/strangers/enroll", enroll),
    ("POST", "/strangers/dismiss", dismiss),
]
