"""The page that Prometheus scrapes. Its HTTP threads only wait; the loop reads the figures."""

from concurrent.futures import Future
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.registry import Collector

from osnnd.config.endpoints import interface_and_port, with_port
from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host, Transport
from osnnd.daemon.transports.prometheus.metrics import metrics
from osnnd.daemon.transports.prometheus.server import MetricsServer
from osnnd.errors import Refused

_SCRAPE_SECONDS = 5  # a hung loop fails the scrape, as it should


class PrometheusTransport(Transport, Collector):
    """It listens only if `metrics.listen` is set."""

    def __init__(self, config: Config, host: Host) -> None:
        self._host = host
        self._expected = config.drift.expect_sources
        self._server: MetricsServer | None = None
        self._address: str | None = None
        if config.metrics.listen:
            self._listen(config.metrics.listen)

    def endpoints(self) -> dict[str, Any]:
        return {"metrics": self._address}

    def describe(self) -> list[Metric]:
        """The registry asks once, for the names by which a scrape may filter."""
        return list(metrics(self._host.pipeline, self._expected))

    def collect(self) -> list[Metric]:
        """It runs on an HTTP thread."""
        scrape = Future[list[Metric]]()
        self._host.call_soon(lambda: scrape.set_result(self.describe()))
        return [metric for metric in scrape.result(_SCRAPE_SECONDS) if metric.samples]

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _listen(self, address: str) -> None:
        registry = CollectorRegistry(auto_describe=True)
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server = MetricsServer(*interface_and_port(address), registry)
        except OSError as error:
            raise Refused(
                "cannot_bind",
                f"Cannot serve metrics on {address}: {error.strerror}. Change metrics.listen.",
            ) from error
        self._address = with_port(address, self._server.socket.getsockname()[1])
