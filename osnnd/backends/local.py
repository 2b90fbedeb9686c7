"""Search in the daemon's own process."""

import os
from typing import Any

from threadpoolctl import threadpool_limits

from osnnd.core.neighbours import Neighbours
from osnnd.core.types import Floats
from osnnd.model import Model

_MOST_CHOSEN_THREADS = 8


class LocalBackend:
    def __init__(self, threads: int) -> None:
        # One core is left to ZeroMQ's own thread and to loading models.
        self._threads = threads or max(1, min(_MOST_CHOSEN_THREADS, _usable_cores() - 1))
        threadpool_limits(self._threads)

    def prepare(self, model: Model) -> None:
        """Do everything slow that a first search would do. Safe to call off the loop."""
        model.answer(model.search(model.rows[:1]))
        _ = model.id, model.code_of

    def search(self, model: Model, vectors: Floats) -> Neighbours:
        return model.search(vectors)

    def status(self) -> dict[str, Any]:
        return {"backend": "local", "threads": self._threads}


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
