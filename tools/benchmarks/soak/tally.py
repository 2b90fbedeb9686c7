"""What the soak has counted, and what went wrong."""

import sys
import threading
from collections import Counter

_MOST_SHOWN = 5  # of each kind


class Tally:
    """For any thread."""

    def __init__(self):
        self.counts, self.faults = Counter(), Counter()
        self._lock = threading.Lock()

    def count(self, what, number=1):
        with self._lock:
            self.counts[what] += number

    def require(self, holds, fault, *details):
        if not holds:
            with self._lock:
                self.faults[fault] += 1
            if self.faults[fault] <= _MOST_SHOWN:
                print(f"{fault}:", *details, file=sys.stderr, flush=True)
        return holds
