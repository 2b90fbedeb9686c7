"""Keep drift, pending results and groups on disk, without ever making the loop wait for it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from osnnd.daemon.logs import log
from osnnd.engine import Engine
from osnnd.errors import Refused
from osnnd.store import Store
from osnnd.store.drift import MAX_PAST
from osnnd.throttle import Throttle

CHECKPOINT_SECONDS = 2.0  # a crash loses this much, and what a checkpoint takes to write

_FIGURES = ("aks", "aus", "na", "known_truths", "unknown_truths", "unknown_share", "vectors")
_RETRY_SECONDS = 10.0  # after a failure, since each try copies the whole part

_Write: TypeAlias = Callable[[], list[str] | None]
Saved: TypeAlias = Callable[[list[str]], None]
"""Told when a checkpoint has ended, with any old files that should have gone and did not."""


class Checkpointer:
    """The loop's thread copies what has changed, and a worker writes it."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self.past: deque[dict[str, Any]] = deque(maxlen=MAX_PAST)
        """Reports, alarms and their ends, oldest first."""
        self.stopped_cleanly = False
        """Set it before `close`, unless the daemon has crashed."""
        self._last_checkpoint: float | None = None  # of the run before
        self._store = store
        self._engine = engine
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="checkpoints")
        self._saving: Future[list[str]] | None = None
        self._due = self._scrub = False
        self._waiting: list[Saved] = []  # for the next checkpoint
        self._waiting_for_this: list[Saved] = []
        self._new_past: list[dict[str, Any]] = []
        self._unwritten_past: deque[dict[str, Any]] = deque(maxlen=MAX_PAST)  # the worker's
        self._failed_at: dict[str, float] = {}  # by part, until it is written again
        self._truths_saved = 0
        self._complaints = Throttle(per_second=1 / 600, burst=3)
        self._restore()

    @property
    def behind(self) -> bool:
        """Whether `work` should be called again soon."""
        news = self._engine.monitor.worth_saving or self._new_past
        return bool(self._due or news or self._waiting_for_this)

    @property
    def is_awaited(self) -> bool:
        return bool(self._waiting or self._waiting_for_this)

    def last_run(self) -> dict[str, Any]:
        """How the run before this one ended, for `status`."""
        if unclean := self._store.was_left_running:
            log.warning("unclean_stop", last_checkpoint=self._last_checkpoint)
        return {"unclean": unclean, "last_checkpoint": self._last_checkpoint}

    def note(self, body: dict[str, Any]) -> None:
        """Add a message of the drift topic to the past."""
        keys = ("kind", "model", *_FIGURES) if body["kind"] == "report" else body
        entry = {"time": time.time(), **{key: body[key] for key in keys}}
        self.past.append(entry)
        self._new_past.append(entry)

    def request(self, then: Saved | None = None, scrub: bool = False) -> None:
        """Ask for a checkpoint. To scrub is to leave nothing on disk that has been forgotten."""
        self._due, self._scrub = True, self._scrub or scrub
        if then:
            self._waiting.append(then)

    def work(self) -> None:
        """Once the last checkpoint has ended, begin one if there is cause."""
        if not self.behind or (self._saving and not self._saving.done()):
            return
        waiting, self._waiting_for_this = self._waiting_for_this, []
        for tell in waiting:
            tell(self._saving.result() if self._saving else [])
        if self.behind:
            self._begin(whole=self._scrub)

    def close(self) -> None:
        if self._saving:
            self._saving.result()
        self._engine.monitor.worth_saving = True
        self._begin(whole=True)
        self._worker.shutdown()
        if self.stopped_cleanly and not self._failed_at:
            self._store.mark_running(False)

    def _restore(self) -> None:
        times = []
        for name, files in self._store.checkpoints.items():
            with self._logging_failure(name):
                saved, cut_short = files.load()
                if saved:
                    self._engine.stateful[name].restore(saved, time.time())
                    times.append(saved[-1].get("time"))
                if cut_short:
                    raise Refused("storage", f"The end of {files.paths[1]} is damaged or missing.")
        with self._logging_failure("drift"):
            snapshot, past = self._store.drift.load()
            self.past.extend(past)
            if snapshot:
                self._engine.restore(snapshot)
        self._last_checkpoint = max(filter(None, times), default=None)
        self._failed_at.clear()

    def _begin(self, whole: bool) -> None:
        writes = {name: self._write_of(name, whole) for name in self._store.checkpoints}
        monitor = self._engine.monitor
        stale = monitor.truths != self._truths_saved or "drift" in self._failed_at
        if stale or monitor.worth_saving or self._new_past:
            writes["drift"] = partial(self._save_drift, self._engine.snapshot(), self._new_past)
        monitor.worth_saving, self._truths_saved, self._new_past = False, monitor.truths, []
        self._due = self._scrub = False
        self._waiting_for_this, self._waiting = self._waiting, []
        needed = {name: write for name, write in writes.items() if write}
        self._saving = self._worker.submit(self._write, needed) if needed else None

    def _write_of(self, name: str, whole: bool) -> _Write | None:
        """Copy what is to be written of one part."""
        if not whole and time.monotonic() < self._failed_at.get(name, -math.inf) + _RETRY_SECONDS:
            return None
        part, files, now = self._engine.stateful[name], self._store.checkpoints[name], time.time()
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
        event = "groups_not_kept" if part == "groups" else "drift_not_kept"
        try:
            yield
        except Exception as error:  # such as running out of memory; the stream can carry on
            self._failed_at[part] = time.monotonic()
            if self._complaints.allows(time.monotonic()):
                fault = None if isinstance(error, Refused) else error
                log.warning(event, message=str(error), exc_info=fault)
