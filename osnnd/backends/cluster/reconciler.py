"""Keep every worker loaded with its shard of each wanted gallery.

One thread compares what the workers hold with what is wanted, and sends a little of what is
missing. That one step handles an edit, a swap, a restarted actor and a cluster that has come back.
"""

import threading
import time
from dataclasses import dataclass
from typing import Any

import structlog

from osnnd.backends.cluster.address import cannot_join, require_listener
from osnnd.backends.cluster.driver_process import DriverLost, DriverProcess
from osnnd.backends.cluster.layout import Chunk, Layout, ShardPlan
from osnnd.backends.cluster.status import ClusterStatus, Holdings, Wanted, cause_of
from osnnd.config.schema import Compute
from osnnd.errors import Refused

log = structlog.stdlib.get_logger("osnnd")

_IDLE_SECONDS, _BUSY_SECONDS, _RECONNECT_SECONDS = 0.5, 0.002, 3.0  # between polls
_POLL_TIMEOUT, _CONNECT_TIMEOUT, _STEP_TIMEOUT = 10, 30, 300
_MOST_CHUNKS = 6  # on their way at once, which is all that Ray's object store holds of the rows
_MOST_DEATHS = 2  # in a row, since the first may have had another cause
_RESTART_SECONDS = 15.0  # for a worker that died loading to come back and try again
_RETRY_SECONDS = 60.0  # after which a served gallery that failed is sent again


@dataclass
class _Delivery:
    """How the sending of one gallery goes."""

    layout: Layout
    is_polled: bool = False
    deaths: int = 0
    failure: str | None = None
    troubled_at: float = 0.0  # the time of the last death or failure


