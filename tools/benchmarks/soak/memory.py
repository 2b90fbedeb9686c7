"""Follow one process's memory, and tell whether it is flat once the bounded stores are full."""

import time

import numpy as np

from osnnd.engine.tracks.ended import MOST_ENDED
from osnnd.limits import MAX_HISTORY

SMALL_BOUNDS = {
    "feedback__max_pending": 20_000,
    "groups__max_vectors": 500,
    "journal__max_bytes": 4 << 20,
    "learn__waiting_bytes": 2 << 20,
    "learn__rows_per_class": 10,
}
MOST_GROWTH = 0.02
_FEWEST_SAMPLES = 150


class Memory:
    """It compares medians, since each swap and erasure moves the memory up or down for a while."""

    def __init__(self):
        self._began = time.monotonic()
        self._filled = {}  # whether each store has been full
        self._samples = []  # since then, the minute and the megabytes

    def note(self, status, swaps, megabytes):
        now = {
            "pending results": status["feedback"]["expired"] > 0,
            "unknown vectors": status["groups"]["kept"] >= SMALL_BOUNDS["groups__max_vectors"],
            "ended tracks": status["tracks"]["ended"] > MOST_ENDED,
            "vectors for learning": status["learn"]["dropped"]["vectors"] > 0,
            "journal": status["journal"]["pushed_out"] > 0,
            "outbox": status["webhooks"][0]["dropped"] > 0,
            "history": swaps > MAX_HISTORY,
        }
        self._filled = {store: full or self._filled.get(store) for store, full in now.items()}
        if all(self._filled.values()):
            self._samples.append(((time.monotonic() - self._began) / 60, megabytes))

    def judge(self, tally):
        """Returns a line for the report."""
        unfilled = [store for store, full in self._filled.items() if not full]
        is_enough = len(self._samples) >= _FEWEST_SAMPLES
        if not tally.require(is_enough, "runs too short to judge memory", "not full:", unfilled):
            return "not judged"
        minutes, megabytes = np.array(self._samples).T
        thirds = [np.median(third) for third in np.array_split(megabytes, 3)]
        tally.require(thirds[-1] <= thirds[0] * (1 + MOST_GROWTH), "memory that grows", *thirds)
        return (
            f"{', '.join(f'{third:.1f}' for third in thirds)} MB in the thirds of minutes "
            f"{minutes[0]:.1f} to {minutes[-1]:.1f}, with {megabytes.max():.0f} MB at most"
        )
