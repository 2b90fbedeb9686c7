"""Keep every worker supplied with its shard of each model at work.

One thread compares what the workers hold with what is wanted, and mends the difference. A swap, a
restarted actor and a cluster that has come back are all met in that one way.
"""

import threading
from typing import Any

import structlog

from osnnd.backends.cluster.address import cannot_join, knock
from osnnd.backends.cluster.driver_process import ClusterStatus, DriverProcess, Lost, cause_of
from osnnd.backends.cluster.shards import ShardData
from osnnd.config.schema import Compute
from osnnd.errors import Refused
from osnnd.model import Model

log = structlog.stdlib.get_logger("osnnd")

_CALM_SECONDS, _BUSY_SECONDS, _RECONNECT_SECONDS = 0.5, 0.02, 3.0  # between surveys
_SURVEY_PATIENCE, _CONNECT_PATIENCE, _LOAD_PATIENCE = 10, 30, 300
_RETRIES = 2  # for a model that has loaded before, since a worker may die of something else


class Reconciler:
    def __init__(self, settings: Compute, callers: int) -> None:
        self._settings, self._callers = settings, callers + 1
        self._seats = settings.shards * settings.replicas
        self._wanted: dict[str, Model] = {}
        self._failed: dict[str, str] = {}  # models that are not sent again, and why
        self._retries: dict[str, int] = {}  # those left, should a worker die loading the model
        self._survey, self._surveyed = ClusterStatus(), set[str]()
        self._news, self._wake, self._closed = threading.Condition(), threading.Event(), False
        self._liaison: DriverProcess | None = None
        try:
            self._connect()
        except (Lost, OSError) as error:
            raise cannot_join(settings.address, error) from error
        threading.Thread(target=self._tend, name="supply", daemon=True).start()
        with self._news:
            is_whole = self._news.wait_for(lambda: self.workers == self._seats, _CONNECT_PATIENCE)
        if not is_whole:
            self.close()
            raise Refused(
                "no_cluster",
                f"Only {self.workers} of {self._seats} Ray workers started: "
                f"{self._survey.trouble or 'no CPU is free'}. Give the cluster room for them, "
                "with this version of osnnd on each node, or lower compute.shards or replicas.",
            )

    @property
    def wanted(self) -> list[Model]:
        return list(self._wanted.values())

    @property
    def workers(self) -> int:
        return self._survey.workers

    def call(self, method: str, *arguments: Any, patience: float | None = None) -> Any:
        if not (liaison := self._liaison):
            raise Lost("not connected")
        return liaison.call(method, *arguments, patience=patience)

    def want(self, model: Model) -> None:
        with self._news:
            self._wanted[model.id] = model
            self._failed.pop(model.id, None)
            self._surveyed.discard(model.id)  # an earlier survey does not speak for this try
        self._wake.set()

    def keep_only(self, models: list[Model]) -> None:
        with self._news:
            self._wanted = {model.id: model for model in models}
            self._failed = {m: why for m, why in self._failed.items() if m in self._wanted}
            self._retries = {m: left for m, left in self._retries.items() if m in self._wanted}
            self._surveyed &= set(self._wanted)
        self._wake.set()

    def wait_for(self, model: Model) -> None:
        """Until every worker that answers has it. One that comes back later gets it then."""
        with self._news:
            settled = self._news.wait_for(lambda: self._is_settled(model.id), _LOAD_PATIENCE)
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
        liaison, self._liaison = self._liaison, None
        if liaison:
            liaison.close()

    def _is_settled(self, model: str) -> bool:
        ready = model in self._surveyed and model not in self._survey.unready
        return ready or model in self._failed or not self._liaison

    def _connect(self) -> None:
        knock(self._settings.address)
        liaison = DriverProcess(self._callers)
        liaison.call("connect", self._settings, patience=_CONNECT_PATIENCE)
        self._liaison = liaison

    def _tend(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                if not self._liaison:
                    self._connect()
                self._mend()
                pause = _BUSY_SECONDS if self._survey.unready - set(self._failed) else _CALM_SECONDS
            except Exception as error:  # whatever went wrong, a fresh start may mend it
                self._disconnect()
                self._publish(ClusterStatus(trouble=cause_of(error)), set())
                pause = _RECONNECT_SECONDS
            self._wake.wait(pause)
        self._disconnect()  # a connection may have been under way

    def _mend(self) -> None:
        with self._news:
            wanted = dict(self._wanted)
        survey: ClusterStatus = self.call("survey", set(wanted), patience=_SURVEY_PATIENCE)
        self._publish(survey, set(wanted))
        for shard, name in sorted(survey.lacking):
            if name not in self._failed:
                cut = ShardData.of(
                    wanted[name].gallery, wanted[name].rule, shard, self._settings.shards
                )
                self.call("load", shard, name, cut, patience=_LOAD_PATIENCE)

    def _count_deaths(self, survey: ClusterStatus) -> None:
        for model, how in survey.deaths.items():
            if self._retries.get(model):
                self._retries[model] -= 1
            else:
                self._failed[model] = how
        if survey.workers == self._seats and not survey.unready:
            self._retries = dict.fromkeys(self._retries, _RETRIES)

    def _publish(self, survey: ClusterStatus, surveyed: set[str]) -> None:
        if survey.workers != self.workers and not self._closed:
            say = log.warning if survey.workers < self.workers else log.info
            say("cluster", workers=survey.workers, of=self._seats, trouble=survey.trouble)
        for model, why in (survey.deaths | survey.failures).items():
            log.warning("shard_failed", model=model, trouble=why)
        with self._news:
            survey.trouble = survey.trouble or self._survey.trouble
            self._survey, self._surveyed = survey, surveyed
            self._failed |= survey.failures
            self._count_deaths(survey)
            self._news.notify_all()
