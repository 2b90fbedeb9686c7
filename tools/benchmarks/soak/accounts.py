"""Account for each vector, request and track that one process was sent."""

import threading
import time
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from tests.support import balanced

MOST_LOST_SECONDS = 5  # before a kill


class Sent(NamedTuple):
    """A row that waits for its result, or else for an error with this `code`."""

    x: Any
    code: str | None
    at: float


class Accounts:
    """A row is entered before it is sent, and struck off when its outcome is published."""

    def __init__(self, tally, answers):
        self.requests = self.replies = 0
        self._tally, self._answers = tally, answers
        self._lock = threading.Lock()
        self._waiting = defaultdict(dict)  # by source and id, oldest first
        self._ended_rows = 0
        self._open_frames, self._open_verdicts = Counter(), Counter()  # by source and track
        self._unreplied = []

    def expect(self, source, row_id, x, code=None):
        with self._lock:
            self._waiting[source][row_id] = Sent(x, code, time.time())

    def on_result(self, result):
        with self._lock:
            waiting = self._waiting[result["source"]]
            oldest = next((row_id for row_id, sent in waiting.items() if not sent.code), None)
        self._tally.require(result["id"] == oldest, "results out of turn", result, oldest)
        if sent := self._strike_off(result["source"], result["id"], None):
            self._answers.add(sent.x, result)
        if "track" in result:
            self._open_frames[result["source"], result["track"]] += 1

    def on_error(self, error):
        for row_id in error.get("ids", ()):
            self._tally.require(False, "vectors dropped at an easy pace", error)
            self._strike_off(error["source"], row_id, error["code"])
        if error["id"] is not None:
            self._tally.count("errors checked")
            self._strike_off(error["source"], error["id"], error["code"])

    def on_track(self, event):
        key = event["source"], event["track"]
        self._open_verdicts[key] += (event["kind"] == "verdict") - (event["kind"] == "end")
        if event["kind"] == "end":
            self._tally.count("tracks")
            self._open_frames[key] -= event["frames"]

    def on_request(self):
        with self._lock:
            self.requests += 1

    def on_reply(self, source, rows, is_observed, reply, asked_at):
        """`rows` has the vector and any error code by id. `reply` is None if none came."""
        if reply is None or reply.get("code") == "stopping":
            self._unreplied.append((source, list(rows) if is_observed else [], asked_at))
            return
        with self._lock:
            self.replies += 1
        self._tally.count(f"replies to {source}")
        results = reply.get("results", ())
        is_whole = [(r["id"], r.get("code")) for r in results] == [(i, rows[i][1]) for i in rows]
        if self._tally.require(is_whole, "wrong replies", reply):
            for result in results:
                if "code" not in result:
                    self._answers.add(rows[result["id"]][0], result)

    def close_after_kill(self, killed_at):
        self._require_answered_until(killed_at - MOST_LOST_SECONDS)

    def close_after_stop(self, stopped_at, totals):
        """`totals` are those of the daemon's last line."""
        require = self._tally.require
        self._require_answered_until(stopped_at)
        is_sound = balanced(totals) and totals["received"] == self._ended_rows
        require(is_sound, "counts that do not balance", totals, self._ended_rows)
        for source, ids, _ in self._unreplied:
            is_untouched = self._waiting[source].keys() >= set(ids)
            require(is_untouched, "requests observed but not answered", source, ids)
        for balance in self._open_frames, self._open_verdicts:
            for key, left in balance.items():
                require(not left, "tracks unaccounted for", key, left)

    def _require_answered_until(self, until):
        for source, waiting in self._waiting.items():
            for row_id, sent in waiting.items():
                self._tally.require(sent.at > until, "vectors unaccounted for", source, row_id)
        for source, ids, asked_at in self._unreplied:
            self._tally.require(asked_at > until, "requests unaccounted for", source, ids)

    def _strike_off(self, source, row_id, code):
        with self._lock:
            sent = self._waiting[source].pop(row_id, None)
        self._ended_rows += 1
        is_due = sent is not None and sent.code == code
        return self._tally.require(is_due, "wrong outcomes", source, row_id, code) and sent
