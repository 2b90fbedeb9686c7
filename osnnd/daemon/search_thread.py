"""Search on a thread of its own, so that the loop can read, publish and record meanwhile."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from osnnd.backends import Backend
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats
from osnnd.model import Model

FEWEST_THREADED_ROWS = 256  # for fewer, the handover costs more than the loop could do meanwhile
_MOST_BLOCKS = 3  # so that the thread has work while the loop records one and groups its unknowns


class SearchThread:
    """Makes a local back end answer later. The thread tells `on_work` each search's CPU seconds."""

    def __init__(self, backend: Backend, on_work: Callable[[float], None]) -> None:
        self.blocks_in_flight = 1
        self._backend, self._on_work = backend, on_work
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="search")

    def submit(self, model: Model, vectors: Floats) -> Future[Neighbours]:
        # No block may follow a small one, or a trickle would never return to the loop's thread.
        self.blocks_in_flight = _MOST_BLOCKS if len(vectors) >= FEWEST_THREADED_ROWS else 1
        return self._thread.submit(self._search, model, vectors)

    def _search(self, model: Model, vectors: Floats) -> Neighbours:
        began = time.thread_time()
        found = self._backend.search(model, vectors)
        self._on_work(time.thread_time() - began)
        return found
