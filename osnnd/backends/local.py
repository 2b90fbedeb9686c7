"""Search in the daemon's own process."""

import math
from typing import Any

from threadpoolctl import threadpool_limits

from osnnd.core import kernel
from osnnd.core.neighbours import Neighbours
from osnnd.core.threads import usable_cores
from osnnd.core.types import Floats
from osnnd.model import Model

_MOST_CHOSEN_THREADS = 8


class LocalBackend:
    def __init__(self, threads: int) -> None:
        # One core is left to ZeroMQ's own thread and to loading models.
        self._threads = threads or max(1, min(_MOST_CHOSEN_THREADS, usable_cores() - 1))
        threadpool_limits(1)  # the threads are ours; BLAS must not add its own to each
        kernel.warm_up()

    def prepare(self, model: Model) -> None:
        """Do everything slow that a first search would do. Safe to call off the loop."""
        model.gallery.expect(math.inf)
        model.answer(model.search(model.rows[:1]))
        _ = model.id, model.code_of

    def search(self, model: Model, vectors: Floats) -> Neighbours:
        return model.search(vectors, threads=self._threads)

    def status(self) -> dict[str, Any]:
        return {"backend": "local", "threads": self._threads}
