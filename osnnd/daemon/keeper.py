"""Keep drift and groups on disk, without ever making the loop wait for it."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from osnnd.daemon.logs import log
from osnnd.engine import Engine
from osnnd.engine.throttle import Throttle
from osnnd.errors import Refused
from osnnd.store import Store
from osnnd.store.drift import MAX_PAST

_FIGURES = ("aks", "aus", "na", "known_truths", "unknown_truths", "unknown_share", "vectors")


class Keeper:
    def __init__(self, store: Store, engine: Engine) -> None:
        self.past: deque[dict[str, Any]] = deque(maxlen=MAX_PAST)
        """Reports, alarms and their ends, oldest first."""
        self._store = store
        self._monitor = engine.monitor
        self._groups = engine.kept.groups
        self._unsaved: deque[dict[str, Any]] = deque(maxlen=MAX_PAST)
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="keeper")
        self._saving: Future[None] | None = None
        self._complaints = Throttle(per_second=1 / 600, burst=3)
        snapshot = pending = None
        with self._logging_failure():
            snapshot, past = store.drift.load()
            self.past.extend(past)
        with self._logging_failure():
            pending = store.pending.take()
        self._monitor.restore(snapshot, pending)
        with self._logging_failure("groups_not_kept"):
            if groups := store.groups.take():
                self._groups.restore(groups, time.time())

    def note(self, body: dict[str, Any]) -> None:
        """Add a message of the drift topic to the past."""
        keys = ("kind", "model", *_FIGURES) if body["kind"] == "report" else body
        entry = {"time": time.time(), **{key: body[key] for key in keys}}
        self.past.append(entry)
        self._unsaved.append(entry)

    @property
    def behind(self) -> bool:
        return self._monitor.worth_saving or bool(self._unsaved)

    def save_news(self) -> None:
        """Begin a save if there is news and the last save is over."""
        if self.behind and (self._saving is None or self._saving.done()):
            self._begin_save()

    def close(self) -> None:
        self._begin_save()
        self._worker.shutdown()
        with self._logging_failure():
            self._store.pending.save(self._monitor.pending_snapshot())
        if len(self._groups.pool):
            with self._logging_failure("groups_not_kept"):
                self._store.groups.save(self._groups.snapshot())

    def _begin_save(self) -> None:
        self._saving = self._worker.submit(self._save, self._monitor.snapshot(), [*self._unsaved])
        self._monitor.worth_saving = False
        self._unsaved.clear()

    def _save(self, snapshot: dict[str, Any], entries: list[dict[str, Any]]) -> None:
        with self._logging_failure():
            self._store.drift.save(snapshot, entries)

    @contextmanager
    def _logging_failure(self, event: str = "drift_not_kept") -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            if self._complaints.allows(time.monotonic()):
                log.warning(event, message=refusal.message)
