"""Give grouping its share of the loop's time, and no more."""

import time

_SHARE_OF_WORK, _SHARE_OF_REST = 0.05, 0.15  # under a fifth, with room for what was saved up
_MOST_CREDIT = 0.25  # seconds, so that a short rush of unknown vectors is grouped whole


class TimeBudget:
    """Credit in CPU seconds. Call `earn` before a piece of work, and `charge` during and after."""

    def __init__(self) -> None:
        self._credit = _MOST_CREDIT
        self._earned_until = time.monotonic()
        self._charged_until = time.thread_time()
        self._other_work = self._other_work_earned = 0.0

    @property
    def has_plenty(self) -> bool:
        return self._credit >= _MOST_CREDIT / 2

    def count_other_work(self, seconds: float) -> None:
        """For one other thread, which works in the loop's place."""
        self._other_work += seconds

    def earn(self, input_waits: bool) -> None:
        """Answers come first, so a busy loop earns less. While input waits, no time is rest."""
        now, worked, other = time.monotonic(), time.thread_time(), self._other_work
        work = worked - self._charged_until + other - self._other_work_earned
        rest = 0.0 if input_waits else max(0.0, now - self._earned_until - work)
        earned = _SHARE_OF_WORK * work + _SHARE_OF_REST * rest
        self._credit = min(_MOST_CREDIT, self._credit + earned)
        self._earned_until, self._charged_until, self._other_work_earned = now, worked, other

    def charge(self) -> bool:
        """Pay for the work so far. Returns whether any credit is left."""
        now = time.thread_time()
        self._credit -= now - self._charged_until
        self._charged_until = now
        return self._credit > 0
