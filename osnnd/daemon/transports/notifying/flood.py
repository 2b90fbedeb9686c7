"""Count the events that come too fast to be sent, and sum them up."""

from collections import Counter
from typing import Any

from osnnd.throttle import Throttle

_QUIET_SECONDS = 1.0  # a flood is over after this long without an event
_SUMMARY_SECONDS = 30.0  # while it lasts
_MOST_SOURCES = 20


class Flood:
    """The allowance of one topic. People get only summaries until a flood is over.

    Programs also get as many events as the allowance has regained, each second.
    """

    def __init__(self, per_minute: int, for_people: bool) -> None:
        self.is_on = False
        """While it is, events need only be counted."""
        self.total = 0
        self._allowance = Throttle(per_minute / 60, burst=per_minute)
        self._for_people = for_people
        self._count = self._unknown = 0
        self._sources = Counter[str]()
        self._first = self._last = 0.0

    def allows(self, now: float) -> bool:
        self.is_on = self.is_on or not self._allowance.allows(now)
        return not self.is_on

    def count(self, source: str | None, events: int, unknown: int, now: float) -> None:
        if not self._count:
            self._first = now
        self._last = now
        self.total += events
        self._count += events
        self._unknown += unknown
        if source is not None and (source in self._sources or len(self._sources) < _MOST_SOURCES):
            self._sources[source] += events

    def summary(self, now: float, at_once: bool) -> dict[str, Any] | None:
        """Call it each second. It gives what was counted, if that is due."""
        self.is_on &= self._for_people and self._count > 0
        if not self._count:
            return None
        if now - self._last >= _QUIET_SECONDS and self._allowance.allows(now):
            self.is_on = False
        elif now - self._first < _SUMMARY_SECONDS and not at_once:
            return None
        sources = dict(self._sources.most_common())
        summary = {"count": self._count, "unknown": self._unknown, "sources": sources}
        self._count, self._unknown, self._sources = 0, 0, Counter()
        return summary
