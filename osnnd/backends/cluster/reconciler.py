"""Keep every worker loaded with its shard of each served model.

One thread compares what the workers hold with what is wanted, and sends what is missing. That one
step handles a swap, a restarted actor and a cluster that has come back.
"""

import threading
from typing import Any

import structlog

from osnnd.backends.cluster.address import cannot_join, require_listener
from osnnd.backends.cluster.driver_process import DriverLost, DriverProcess
from osnnd.backends.cluster.shards import ShardData
from osnnd.backends.cluster.status import ClusterStatus, cause_of
from osnnd.config.schema import Compute
from osnnd.errors import Refused
from osnnd.model import Model

log = structlog.stdlib.get_logger("osnnd")

_IDLE_SECONDS, _BUSY_SECONDS, _RECONNECT_SECONDS = 0.5, 0.02, 3.0  # between polls
_POLL_TIMEOUT, _CONNECT_TIMEOUT, _LOAD_TIMEOUT = 10, 30, 300
_RETRIES = 2  # for a model that has loaded before, since a worker may die of something else


class Reconciler:
    """Owns the driver process, and reconnects whenever it is lost.

    It refuses to start unless every worker does.
    """

    def __init__(self, settings: Compute, callers: int) -> None:
        self._settings, self._callers = settings, callers + 1
        self._total = settings.shards * settings.replicas  # workers
        self._wanted: dict[str, Model] = {}
        self._failed: dict[str, str] = {}  # models that are not sent again, and why
        self._retries: dict[str, int] = {}  # those left, should a worker die loading the model
        self._status, self._polled = ClusterStatus(), set[str]()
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
    def wanted(self) -> list[Model]:
        return list(self._wanted.values())

    @property
    def workers(self) -> int:
        return self._status.workers

    def call(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        if not (driver := self._driver):
            raise DriverLost("not connected")
        return driver.call(method, *arguments, timeout=timeout)

    def want(self, model: Model) -> None:
        with self._changed:
            self._wanted[model.id] = model
            self._failed.pop(model.id, None)
            self._polled.discard(model.id)  # an earlier poll does not speak for this try
        self._wake.set()

    def keep_only(self, models: list[Model]) -> None:
        with self._changed:
            self._wanted = {model.id: model for model in models}
            self._failed = {m: why for m, why in self._failed.items() if m in self._wanted}
            self._retries = {m: left for m, left in self._retries.items() if m in self._wanted}
            self._polled &= set(self._wanted)
        self._wake.set()

    def wait_for(self, model: Model) -> None:
        """Wait until every worker that answers has it. One that comes back later gets it then."""
        with self._changed:
            settled = self._changed.wait_for(lambda: self._is_settled(model.id), _LOAD_TIMEOUT)
            if why := self._failed.get(model.id, "" if settled else "it took too long"):
                raise Refused(
                    "cluster",
                    f"A Ray worker could not load its shard: {why.rstrip('.')}. "
                    "Raise compute.shards, or give the nodes more memory.",
                )
            self._retries[model.id] = _RETRIES

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._disconnect()

    def _disconnect(self) -> None:
        driver, self._driver = self._driver, None
        if driver:
            driver.close()

    def _is_settled(self, model: str) -> bool:
        ready = model in self._polled and model not in self._status.unready
        return ready or model in self._failed or not self._driver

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
                self._reconcile()
                pause = _BUSY_SECONDS if self._status.unready - set(self._failed) else _IDLE_SECONDS
            except Exception as error:  # whatever went wrong, a fresh connection may cure it
                self._disconnect()
                self._publish(ClusterStatus(trouble=cause_of(error)), set())
                pause = _RECONNECT_SECONDS
            self._wake.wait(pause)
        self._disconnect()  # a connection may have been under way

    def _reconcile(self) -> None:
        with self._changed:
            wanted = dict(self._wanted)
        status: ClusterStatus = self.call("poll", set(wanted), timeout=_POLL_TIMEOUT)
        self._publish(status, set(wanted))
        for shard, name in sorted(status.lacking):
            if name not in self._failed:
                model = wanted[name]
                data = ShardData.of(model.gallery, model.rule, shard, self._settings.shards)
                self.call("load", shard, name, data, timeout=_LOAD_TIMEOUT)

    def _count_deaths(self, status: ClusterStatus) -> None:
        for model, how in status.deaths.items():
            if self._retries.get(model):
                self._retries[model] -= 1
            else:
                self._failed[model] = how
        if status.workers == self._total and not status.unready:
            self._retries = dict.fromkeys(self._retries, _RETRIES)

    def _publish(self, status: ClusterStatus, polled: set[str]) -> None:
        if status.workers != self.workers and not self._closed:
            say = log.warning if status.workers < self.workers else log.info
            say("cluster", workers=status.workers, of=self._total, trouble=status.trouble)
        for model, why in (status.deaths | status.failures).items():
            log.warning("shard_failed", model=model, trouble=why)
        with self._changed:
            status.trouble = status.trouble or self._status.trouble
            self._status, self._polled = status, polled
            self._failed |= status.failures
            self._count_deaths(status)
            self._changed.notify_all()
