"""A limit on how often something may be said."""


class Throttle:
    """Allows a burst, then a steady rate."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._allowance = float(burst)
        self._asked_at = 0.0

    def allows(self, now: float) -> bool:
        earned = max(0.0, now - self._asked_at) * self._per_second
        self._allowance, self._asked_at = min(self._burst, self._allowance + earned), now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True
