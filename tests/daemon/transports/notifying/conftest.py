from contextlib import ExitStack, closing

import pytest

from osnnd.config.schema import Config
from osnnd.daemon.transports.mqtt import MqttTransport
from osnnd.daemon.transports.notifying.health import Health
from osnnd.daemon.transports.webhooks import WebhookTransport
from tests.daemon.transports.notifying.rig import Mosquitto, Receiver, host


@pytest.fixture
def receiver():
    with ExitStack() as stack:
        yield lambda *answers, **keys: stack.enter_context(closing(Receiver(*answers, **keys)))


@pytest.fixture
def broker(folder):
    yield (mosquitto := Mosquitto(folder))
    mosquitto.stop()


@pytest.fixture
def opened(folder):
    """Opens a transport in this process. Opening another first closes it, as a restart does."""
    with ExitStack() as stack:

        def open_transport(**settings):
            stack.close()
            kind = MqttTransport if "mqtt" in settings else WebhookTransport
            config = Config.model_validate({"state_dir": folder, **settings})
            transport = kind(config, host())
            return stack.enter_context(closing(transport))

        yield open_transport


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(Health, "pause", lambda *_: 0.02)
