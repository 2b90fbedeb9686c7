"""Search in the daemon's own process."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from osnnd.core.compiling import KERNEL, Compilation
from osnnd.core.gallery import Gallery
from osnnd.core.search import kernel
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.threads import usable_cores
from osnnd.core.types import Floats
from osnnd.model import Model

_MOST_CHOSEN_THREADS = 8
_SMALL_WORK = 1e5  # for each query; below this, BLAS is too fast for a compile to be worth it


class LocalBackend:
    """Answers at once, in `threads` threads. With 0, it chooses how many."""

    def __init__(self, threads: int) -> None:
        # One core is left to ZeroMQ's own thread and to loading models.
        self._threads = threads or max(1, min(_MOST_CHOSEN_THREADS, usable_cores() - 1))
        self._serving = False
        threadpool_limits(1)  # the threads are ours; BLAS must not add its own to each

    def adopt(self, model: Model) -> Model:
        return model

    def prepare(self, model: Model) -> None:
        compiled = should_use_kernel(model.gallery)
        if compiled and self._serving and not kernel.is_ready():
            Compilation(KERNEL).wait()
        if self._serving and not model.rule.is_compiled():
            rules = "osnnd.core.rules"
            Compilation(f"import {rules}; {rules}.warm_up({model.rule.name!r})").wait()
        model.gallery.settle(compiled, model.rule.nearest_rows)
        model.answer(model.search(np.ones((1, model.header.dim))))
        _ = model.id, model.code_of, model.ids_of(np.zeros(0, int))

    def begin_serving(self) -> None:
        """From now on nothing is compiled in this process, where that would hold up the loop."""
        if kernel.is_ready() or not kernel.can_be_cached():
            kernel.warm_up()
        self._serving = True

    def keep_only(self, models: list[Model]) -> None:
        """A model's index goes with the model."""

    def search(self, model: Model, vectors: Floats) -> Neighbours:
        return model.search(vectors, threads=self._threads)

    def status(self) -> dict[str, Any]:
        return {"backend": "local", "threads": self._threads}

    def close(self) -> None:
        """Nothing is open."""


def should_use_kernel(gallery: Gallery) -> bool:
    return gallery.work_a_query > _SMALL_WORK or kernel.is_ready()
