"""A rate limit for log lines and error events."""


class Throttle:
    """A token bucket: it allows `burst` events at once, and then `per_second`."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = float(burst)
        self._asked_at = 0.0

    def allows(self, now: float) -> bool:
        earned = max(0.0, now - self._asked_at) * self._per_second
        self._tokens, self._asked_at = min(self._burst, self._tokens + earned), now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
