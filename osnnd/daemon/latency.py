"""How long vectors take from their arrival to their results."""

from bisect import bisect_left


class Latency:
    """A histogram. `counts` has one place for each of `BOUNDS`, and one for all that is slower."""

    BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)

    def __init__(self) -> None:
        self.counts = [0] * (len(self.BOUNDS) + 1)
        self.seconds = 0.0

    def add(self, seconds: float, vectors: int) -> None:
        self.counts[bisect_left(self.BOUNDS, seconds)] += vectors
        self.seconds += max(0.0, seconds) * vectors
