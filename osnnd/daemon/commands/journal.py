"""The command that reads the journal. It runs on the journal's thread, after all earlier writes."""

import math
import time
from concurrent.futures import Future
from typing import Any

from osnnd.daemon.commands.change_queue import as_refusal
from osnnd.daemon.commands.edits import stored_name
from osnnd.daemon.commands.handlers import Daemon, answer
from osnnd.daemon.journal.entries import listed
from osnnd.daemon.transports.base import Reply
from osnnd.errors import Refused
from osnnd.store.journal import UNKNOWN, JournalFile, Query
from osnnd.times import unix_seconds
from osnnd.wire.commands import Journal

_MOST_BYTES = 8 << 20  # of one reply's entries


@answer.register
def journal(request: Journal, daemon: Daemon, reply: Reply) -> None:
    settings, label = daemon.config.journal, UNKNOWN if request.unknown else None
    if request.class_name is not None:
        label = stored_name(request.class_name, daemon.pipeline.engine.served.active)

    def read(file: JournalFile) -> dict[str, Any]:
        since = max(time.time() - settings.keep_seconds, unix_seconds(request.since or 0))
        until = math.inf if request.until is None else unix_seconds(request.until, end_of_day=True)
        before = min((until, 0), _position(request.cursor))
        query = Query(since, before, request.source, label, request.group, request.limit + 1)
        return _page(file, query) | {"keep": settings.keep}

    def send(done: Future[dict[str, Any]]) -> None:
        error = done.exception()
        outcome = as_refusal(error, request, "request_failed") if error else done.result()
        daemon.call_soon(lambda: reply(outcome))

    daemon.journal.writer.submit(read).add_done_callback(send)


def _page(file: JournalFile, query: Query) -> dict[str, Any]:
    page, size, cursor = list[dict[str, Any]](), 0, None
    for number, entry in file.find(query):
        if len(page) == query.limit - 1 or size > _MOST_BYTES:
            return {"entries": page, "cursor": cursor}
        page.append(listed(entry))
        size, cursor = size + len(entry.pictured or entry.body), f"{entry.time!r}/{number}"
    return {"entries": page, "cursor": None}


def _position(cursor: str | None) -> tuple[float, int]:
    try:
        seconds, number = (cursor or "inf/0").split("/")
        return float(seconds), int(number[:18])
    except ValueError:
        raise Refused(
            "bad_request", "That is not a cursor. Send the one of the last reply, as it is."
        ) from None
