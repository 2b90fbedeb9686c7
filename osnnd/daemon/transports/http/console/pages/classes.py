"""Classes: the list, one class's rows, the audit, and the edits of each."""

import asyncio
from pathlib import Path

import msgpack
from starlette.responses import JSONResponse, Response

from osnnd.daemon.transports.http import bodies
from osnnd.daemon.transports.http.console.call import Call, Form, Reply, Routes, required
from osnnd.daemon.transports.http.console.rendering import counted, link
from osnnd.daemon.transports.http.console.transfers import uploaded
from osnnd.errors import Refused, listing
from osnnd.names import normal_name

_CLASSES_A_PAGE, _ROWS_A_PAGE = 48, 60
_NAMES_OFFERED, _FINDINGS = 12, 20


async def show(call: Call) -> Response:
    search, offset = call.query.get("search", ""), call.offset(_CLASSES_A_PAGE)
    reply = await call.ask("classes", search=search, offset=offset, limit=_CLASSES_A_PAGE)
    paging = offset, _CLASSES_A_PAGE, reply["total"]
    return call.page("classes/page.html", reply=reply, search=search, paging=paging)


async def names(call: Call) -> Response:
    reply = await call.ask("classes", search=call.query.get("search", ""), limit=_NAMES_OFFERED)
    return JSONResponse([one["class"] for one in reply["classes"]])


async def show_rows(call: Call) -> Response:
    name, offset = call.query.get("name", ""), call.offset(_ROWS_A_PAGE)
    try:
        loaded, reply = await asyncio.gather(
            _last_load(call), call.ask("rows", **{"class": name}, offset=offset, limit=_ROWS_A_PAGE)
        )
    except Refused as refusal:
        if refusal.code != "not_found":
            raise
        return call.page("classes/gone.html", 404)
    paging = offset, _ROWS_A_PAGE, reply["total"]
    return call.page("classes/rows.html", reply=reply, loaded=loaded, paging=paging)


async def show_audit(call: Call) -> Response:
    """The audit may take seconds, so the page opens first and then asks for it."""
    return call.page("classes/audit.html")


async def findings(call: Call) -> Response:
    loaded, reply = await _last_load(call), await call.ask("audit", limit=_FINDINGS)
    return call.part("classes/findings.html", reply=reply, loaded=loaded)


async def move(call: Call) -> Response:
    form = await call.form()
    row_ids = await _ticked(call, form)
    name = required(form, "to", "Type the class to move them to.")
    reply = await call.ask("move", row_ids=row_ids, **{"class": name})
    to = f"the new class {reply['class']}" if reply["new"] else reply["class"]
    text = f"Moved {counted(reply['moved'], 'row')} to {to}."
    return await call.edited(reply, text, _after(reply, form))


async def remove(call: Call) -> Response:
    form = await call.form()
    row_ids = await _ticked(call, form)
    reply = await call.ask("remove", row_ids=row_ids, for_good="for_good" in form)
    rows = counted(reply["removed"], "row")
    if "for_good" in form:
        return call.done(f"Erased {rows}. {_what_stays(reply)}", _after(reply, form))
    return await call.edited(reply, f"Removed {rows}.", _after(reply, form))


async def rename(call: Call) -> Response:
    form = await call.form()
    old, new = form.get("name", ""), normal_name(required(form, "to", "Type the new name."))
    reply = await call.ask("rename", **{"from": old, "to": new})
    return await call.edited(reply, f"Renamed {old} to {new}.", link("/classes/rows", name=new))


async def merge(call: Call) -> Response:
    form = await call.form()
    old, into = form.get("name", ""), required(form, "to", "Type the class to merge it into.")
    reply = await call.ask("merge", **{"from": old, "to": into})
    go = None if "stay" in form else link("/classes/rows", name=into)
    return await call.edited(reply, f"Merged {old} into {into}.", go)


async def erase(call: Call) -> Response:
    reply = await call.ask("erase", **{"class": (await call.form()).get("name", "")})
    text = f"Erased the class and its {counted(reply['removed'], 'row')}. {_what_stays(reply)}"
    return call.done(text, "/classes")


async def enroll(call: Call) -> Response:
    most = call.site.config.limits.message_bytes
    async with uploaded(call, most) as (form, path):
        name = required(form, "class", "Type the name of the class.")
        status = await call.ask("status")
        keys, notes = await asyncio.to_thread(_read, path, name, "all_rows" in form, status, most)
    reply = await call.ask("enroll", **{"class": name}, **keys, force="force" in form)
    to = f"the new class {reply['class']}" if reply["new"] else reply["class"]
    text = " ".join([f"Added {counted(reply['added'], 'row')} to {to}.", *notes])
    return await call.edited(reply, text, link("/classes/rows", name=reply["class"]))


def _read(
    path: Path, name: str, all_rows: bool, status: Reply, most_bytes: int
) -> tuple[Reply, list[str]]:
    """The keys for `enroll`, and what the reader has to tell."""
    from osnnd.data import Selection, Shape, read  # slow to import

    shape = None
    if status["dim"]:
        shape = Shape(status["dim"], status["features"], status["index_base"], {name})
    only = None if all_rows else name
    try:
        found = read(
            path, Selection(needs_labels=False, shape=shape, only_class=only, enrolling=True)
        )
    except Refused as refusal:
        message = refusal.message.replace(f"{path.parent}/", "")
        more = " Such options are those of `osnnctl enroll`." if " --" in message else ""
        raise Refused(refusal.code, message + more) from None
    bodies.require_at_most(most_bytes, 4 * found.vectors.size)
    x = memoryview(msgpack.packb(found.vectors.tolist()))
    return {"x": x, "dim": found.vectors.shape[1]}, found.notes


async def _ticked(call: Call, form: Form) -> list[str]:
    """A model that came since the page was made may have these ids for other rows."""
    if not (row_ids := form.getlist("row")):
        raise Refused("bad_request", "No row is ticked. Tick at least one.")
    if form.get("loaded") != await _last_load(call):
        raise Refused(
            "superseded",
            "Another model serves by now, so nothing was changed. Load the page again.",
        )
    return row_ids


async def _last_load(call: Call) -> str:
    """Names the latest swap that was no edit, and so gave the rows other ids."""
    history = (await call.ask("history"))["history"]
    loads = (one["entry"] for one in history if one["cause"] in ("reload", "promote", "rollback"))
    return str(next(loads, 0))


def _after(reply: Reply, form: Form) -> str | None:
    """A class that has ended has no page to go back to."""
    return "/classes" if form.get("name") in reply["classes_ended"] else None


def _what_stays(reply: Reply) -> str:
    told = [reply["message"]]
    if reply["copies_in"]:
        told.append(
            f"Some of the same vectors are rows of {listing(reply['copies_in'])}, and stay."
        )
    if reply["not_deleted"]:
        told.append(
            f"The daemon could not delete {listing(reply['not_deleted'])}. Do that yourself."
        )
    return " ".join(told)


ROUTES: Routes = [
    ("GET", "/classes", show),
    ("GET", "/classes/names", names),
    ("GET", "/classes/rows", show_rows),
    ("GET", "/classes/audit", show_audit),
    ("GET", "/classes/findings", findings),
    *(
        ("POST", f"/classes/{it.__name__}", it)
        for it in (move, remove, rename, merge, erase, enroll)
    ),
]
