"""Keep the engine's state on disk, without ever making the loop wait for it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from osnnd.daemon.logs import log
from osnnd.daemon.transports.base import Output
from osnnd.daemon.wakeup import CallSoon
from osnnd.engine import Engine
from osnnd.errors import Refused
from osnnd.store import Store
from osnnd.store.drift import MAX_PAST
from osnnd.throttle import Throttle
from osnnd.wire.events import AlarmChanged, DriftReported, Event

CHECKPOINT_SECONDS = 2.0  # a crash loses this much, and what a checkpoint takes to write

_FIGURES = ("aks", "aus", "na", "known_truths", "unknown_truths", "unknown_share", "vectors")
_RETRY_SECONDS = 10.0  # after a failure, since each try copies the whole part

_Write: TypeAlias = Callable[[], list[str] | None]
Saved: TypeAlias = Callable[[list[str]], None]
"""Told when a checkpoint has ended, with any old files that should have gone and did not."""


class Checkpointer(Output):
    """The loop's thread copies what has changed, and a worker writes it.

    It restores the engine when it is made. As an output, it keeps past reports and alarms.
    """

    def __init__(self, store: Store, engine: Engine, call_soon: CallSoon) -> None:
        self.past: deque[dict[str, Any]] = deque(maxlen=MAX_PAST)
        """Reports, alarms and their ends, oldest first."""
        self.stopped_cleanly = False
        """Set it before `close`, unless the daemon has crashed."""
        self._store = store
        self._engine = engine
        self._call_soon = call_soon
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="checkpoints")
        self._saving: Future[list[str]] | None = None
        self._due = self._scrub = False
        self._waiting: list[Saved] = []  # for the next checkpoint
        self._new_past: list[dict[str, Any]] = []
        self._unwritten_past: deque[dict[str, Any]] = deque(maxlen=MAX_PAST)  # the worker's
        self._failed_at: dict[str, float] = {}  # by part, until it is written again
        self._complaints = Throttle(per_second=1 / 600, burst=3)
        self._last_checkpoint = self._restore()

    def last_run(self) -> dict[str, Any]:
        """How the run before this one ended, for `status`."""
        if unclean := self._store.was_left_running:
            log.warning("unclean_stop", last_checkpoint=self._last_checkpoint)
        return {"unclean": unclean, "last_checkpoint": self._last_checkpoint}

    def send(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, _KEPT_IN_THE_PAST):
                body = event.body()
                keys = ("kind", "model", *_FIGURES) if isinstance(event, DriftReported) else body
                self.past.append({"time": time.time(), **{key: body[key] for key in keys}})
                self._new_past.append(self.past[-1])
                self.request()

    def request(self, then: Saved | None = None, scrub: bool = False) -> None:
        """Ask for a checkpoint. To scrub is to leave nothing on disk that has been forgotten."""
        if not (self._due or self._saving):
            self._call_soon(self._begin)
        self._due, self._scrub = True, self._scrub or scrub
        if then:
            self._waiting.append(then)

    def close(self) -> None:
        self._worker.shutdown()
        self._write(self._copy(whole=True))
        if self.stopped_cleanly and not self._failed_at:
            self._store.mark_running(False)

    def _restore(self) -> float | None:
        """Returns the time of the last checkpoint."""
        snapshot, times, parts = None, [], self._engine.stateful_parts()
        with self._logging_failure("drift"):
            snapshot, past = self._store.drift.load()
            self.past.extend(past)
        for name, files in self._store.checkpoints.items():
            with self._logging_failure(name):
                saved, cut_short = files.load()
                if saved:
                    parts[name].restore(_upgraded(saved, snapshot), time.time())
                    times.append(saved[-1].get("time"))
                if cut_short:
                    raise Refused("storage", f"The end of {files.paths[1]} is damaged or missing.")
        with self._logging_failure("drift"):
            self._engine.restore(snapshot)
        self._failed_at.clear()
        return max(filter(None, times), default=None)

    def _begin(self) -> None:
        writes, waiting = self._copy(whole=self._scrub), self._waiting
        self._due, self._scrub, self._waiting = False, False, []
        if writes or waiting:
            self._saving = self._worker.submit(self._write, writes)
            self._saving.add_done_callback(
                lambda done: self._call_soon(partial(self._end, waiting, done.result()))
            )

    def _end(self, waiting: list[Saved], not_deleted: list[str]) -> None:
        self._saving = None
        if self._due:
            self._begin()
        for tell in waiting:
            tell(not_deleted)

    def _copy(self, whole: bool) -> dict[str, _Write]:
        """Copy what is to be written, for each part that has anything."""
        writes = {name: self._copy_part(name, whole) for name in self._store.checkpoints}
        if self._engine.take_unsaved() or whole or self._new_past or "drift" in self._failed_at:
            writes["drift"] = partial(self._save_drift, self._engine.snapshot(), self._new_past)
            self._new_past = []
        return {name: write for name, write in writes.items() if write}

    def _copy_part(self, name: str, whole: bool) -> _Write | None:
        if not whole and time.monotonic() < self._failed_at.get(name, -math.inf) + _RETRY_SECONDS:
            return None
        part, files = self._engine.stateful_parts()[name], self._store.checkpoints[name]
        now = time.time()
        changes = part.changes(now) if files.takes_changes and not whole else None
        if changes == {}:
            return None
        write = files.append if changes else files.scrub if self._scrub else files.replace
        content = (changes or part.snapshot()) | {"time": now}
        part.mark_saved(whole=not changes)
        return partial(write, content)

    def _write(self, writes: dict[str, _Write]) -> list[str]:
        not_deleted = []
        for name, write in writes.items():
            with self._logging_failure(name):
                not_deleted += write() or []
                self._failed_at.pop(name, None)
        return not_deleted

    def _save_drift(self, snapshot: dict[str, Any], entries: list[dict[str, Any]]) -> None:
        self._unwritten_past.extend(entries)
        self._store.drift.save(snapshot, self._unwritten_past)
        self._unwritten_past.clear()

    @contextmanager
    def _logging_failure(self, part: str) -> Iterator[None]:
        event = f"{'drift' if part == 'pending' else part}_not_kept"
        try:
            yield
        except Exception as error:  # such as running out of memory; the stream can carry on
            self._failed_at[part] = time.monotonic()
            if self._complaints.allows(time.monotonic()):
                fault = None if isinstance(error, Refused) else error
                log.warning(event, message=str(error), exc_info=fault)


_KEPT_IN_THE_PAST = (DriftReported, AlarmChanged)


def _upgraded(saved: list[dict[str, Any]], drift: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Format version 1 kept the pending results one level down, beside a field of drift's."""
    if "recent" not in saved[0]:
        return saved
    if drift and drift["era"] == saved[0]["era"]:
        drift.setdefault("first_number", saved[0]["first_number"])
    return [saved[0]["recent"]]
