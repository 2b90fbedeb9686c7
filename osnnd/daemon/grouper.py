"""Give grouping its share of the loop's time, and no more."""

import time

import numpy as np

from osnnd.backends import Backend
from osnnd.daemon.logs import log
from osnnd.engine import Engine
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.throttle import Throttle
from osnnd.wire.events import Event

_SHARE_OF_WORK, _SHARE_OF_REST = 0.05, 0.15  # under a fifth, with room for what was saved up
_MOST_CREDIT = 0.25  # seconds, so that a short burst is grouped whole
_REVIEW_WORK = 1e8  # multiplications a step: a few milliseconds


class Grouper:
    def __init__(self, engine: Engine, backend: Backend) -> None:
        self.is_reviewing = True
        """Set it when the model changes. It is cleared once that has judged every kept vector."""
        self._kept = engine.kept
        self._backlog = engine.intake.backlog
        self._backend = backend
        self._credit = _MOST_CREDIT
        self._earned_until = time.monotonic()
        self._charged_until = time.thread_time()
        self._complaints = Throttle(per_second=1 / 60, burst=1)

    def sort(self) -> list[Event]:
        """Returns the news of groups."""
        skipped = self._kept.skipped
        self.earn()
        news = self._kept.sort(self._has_time, time.time())
        self._has_time()
        if self._kept.skipped > skipped and self._complaints.allows(time.time()):
            log.warning("groups_sampling", sorted=self._kept.sorted, skipped=self._kept.skipped)
        return news

    def review(self) -> None:
        """Let the model judge some vectors that are older than it. New ones get the time first."""
        self.earn()
        if self._credit < _MOST_CREDIT / 2:
            return
        groups = self._kept.groups
        affordable = _REVIEW_WORK / max(1, groups.model.gallery.work_a_query)
        stale = groups.stale()
        if len(slots := stale[: int(np.clip(affordable, 16, MAX_BLOCK_ROWS))]):
            found = self._backend.search(groups.model, groups.pool.vectors[slots])
            groups.pool.judge(slots, groups.model, found)
        self.is_reviewing = len(slots) < len(stale)
        self._has_time()

    def earn(self) -> None:
        """Answers come first, so a busy loop gives less. While input waits, no time is rest."""
        now, worked = time.monotonic(), time.thread_time()
        work = worked - self._charged_until
        rest = 0.0 if self._backlog else now - self._earned_until - work
        earned = _SHARE_OF_WORK * work + _SHARE_OF_REST * rest
        self._credit = min(_MOST_CREDIT, self._credit + earned)
        self._earned_until, self._charged_until = now, worked

    def _has_time(self) -> bool:
        """Charges for the work so far."""
        now = time.thread_time()
        self._credit -= now - self._charged_until
        self._charged_until = now
        return self._credit > 0
