"""The one thread that touches the journal's file. It does its jobs in the order of the calls."""

import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from osnnd.config import schema
from osnnd.daemon.logs import log
from osnnd.errors import Refused
from osnnd.store.journal import Batch, Entry, JournalFile
from osnnd.throttle import Throttle

T = TypeVar("T")

_GATHERING_SECONDS = 0.25  # a crash loses this much; a transaction for each entry would be slow
_MOST_WAITING_BYTES = 32 << 20
_ENTRY_BYTES = 400  # that Python takes, beside the body


class Writer:
    """Only the loop's thread adds entries. Each count is changed by one thread alone."""

    def __init__(self, file: JournalFile, settings: schema.Journal) -> None:
        self.written = self.pushed_out = 0
        self.error: str | None = None
        self._not_queued = self._not_written = 0
        self._file = file
        self._settings = settings
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="journal")
        self._lock = threading.Lock()
        self._batch: Batch | None = None  # which the worker has yet to take
        self._batch_is_due = threading.Event()
        self._queued_bytes = self._done_bytes = 0
        self._complaints = Throttle(per_second=1 / 600, burst=3)

    @property
    def dropped(self) -> int:
        return self._not_queued + self._not_written

    @property
    def has_room(self) -> bool:
        return self._queued_bytes - self._done_bytes < _MOST_WAITING_BYTES

    def add(self, more: Batch) -> None:
        self._queued_bytes += _size(more.entries)
        with self._lock:
            if self._batch is None:
                self._batch, self._batch_is_due = Batch([], []), threading.Event()
                self._worker.submit(self._write, self._batch, self._batch_is_due)
            self._batch.entries.extend(more.entries)
            self._batch.founders.extend(more.founders)

    def count_dropped(self, count: int) -> None:
        self._not_queued += count

    def submit(self, job: Callable[[JournalFile], T]) -> Future[T]:
        """It sees every entry that was added before. A failure of the file becomes `Refused`."""
        self._end_batch()
        return self._worker.submit(self._run, job)

    def expire(self) -> None:
        def job(file: JournalFile) -> None:
            before = time.time() - self._settings.keep_seconds
            self.pushed_out += file.expire(before, self._settings.max_bytes)

        self.submit(job)

    def close(self) -> None:
        self._end_batch()
        self._worker.shutdown()

    def _end_batch(self) -> None:
        with self._lock:
            self._batch = None
            self._batch_is_due.set()

    def _write(self, batch: Batch, is_due: threading.Event) -> None:
        is_due.wait(_GATHERING_SECONDS)
        with self._lock:
            self._batch = None if self._batch is batch else self._batch
        try:
            self.pushed_out += self._run(lambda file: file.add(batch, self._settings.max_bytes))
            self.written, self.error = self.written + len(batch.entries), None
        except Refused:
            self._not_written += len(batch.entries)
        finally:
            self._done_bytes += _size(batch.entries)

    def _run(self, job: Callable[[JournalFile], T]) -> T:
        try:
            return job(self._file)
        except (OSError, sqlite3.Error) as error:
            self.error = (
                f"Cannot use {self._file.path}: {getattr(error, 'strerror', None) or error}. "
                "Free some space, or move the file away if it is damaged."
            )
            if self._complaints.allows(time.monotonic()):
                log.warning("journal_failed", message=self.error)
            raise Refused("storage", self.error) from error


def _size(entries: list[Entry]) -> int:
    return sum(len(entry.pictured or entry.body) for entry in entries) + _ENTRY_BYTES * len(entries)
