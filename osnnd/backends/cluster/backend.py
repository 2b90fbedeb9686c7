"""The daemon's side of the cluster."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from osnnd.backends.cluster.gallery import ClusterGallery
from osnnd.backends.cluster.reconciler import Reconciler
from osnnd.backends.cluster.searcher import Searcher
from osnnd.backends.local import LocalBackend
from osnnd.config.schema import Compute
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats
from osnnd.model import Model


class RayBackend(LocalBackend):
    """Gives each model a gallery that is searched on the cluster."""

    def __init__(self, settings: Compute) -> None:
        super().__init__(settings.threads)
        self.blocks_in_flight = 2 * settings.replicas + 1  # so that each worker has one waiting
        self._settings = settings
        self._reconciler = Reconciler(settings, callers=self.blocks_in_flight + 1)  # and an edit
        self._searcher = Searcher(self._reconciler, settings.shards, self._threads)
        self._in_flight = ThreadPoolExecutor(self.blocks_in_flight, thread_name_prefix="cluster")
        self._first_models: list[Model] = []

    def adopt(self, model: Model) -> Model:
        if model.make_gallery:
            return model
        model.check_rows()
        return replace(model, make_gallery=partial(ClusterGallery, self._searcher))

    def prepare(self, model: Model) -> None:
        if self._serving:  # at a start, a refusal here would be taken for a damaged model
            self._send(model)

    def begin_serving(self) -> None:
        while self._first_models:
            self._send(self._first_models.pop())
        super().begin_serving()

    def keep_only(self, models: list[Model]) -> None:
        """Edits and learning search the operator's model, which shares its rows with the served."""
        galleries = [kept.gallery for model in models for kept in (model, model.base)]
        self._reconciler.keep_only([g.layout for g in galleries if isinstance(g, ClusterGallery)])
        if not self._serving:
            self._first_models = list(models)

    def submit(self, model: Model, vectors: Floats) -> Future[Neighbours]:
        return self._in_flight.submit(self.search, model, vectors)

    def status(self) -> dict[str, Any]:
        return {
            **super().status(),
            **self._settings.model_dump(include={"backend", "shards", "replicas"}),
            **self._searcher.counts,
            "workers": self._reconciler.workers,
            "held_rows": self._reconciler.held_rows,
            "sent_rows": self._reconciler.sent_rows,
        }

    def close(self) -> None:
        self._reconciler.close()
        self._in_flight.shutdown(cancel_futures=True)

    def _send(self, model: Model) -> None:
        if isinstance(model.gallery, ClusterGallery):  # a first enrolment is adopted only later
            model.gallery.send()
        super().prepare(model)
