"""What waits for one receiver, in memory and in order."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from osnnd.daemon.transports.notifying.notification import Notification

MOST_EVENTS = 10_000
MOST_BYTES = 64 << 20


class Backlog:
    """It is bounded in number, bytes and age. The oldest go first, and are counted."""

    def __init__(
        self, keep_seconds: float, on_removed: Callable[[str], None] | None = None
    ) -> None:
        self.delivered = self.dropped = 0
        self._keep_seconds, self._on_removed = keep_seconds, on_removed
        self._waiting = OrderedDict[str, Notification]()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Notification]:
        return iter(self._waiting.values())

    def add(self, notifications: Iterable[Notification]) -> None:
        for one in notifications:
            self._waiting[one.id] = one
            self._bytes += len(one.data)
            while len(self) > MOST_EVENTS or self._bytes > MOST_BYTES:
                self.give_up(next(iter(self)))

    def expire(self, now: float) -> None:
        while self and (oldest := next(iter(self))).time < now - self._keep_seconds:
            self.give_up(oldest)

    def mark_delivered(self, one: Notification) -> None:
        self.delivered += self._remove(one)

    def give_up(self, one: Notification) -> None:
        self.dropped += self._remove(one)

    def erase(self, is_erased: Callable[[str], bool]) -> None:
        is_erased = cache(is_erased)
        self._change(lambda one: one.without(is_erased))

    def forget_strangers(self) -> None:
        self._change(Notification.without_strangers_echoes)

    def _change(self, cleaned: Callable[[Notification], Notification | None]) -> None:
        for one in list(self):
            if (clean := cleaned(one)) is None:
                self._remove(one)
            else:
                self._waiting[one.id] = clean
                self._bytes += len(clean.data) - len(one.data)

    def _remove(self, one: Notification) -> bool:
        """It may have been pushed out or erased while it was being sent."""
        if removed := self._waiting.pop(one.id, None):
            self._bytes -= len(removed.data)
            if self._on_removed:
                self._on_removed(one.id)
        return removed is not None
