"""Keep the outbox like the backlogs. Posting reads only those, so a failed disk stops nothing."""

import sqlite3
import time
from collections.abc import Sequence

from osnnd.daemon.logs import log
from osnnd.daemon.transports.notifying.backlog import Backlog
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.store.outbox import Outbox, Row

_RETRY_SECONDS = 5.0


class Saver:
    """After a write has failed, the next one writes everything anew."""

    def __init__(self, outbox: Outbox) -> None:
        self.error: str | None = None
        self._outbox = outbox
        self._backlogs: dict[str, Backlog] = {}
        self._removed: list[str] = []
        self._retry_at = 0.0

    def backlog_for(self, key: str, keep_seconds: float) -> Backlog:
        self._backlogs[key] = Backlog(keep_seconds, self._removed.append)
        return self._backlogs[key]

    def load(self) -> None:
        """What waited for a webhook that is no longer configured is dropped."""
        if (rows := self._outbox.load()) is None:
            log.warning("outbox_damaged", path=str(self._outbox.path))
        orphans = 0
        for key, message_id, topic, made, data in rows or ():
            if key in self._backlogs:
                self._backlogs[key].add([Notification(message_id, topic, made, data)])
            else:
                orphans += 1
        if orphans:
            log.warning("outbox_orphans_dropped", messages=orphans)
        if orphans or not rows:
            self.save_all()

    def add(self, key: str, notifications: list[Notification]) -> None:
        """Call it before they join their backlog."""
        if not self.error:
            self._write([(key, *one) for one in notifications])

    def catch_up(self, at_once: bool = False) -> None:
        """Messages that have left are deleted together, since a write for each would be slow."""
        if self.error and (at_once or time.monotonic() >= self._retry_at):
            self.save_all()
        elif self._removed and not self.error:
            self._write()
        self._removed.clear()

    def rows(self) -> list[Row]:
        return [(key, *one) for key, backlog in self._backlogs.items() for one in backlog]

    def save_all(self) -> list[str]:
        """Returns the file, if it is still as it was."""
        self._removed.clear()
        try:
            self._outbox.replace(self.rows())
            self.error = None
        except (OSError, sqlite3.Error) as error:
            self._failed(error)
        return [str(self._outbox.path)] if self.error and self._outbox.path.exists() else []

    def _write(self, added: Sequence[Row] = ()) -> None:
        try:
            self._outbox.update(added, self._removed)
        except (OSError, sqlite3.Error) as error:
            self._failed(error)
        self._removed.clear()

    def _failed(self, error: Exception) -> None:
        reason = getattr(error, "strerror", None) or error
        message = (
            f"Cannot write {self._outbox.path}: {reason}. Free some space or make it writable."
        )
        if not self.error:
            log.warning("outbox_failed", message=message)
        self.error, self._retry_at = message, time.monotonic() + _RETRY_SECONDS
