"""The search actors, as Ray's driver sees them."""

import logging
import math
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError

from osnnd import __version__
from osnnd.backends.cluster.layout import Chunk, ShardPlan
from osnnd.backends.cluster.shard import Search
from osnnd.backends.cluster.status import ClusterStatus, Holdings, Wanted, cause_of
from osnnd.backends.cluster.worker import SearchWorker
from osnnd.config.schema import Compute
from osnnd.core.search.merge import Candidates

_SILENCE_SECONDS = 2.0  # Ray itself takes far longer to give up on a node
_WAIT_SECONDS = 0.1
_REPLACE_SECONDS = 5.0
_INLINE_BYTES = 100_000  # Ray would store a larger argument anew for each call


class _Heartbeat(NamedTuple):
    """A call of `keep_only`."""

    call: Any
    sent: float
    follows_loading: bool  # if so, its answer is still true when it comes


@dataclass(eq=False)
class _Replica:
    """One replica of one shard."""

    actor: Any
    started: float
    run: str = ""
    galleries: set[str] = field(default_factory=set)  # those that it is ready to search
    rows: int = 0
    answers: bool = False
    heartbeat: _Heartbeat | None = None
    loading: str | None = None  # the gallery that it is being sent, from the first step on
    step: Any = None  # the call of loading that is under way
    is_receiving: bool = False  # whether that carries rows
    searches: set[Any] = field(default_factory=set)

    def mark_silent(self) -> None:
        self.answers, self.galleries = False, set()

    def note_death(self, status: ClusterStatus, how: str) -> None:
        if self.loading:
            status.deaths[self.loading] = how
        self.loading = self.step = None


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

    def poll(self, wanted: list[Wanted]) -> ClusterStatus:
        """Have each shard's workers drop all else, and find out what they lack."""
        all_replicas = [replica for replicas in self._shards for replica in replicas]
        if steps := [replica.step for replica in all_replicas if replica.step]:
            ray.wait(steps, timeout=_WAIT_SECONDS)
        status, now = ClusterStatus(), time.monotonic()
        for its_wanted, replicas in zip(wanted, self._shards, strict=True):
            for replica in replicas:
                self._note_step(replica, status)
                if not replica.heartbeat:
                    asking = replica.actor.keep_only.options(concurrency_group="heartbeat")
                    replica.heartbeat = _Heartbeat(asking.remote(its_wanted), now, not replica.step)
        heartbeats = [replica.heartbeat.call for replica in all_replicas if replica.heartbeat]
        ray.wait(heartbeats, num_returns=len(heartbeats), timeout=_WAIT_SECONDS)
        for shard, replicas in enumerate(self._shards):
            for place, replica in enumerate(replicas):
                try:
                    holdings = self._note_answer(replica, status)
                except ActorDiedError:  # Ray will not restart it
                    if now - replica.started > _REPLACE_SECONDS:
                        replicas[place] = self._start_replica()
                    continue
                missing = wanted[shard].galleries - replica.galleries
                if replica.loading not in missing:
                    replica.loading = None
                # A gallery too large for it may be why it is silent, so that step must end first.
                if replica.step and replica.loading:
                    status.unready.add(replica.loading)
                if replica.answers:
                    status.workers += 1
                    status.held_rows += replica.rows
                    status.unready |= missing
                    status.receiving += bool(replica.step) and replica.is_receiving
                if holdings and missing:
                    status.lacking[shard, place] = holdings
        return status

    def load(self, shard: int, place: int, gallery: str, step: Chunk | ShardPlan) -> None:
        """Begin the next step of loading one replica. Later polls tell how it went."""
        replica = self._shards[shard][place]
        replica.loading, replica.is_receiving = gallery, isinstance(step, Chunk)
        if replica.is_receiving:
            replica.step = replica.actor.receive.options(concurrency_group="loading").remote(step)
        else:
            loading = replica.actor.load.options(concurrency_group="loading")
            replica.step = loading.remote(gallery, step)

    def search(
        self, gallery: str, shards: set[int], search: Search
    ) -> tuple[dict[int, Candidates], bool]:
        """The part of each shard that has a worker, and whether any took a second try."""
        argument = ray.put(search) if search.queries.nbytes > _INLINE_BYTES else search
        parts: dict[int, Candidates] = {}
        retried = False
        for _ in self._shards[0]:
            calls = []
            for shard in shards - parts.keys():
                if ready := [one for one in self._shards[shard] if gallery in one.galleries]:
                    replica = min(ready, key=lambda replica: len(replica.searches))
                    replica.searches.add(call := replica.actor.search.remote(gallery, argument))
                    calls.append((shard, replica, call))
            for shard, replica, call in calls:
                if part := self._result(replica, call):
                    parts[shard] = part
                else:
                    retried = True
        return parts, retried

    def _start_replica(self) -> _Replica:
        return _Replica(self._actor_class.remote(__version__, self._threads), time.monotonic())

    def _result(self, replica: _Replica, call: Any) -> Candidates | None:
        """A search may take any time, so long as its worker shows signs of life."""
        try:
            while replica.answers:
                if ray.wait([call], timeout=_WAIT_SECONDS)[0]:
                    found: Candidates = ray.get(call)
                    return found
        except RayError:  # it died, or came back without the gallery
            replica.mark_silent()
        finally:
            replica.searches.discard(call)
        return None

    def _note_step(self, replica: _Replica, status: ClusterStatus) -> None:
        if not (replica.step and _is_done(replica.step)):
            return
        step, replica.step = replica.step, None
        try:
            ray.get(step)
        except RayTaskError as error:
            if replica.loading:
                status.failures[replica.loading] = cause_of(error)
            replica.loading = None
        except RayError as error:  # such as when it is killed for want of memory
            replica.note_death(status, cause_of(error))
            replica.mark_silent()

    def _note_answer(self, replica: _Replica, status: ClusterStatus) -> Holdings | None:
        """What it holds, if it has just said so and is not loading."""
        assert replica.heartbeat
        call, sent, follows_loading = replica.heartbeat
        if not _is_done(call):
            if time.monotonic() - sent > _SILENCE_SECONDS:
                replica.mark_silent()
            return None
        replica.heartbeat = None
        try:
            holdings: Holdings = ray.get(call)
        except RayError as error:
            replica.mark_silent()
            status.trouble = cause_of(error)
            replica.note_death(status, status.trouble)
            if isinstance(error, ActorDiedError):
                raise
            return None
        if holdings.run != replica.run:
            replica.note_death(status, "it ended")
        replica.run, replica.galleries, replica.answers = holdings.run, holdings.galleries, True
        replica.rows = sum(holdings.received.values())
        return holdings if follows_loading else None


def _is_done(call: Any) -> bool:
    return bool(ray.wait([call], timeout=0)[0])
