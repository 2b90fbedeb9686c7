"""The metrics page and its server. test_drift.py follows the figures on a real daemon."""

import re
import socket
import struct
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from osnnd.config.schema import Config
from osnnd.daemon.latency import Latency
from osnnd.daemon.transports.base import Host
from osnnd.daemon.transports.prometheus import PrometheusTransport, server
from osnnd.wire.codes import INPUT_ERRORS
from tests.engine.rig import Rig
from tests.support import PATIENCE, ROOT


@pytest.fixture
def pipeline():
    measurements = partial(Rig().engine.measurements, 0.0)
    return SimpleNamespace(
        unsent=0, outputs=[], latency=Latency(), model_id="m", measurements=measurements
    )


@pytest.fixture
def metrics(pipeline):
    """The address of a page whose loop answers at once."""
    config = Config.model_validate({"metrics": {"listen": "127.0.0.1:0"}})
    host = Host("run", lambda call: call(), None, pipeline, None)
    with closing(PrometheusTransport(config, host)) as transport:
        yield transport.endpoints()["metrics"]


def series(metrics, query=""):
    with closing(HTTPConnection(metrics, timeout=PATIENCE)) as connection:
        connection.request("GET", f"/metrics{query}")
        return re.findall(r"(?m)^([^#]\S*) ", connection.getresponse().read().decode())


def connected(metrics):
    return socket.create_connection(metrics.split(":"), PATIENCE)


def test_each_error_code_of_the_manual_has_its_series_from_the_start(metrics):
    table = (ROOT / "docs/reference/wire.md").read_text().split("| Code |")[1].split("\n\n")[0]
    codes = set(re.findall(r"(?m)^\| `(\w+)`", table))

    assert codes == set(INPUT_ERRORS)
    assert {f'osnnd_invalid_total{{code="{code}"}}' for code in codes} < set(series(metrics))


@pytest.mark.parametrize(
    "name", ["osnnd_received_total", "osnnd_dropped_feedback_total", "process_open_fds"]
)
def test_a_scrape_can_ask_for_one_name(metrics, name):
    assert series(metrics, f"?name[]={name}") == [name]


def test_an_idle_connection_is_closed(metrics, monkeypatch):
    monkeypatch.setattr(server, "_IDLE_SECONDS", 0.05)

    with connected(metrics) as idle:
        assert idle.recv(1) == b""


def test_many_idle_connections_make_way_for_a_scrape(metrics, monkeypatch):
    monkeypatch.setattr(server, "_IDLE_SECONDS", 10 * PATIENCE)
    with ExitStack() as stack:
        idle = [stack.enter_context(connected(metrics)) for _ in range(33)]

        assert idle[0].recv(1) == b""
        assert series(metrics)


def test_a_reset_is_quiet_and_a_failure_is_logged(metrics, pipeline, capfd):
    with capture_logs() as logs:
        with connected(metrics) as check:
            check.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        pipeline.measurements = None
        with pytest.raises(ConnectionError):
            series(metrics)

    assert [entry["event"] for entry in logs] == ["scrape_failed"]
    assert capfd.readouterr().err == ""