class Reconciler:
    """Owns the driver process, and reconnects whenever it is lost.

    It refuses to start unless every worker does.
    """

    def __init__(self, settings: Compute, callers: int) -> None:
        self.sent_rows = 0
        self._settings, self._callers = settings, callers + 1
        self._total = settings.shards * settings.replicas  # workers
        self._wanted: dict[str, _Delivery] = {}  # the served galleries come first
        self._status, self._stepped_at = ClusterStatus(), 0.0
        self._changed, self._wake, self._closed = threading.Condition(), threading.Event(), False
        self._driver: DriverProcess | None = None
        try:
            self._connect()
        except (DriverLost, OSError) as error:
            raise cannot_join(settings.address, error) from error
        threading.Thread(target=self._run, name="reconciler", daemon=True).start()
        with self._changed:
            is_whole = self._changed.wait_for(lambda: self.workers == self._total, _CONNECT_TIMEOUT)
        if not is_whole:
            self.close()
            raise Refused(
                "no_cluster",
                f"Only {self.workers} of {self._total} Ray workers started: "
                f"{self._status.trouble or 'no CPU is free'}. Give the cluster room for them, "
                "with this version of osnnd on each node, or lower compute.shards or replicas.",
            )

    @property
    def workers(self) -> int:
        return self._status.workers

    @property
    def held_rows(self) -> int:
        return self._status.held_rows

    def call(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        if not (driver := self._driver):
            raise DriverLost("not connected")
        return driver.call(method, *arguments, timeout=timeout)

    def keep_only(self, layouts: list[Layout]) -> None:
        with self._changed:
            self._wanted = {
                layout.key: self._wanted.get(layout.key) or _Delivery(layout) for layout in layouts
            }
        self._wake.set()

    def deliver(self, layout: Layout) -> None:
        """Wait until every worker that answers has it. One that comes back later gets it then."""
        with self._changed:
            delivery = self._wanted[layout.key] = _Delivery(layout)  # earlier tries do not count
            self._stepped_at = time.monotonic()
            self._wake.set()
            while not self._is_settled(delivery):
                self._changed.wait(_IDLE_SECONDS)
                if time.monotonic() - self._stepped_at > _STEP_TIMEOUT:
                    delivery.failure = "it took too long"
            if delivery.failure:
                raise Refused(
                    "cluster",
                    f"A Ray worker could not load its shard: {delivery.failure.rstrip('.')}. "
                    "Raise compute.shards, or give the nodes more memory.",
                )

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._disconnect()

    def _disconnect(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            driver.close()

    def _is_settled(self, delivery: _Delivery) -> bool:
        if delivery.failure or not self._driver:
            return True
        is_recent = delivery.deaths and time.monotonic() - delivery.troubled_at < _RESTART_SECONDS
        if is_recent and self.workers < self._total:
            return False
        return delivery.is_polled and delivery.layout.key not in self._status.unready

    def _connect(self) -> None:
        require_listener(self._settings.address)
        driver = DriverProcess(self._callers)
        driver.call("connect", self._settings, timeout=_CONNECT_TIMEOUT)
        self._driver = driver

    def _run(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                if not self._driver:
                    self._connect()
                pause = _BUSY_SECONDS if self._reconcile() else _IDLE_SECONDS
            except Exception as error:  # whatever went wrong, a fresh connection may cure it
                self._disconnect()
                self._publish(ClusterStatus(trouble=cause_of(error)), {})
                pause = _RECONNECT_SECONDS
            self._wake.wait(pause)
        self._disconnect()  # a connection may have been under way

    def _reconcile(self) -> bool:
        """Returns whether there is more to do."""
        with self._changed:
            deliveries = dict(self._wanted)
        wanted = [Wanted(set(), set()) for _ in range(self._settings.shards)]
        for key, delivery in deliveries.items():
            for shard, plan in delivery.layout.plans.items():
                wanted[shard].galleries.add(key)
                wanted[shard].pieces.update(piece.name for piece in plan.pieces)
        status: ClusterStatus = self.call("poll", wanted, timeout=_POLL_TIMEOUT)
        self._publish(status, deliveries)
        layouts = [delivery.layout for delivery in deliveries.values() if not delivery.failure]
        chunks = status.receiving
        for (shard, place), holdings in status.lacking.items():
            lacking = (one for one in layouts if one.key not in holdings.galleries)
            if not (layout := next((one for one in lacking if shard in one.plans), None)):
                continue
            if isinstance(step := next_step(layout, shard, holdings), Chunk):
                if (chunks := chunks + 1) > _MOST_CHUNKS:
                    continue
                self.sent_rows += len(step.codes)
            self.call("load", shard, place, layout.key, step, timeout=_STEP_TIMEOUT)
            self._stepped_at = time.monotonic()
        return any(layout.key in status.unready for layout in layouts)

    def _publish(self, status: ClusterStatus, polled: dict[str, _Delivery]) -> None:
        if status.workers != self.workers and not self._closed:
            say = log.warning if status.workers < self.workers else log.info
            say("cluster", workers=status.workers, of=self._total, trouble=status.trouble)
        for why in (status.deaths | status.failures).values():
            log.warning("shard_failed", trouble=why)
        with self._changed:
            status.trouble = status.trouble or self._status.trouble
            self._status = status
            for key, delivery in polled.items():
                self._note(delivery, status.deaths.get(key), status.failures.get(key))
            self._changed.notify_all()

    def _note(self, delivery: _Delivery, death: str | None, failure: str | None) -> None:
        now, delivery.is_polled = time.monotonic(), True
        if death or failure:
            delivery.deaths += bool(death)
            delivery.troubled_at = now
            if failure or delivery.deaths >= _MOST_DEATHS:
                delivery.failure = failure or death
        elif delivery.failure and now - delivery.troubled_at > _RETRY_SECONDS:
            delivery.failure = None
        elif self.workers == self._total and delivery.layout.key not in self._status.unready:
            delivery.deaths = 0


def next_step(layout: Layout, shard: int, holdings: Holdings) -> Chunk | ShardPlan:
    for piece in layout.plans[shard].pieces:
        if (received := holdings.received.get(piece.name, 0)) < piece.rows:
            return layout.chunk(piece, received)
    return layout.plans[shard]
