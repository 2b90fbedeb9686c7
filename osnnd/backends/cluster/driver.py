"""The search actors, as Ray's driver sees them."""

import logging
import math
import time
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError

from osnnd import __version__
from osnnd.backends.cluster.shards import ShardData
from osnnd.backends.cluster.status import ClusterStatus, cause_of
from osnnd.backends.cluster.worker import SearchWorker
from osnnd.config.schema import Compute
from osnnd.core.search.merge import Candidates
from osnnd.core.types import Floats

_SILENCE_SECONDS = 2.0  # Ray itself takes far longer to give up on a node
_WAIT_SECONDS = 0.1
_REPLACE_SECONDS = 5.0
_INLINE_BYTES = 100_000  # Ray would store a larger argument anew for each call


@dataclass(eq=False)
class _Replica:
    """One replica of one shard."""

    actor: Any
    started: float
    models: set[str] = field(default_factory=set)  # those that it is ready to search
    answers: bool = False
    heartbeat: tuple[Any, float] | None = None  # a `keep_only` under way, and when it was sent
    loads: dict[str, Any] = field(default_factory=dict)
    searches: set[Any] = field(default_factory=set)

    def mark_silent(self) -> None:
        self.answers, self.models = False, set()


class Driver:
    """Starts the replicas of each shard and sends them work. Several threads may call it."""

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
            concurrency_groups={"loading": 1, "heartbeat": 1},
        )(SearchWorker)
        self._shards = [
            [self._start_replica() for _ in range(settings.replicas)]
            for _ in range(settings.shards)
        ]

    def poll(self, wanted: set[str]) -> ClusterStatus:
        """Have the workers drop all other models, and find out which of these they lack."""
        all_replicas = [replica for replicas in self._shards for replica in replicas]
        status, now = ClusterStatus(), time.monotonic()
        for replica in all_replicas:
            self._note_loads(replica, status)
            if not replica.heartbeat:
                asking = replica.actor.keep_only.options(concurrency_group="heartbeat")
                replica.heartbeat = asking.remote(wanted), now
        heartbeats = [replica.heartbeat[0] for replica in all_replicas if replica.heartbeat]
        ray.wait(heartbeats, num_returns=len(heartbeats), timeout=_WAIT_SECONDS)
        for shard, replicas in enumerate(self._shards):
            for place, replica in enumerate(replicas):
                is_dead = not self._note_answer(replica, status)
                if is_dead and now - replica.started > _REPLACE_SECONDS:
                    status.deaths |= dict.fromkeys(replica.loads, status.trouble or "it ended")
                    replicas[place] = self._start_replica()
                # A model too large for it may be why it is silent, so that load must end first.
                status.unready |= wanted & set(replica.loads)
                if replica.answers:
                    status.workers += 1
                    status.unready |= wanted - replica.models
                    missing = wanted - replica.models - set(replica.loads)
                    status.lacking |= {(shard, model) for model in missing}
        return status

    def load(self, shard: int, model: str, data: ShardData) -> None:
        """Start to load it wherever it is lacking. Later polls tell how that went."""
        stored = ray.put(data)
        for replica in self._shards[shard]:
            if replica.answers and model not in replica.models and model not in replica.loads:
                loading = replica.actor.load.options(concurrency_group="loading")
                replica.loads[model] = loading.remote(model, stored)

    def search(self, model: str, queries: Floats) -> tuple[list[Candidates], bool] | None:
        """Each shard's part, and whether any took a second try. None if a shard has no worker."""
        argument = ray.put(queries) if queries.nbytes > _INLINE_BYTES else queries
        parts: dict[int, Candidates] = {}
        for attempt in range(len(self._shards[0])):
            ready = {
                shard: [replica for replica in replicas if model in replica.models]
                for shard, replicas in enumerate(self._shards)
                if shard not in parts
            }
            if not all(ready.values()):
                return None
            calls = []
            for shard, replicas in ready.items():
                replica = min(replicas, key=lambda replica: len(replica.searches))
                replica.searches.add(call := replica.actor.search.remote(model, argument))
                calls.append((shard, replica, call))
            for shard, replica, call in calls:
                if part := self._result(replica, call):
                    parts[shard] = part
            if len(parts) == len(self._shards):
                return list(parts.values()), attempt > 0
        return None

    def _start_replica(self) -> _Replica:
        return _Replica(self._actor_class.remote(__version__, self._threads), time.monotonic())

    def _result(self, replica: _Replica, call: Any) -> Candidates | None:
        """A search may take any time, so long as its worker shows signs of life."""
        try:
            while replica.answers:
                if ray.wait([call], timeout=_WAIT_SECONDS)[0]:
                    found: Candidates = ray.get(call)
                    return found
        except RayError:  # it died, or came back without the model
            replica.mark_silent()
        finally:
            replica.searches.discard(call)
        return None

    def _note_loads(self, replica: _Replica, status: ClusterStatus) -> None:
        for model, call in list(replica.loads.items()):
            if _is_done(call):
                del replica.loads[model]
                try:
                    ray.get(call)
                except RayTaskError as error:
                    status.failures[model] = cause_of(error)
                except RayError as error:  # such as when it is killed for want of memory
                    status.deaths[model] = cause_of(error)
                    replica.mark_silent()

    def _note_answer(self, replica: _Replica, status: ClusterStatus) -> bool:
        """Returns False if Ray will not restart this actor."""
        assert replica.heartbeat
        call, asked = replica.heartbeat
        if not _is_done(call):
            if time.monotonic() - asked > _SILENCE_SECONDS:
                replica.mark_silent()
            return True
        replica.heartbeat = None
        try:
            replica.models, replica.answers = ray.get(call), True
        except RayError as error:
            replica.mark_silent()
            status.trouble = cause_of(error)
            return not isinstance(error, ActorDiedError)
        return True


def _is_done(call: Any) -> bool:
    return bool(ray.wait([call], timeout=0)[0])
