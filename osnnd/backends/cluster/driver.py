"""The search actors, as Ray's driver sees them. Several threads call this at once."""

import logging
import math
import time
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError

from osnnd import __version__
from osnnd.backends.cluster.driver_process import ClusterStatus, cause_of
from osnnd.backends.cluster.shards import Candidates, ShardData
from osnnd.backends.cluster.worker import SearchWorker
from osnnd.config.schema import Compute
from osnnd.core.types import Floats

_SILENCE_SECONDS = 2.0  # Ray itself takes far longer to give up on a node
_GLANCE_SECONDS = 0.1
_REHIRE_SECONDS = 5.0
_INLINE_BYTES = 100_000  # Ray would store a larger argument anew for each call


@dataclass(eq=False)
class _Seat:
    """One replica of one shard."""

    actor: Any
    hired: float
    models: set[str] = field(default_factory=set)  # those that it is ready to search
    answers: bool = False
    question: tuple[Any, float] | None = None  # a `keep_only` under way, and when it was sent
    loads: dict[str, Any] = field(default_factory=dict)
    searches: set[Any] = field(default_factory=set)

    def give_up(self) -> None:
        self.answers, self.models = False, set()


class Driver:
    def connect(self, settings: Compute) -> None:
        ray.init(settings.address, log_to_driver=False, logging_level=logging.ERROR)
        self._threads = settings.threads or 1
        cpus, workers = ray.cluster_resources().get("CPU", 0), settings.shards * settings.replicas
        # On a small cluster the workers share cores; otherwise some would never be placed.
        crowded = 0 < cpus < workers * self._threads
        self._actor_class = ray.remote(
            num_cpus=1 / math.ceil(workers / cpus) if crowded else self._threads,
            max_restarts=-1,
            scheduling_strategy="SPREAD",
            concurrency_groups={"loading": 1, "upkeep": 1},
        )(SearchWorker)
        self._shards = [
            [self._hire() for _ in range(settings.replicas)] for _ in range(settings.shards)
        ]

    def survey(self, wanted: set[str]) -> ClusterStatus:
        """Have the workers drop all other models, and find out which of these they lack."""
        seats = [seat for replicas in self._shards for seat in replicas]
        survey, now = ClusterStatus(), time.monotonic()
        for seat in seats:
            self._note_loads(seat, survey)
            if not seat.question:
                asking = seat.actor.keep_only.options(concurrency_group="upkeep")
                seat.question = asking.remote(wanted), now
        questions = [seat.question[0] for seat in seats if seat.question]
        ray.wait(questions, num_returns=len(questions), timeout=_GLANCE_SECONDS)
        for shard, replicas in enumerate(self._shards):
            for place, seat in enumerate(replicas):
                if not self._note_answer(seat, survey) and now - seat.hired > _REHIRE_SECONDS:
                    survey.deaths |= dict.fromkeys(seat.loads, survey.trouble or "it ended")
                    replicas[place] = self._hire()
                # A model too large for it may be why it is silent, so that load must end first.
                survey.unready |= wanted & set(seat.loads)
                if seat.answers:
                    survey.workers += 1
                    survey.unready |= wanted - seat.models
                    survey.lacking |= {(shard, m) for m in wanted - seat.models - set(seat.loads)}
        return survey

    def load(self, shard: int, model: str, cut: ShardData) -> None:
        """Start to load it wherever it is lacking. Later surveys tell how that went."""
        stored = ray.put(cut)
        for seat in self._shards[shard]:
            if seat.answers and model not in seat.models and model not in seat.loads:
                loading = seat.actor.load.options(concurrency_group="loading")
                seat.loads[model] = loading.remote(model, stored)

    def search(self, model: str, queries: Floats) -> tuple[list[Candidates], bool] | None:
        """Each shard's part, and whether any took a second try. None if a shard has no worker."""
        argument = ray.put(queries) if queries.nbytes > _INLINE_BYTES else queries
        parts: dict[int, Candidates] = {}
        for attempt in range(len(self._shards[0])):
            ready = {
                shard: [seat for seat in replicas if model in seat.models]
                for shard, replicas in enumerate(self._shards)
                if shard not in parts
            }
            if not all(ready.values()):
                return None
            calls = []
            for shard, replicas in ready.items():
                seat = min(replicas, key=lambda seat: len(seat.searches))
                seat.searches.add(call := seat.actor.search.remote(model, argument))
                calls.append((shard, seat, call))
            for shard, seat, call in calls:
                if part := self._result(seat, call):
                    parts[shard] = part
            if len(parts) == len(self._shards):
                return list(parts.values()), attempt > 0
        return None

    def _hire(self) -> _Seat:
        return _Seat(self._actor_class.remote(__version__, self._threads), time.monotonic())

    def _result(self, seat: _Seat, call: Any) -> Candidates | None:
        """A search may take any time, so long as its worker shows signs of life."""
        try:
            while seat.answers:
                if ray.wait([call], timeout=_GLANCE_SECONDS)[0]:
                    found: Candidates = ray.get(call)
                    return found
        except RayError:  # it died, or came back without the model
            seat.give_up()
        finally:
            seat.searches.discard(call)
        return None

    def _note_loads(self, seat: _Seat, survey: ClusterStatus) -> None:
        for model, call in list(seat.loads.items()):
            if _is_done(call):
                del seat.loads[model]
                try:
                    ray.get(call)
                except RayTaskError as error:
                    survey.failures[model] = cause_of(error)
                except RayError as error:  # such as when it is killed for want of memory
                    survey.deaths[model] = cause_of(error)
                    seat.give_up()

    def _note_answer(self, seat: _Seat, survey: ClusterStatus) -> bool:
        """Returns False if Ray will not restart this actor."""
        assert seat.question
        call, asked = seat.question
        if not _is_done(call):
            if time.monotonic() - asked > _SILENCE_SECONDS:
                seat.give_up()
            return True
        seat.question = None
        try:
            seat.models, seat.answers = ray.get(call), True
        except RayError as error:
            seat.give_up()
            survey.trouble = cause_of(error)
            return not isinstance(error, ActorDiedError)
        return True


def _is_done(call: Any) -> bool:
    return bool(ray.wait([call], timeout=0)[0])
