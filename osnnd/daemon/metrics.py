"""Prometheus metrics. The HTTP threads only wait; the loop reads the figures, between blocks."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import accumulate
from queue import Empty, SimpleQueue

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from osnnd.config.schema import Config
from osnnd.daemon.metrics_server import MetricsServer
from osnnd.engine import Engine
from osnnd.errors import Refused
from osnnd.limits import MAX_WATCHED_SOURCES
from osnnd.wire.codes import INPUT_ERRORS

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_SCRAPE_SECONDS = 5  # a hung loop fails the scrape, as it should
_COUNTERS = {
    "received": "Vectors received.",
    "classified": "Vectors answered.",
    "unknown": "Vectors answered as unknown.",
    "dropped": "Vectors dropped by the daemon under overload.",
    "dropped_feedback": "Truths dropped by the daemon under overload.",
    "missed": "Messages lost before the daemon, by the gaps in their seq.",
}
_MEASURES = ("aks", "aus", "unknown_share", "ratio")


class Latency:
    def __init__(self) -> None:
        self._counts = [0] * (len(_BUCKETS) + 1)
        self._sum = 0.0

    def add(self, seconds: float, vectors: int) -> None:
        self._counts[bisect_left(_BUCKETS, seconds)] += vectors
        self._sum += max(0.0, seconds) * vectors

    def metric(self) -> Metric:
        buckets = zip([*map(str, _BUCKETS), "+Inf"], accumulate(self._counts), strict=True)
        text = "From a vector's arrival to its result."
        return HistogramMetricFamily("osnnd_latency_seconds", text, list(buckets), self._sum)


class Metrics(Collector):
    def __init__(
        self,
        config: Config,
        engine: Engine,
        latency: Latency,
        blocked: Callable[[], bool],
        wake: Callable[[], None],
    ) -> None:
        self._expected = config.drift.expect_sources[:MAX_WATCHED_SOURCES]
        self._engine = engine
        self._latency = latency
        self._blocked = blocked
        self._wake = wake
        self._scrapes: SimpleQueue[Future[list[Metric]]] = SimpleQueue()
        self._server: MetricsServer | None = None
        self.address: str | None = None
        if config.metrics.listen:
            self._listen(config.metrics.listen)

    def describe(self) -> list[Metric]:
        """The registry asks once, for the names by which a scrape may filter."""
        return [*self._flow(), *self._drift()]

    def collect(self) -> list[Metric]:
        """Runs on an HTTP thread."""
        self._scrapes.put(scrape := Future[list[Metric]]())
        self._wake()
        return scrape.result(_SCRAPE_SECONDS)

    def answer_scrapes(self) -> None:
        """Runs on the loop."""
        with suppress(Empty):
            while True:
                scrape = self._scrapes.get_nowait()
                scrape.set_result([metric for metric in self.describe() if metric.samples])

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _listen(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        registry = CollectorRegistry(auto_describe=True)
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            interface = "0.0.0.0" if host == "*" else host.strip("[]")
            self._server = MetricsServer(interface, int(port), registry)
        except OSError as error:
            raise Refused(
                "cannot_bind",
                f"Cannot serve metrics on {address}: {error.strerror}. Change metrics.listen.",
            ) from error
        self.address = f"{host}:{self._server.server_address[1]}"

    def _flow(self) -> Iterator[Metric]:
        counts, sources = self._engine.counts, self._engine.intake.sources
        for name, text in _COUNTERS.items():
            yield CounterMetricFamily(f"osnnd_{name}", text, getattr(counts, name))
        invalid = CounterMetricFamily(
            "osnnd_invalid", "Refused messages and rows.", labels=["code"]
        )
        # All are there from the start, since Prometheus sees no increase in a series that is new.
        by_code = dict.fromkeys(INPUT_ERRORS, 0) | counts.invalid_by_code
        for code, count in (by_code | {"overloaded": counts.dropped}).items():
            invalid.add_metric([code], count)
        yield invalid
        yield self._latency.metric()
        yield GaugeMetricFamily("osnnd_blocked", "1 while a subscriber stalls us.", self._blocked())
        heard = _gauge("last_input_timestamp_seconds", "When a source last sent.", "source")
        for source in {*self._expected, *sources.latest(MAX_WATCHED_SOURCES - len(self._expected))}:
            if heard_at := sources.last_vector_at(source):
                heard.add_metric([source], heard_at)
        yield heard

    def _drift(self) -> Iterator[Metric]:
        model = _gauge("model_info", "The active model.", "model")
        model.add_metric([self._engine.served.active.id], 1)
        yield model
        figures = self._engine.monitor.watch.figures()
        for key, name, text in (
            ("aks", "aks", "Accuracy on known samples, over the latest truths."),
            ("aus", "aus", "Accuracy on unknown samples, over the latest truths."),
            ("unknown_share", "unknown_share_estimate", "Estimated share of unknown vectors."),
        ):
            yield GaugeMetricFamily(f"osnnd_{name}", text, figures[key])
        states = {(measure, ""): 0 for measure in _MEASURES}
        states |= {("silence", source): 0 for source in self._expected}
        for alarm in self._engine.monitor.alarms.active()[: 5 * MAX_WATCHED_SOURCES]:
            states[alarm["measure"], alarm["source"] or ""] = 1
        alarms = _gauge("alarm", "1 during an alarm. No source means all.", "measure", "source")
        for labels, state in states.items():
            alarms.add_metric(labels, state)
        yield alarms


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"osnnd_{name}", text, labels=labels)
