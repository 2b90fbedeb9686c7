"""The daemon's side of the cluster."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from osnnd.backends.cluster.driver_process import DriverLost
from osnnd.backends.cluster.reconciler import Reconciler
from osnnd.backends.cluster.shards import merge
from osnnd.backends.local import LocalBackend
from osnnd.config.schema import Compute
from osnnd.core.rows import compact_copy
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats
from osnnd.model import Model


class RayBackend(LocalBackend):
    """Searches on the cluster while it is healthy, and in this process while it is not."""

    def __init__(self, settings: Compute) -> None:
        super().__init__(settings.threads)
        self.blocks_in_flight = 2 * settings.replicas + 1  # so that each worker has one waiting
        self._settings = settings
        self._reconciler = Reconciler(settings, callers=self.blocks_in_flight)
        self._in_flight = ThreadPoolExecutor(self.blocks_in_flight, thread_name_prefix="cluster")
        self._counts = {"remote_blocks": 0, "local_blocks": 0, "retried": 0}
        self._counting, self._searching_here = threading.Lock(), threading.Lock()

    def prepare(self, model: Model) -> None:
        _ = model.gallery  # built in this thread, so that a refusal reaches the caller
        self._reconciler.want(model)
        super().prepare(model)
        if self._serving:  # at a start, a refusal here would be taken for a damaged model
            self._reconciler.wait_for(model)

    def begin_serving(self) -> None:
        super().begin_serving()
        for model in self._reconciler.wanted:
            self._reconciler.wait_for(model)

    def keep_only(self, models: list[Model]) -> None:
        self._reconciler.keep_only(models)

    def submit(self, model: Model, vectors: Floats) -> Future[Neighbours]:
        return self._in_flight.submit(self._search_anywhere, model, vectors)

    def status(self) -> dict[str, Any]:
        return {
            **super().status(),
            **self._settings.model_dump(include={"backend", "shards", "replicas"}),
            **self._counts,
            "workers": self._reconciler.workers,
        }

    def close(self) -> None:
        self._reconciler.close()
        self._in_flight.shutdown(cancel_futures=True)

    def _search_anywhere(self, model: Model, vectors: Floats) -> Neighbours:
        queries = compact_copy(model.scaled(vectors))
        try:
            answered = self._reconciler.call("search", model.id, queries)
        except DriverLost:
            answered = None
        parts, retried = answered or (None, True)
        with self._counting:
            self._counts["remote_blocks" if parts else "local_blocks"] += 1
            self._counts["retried"] += retried
        if parts:
            return merge(parts, model.gallery, model.rule, len(vectors))
        with self._searching_here:
            return self.search(model, vectors)
