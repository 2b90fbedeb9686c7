"""The ways in which vectors, commands and events reach and leave the daemon."""

from osnnd.daemon.transports.base import Transport
from osnnd.daemon.transports.http import HttpTransport
from osnnd.daemon.transports.mqtt import MqttTransport
from osnnd.daemon.transports.prometheus import PrometheusTransport
from osnnd.daemon.transports.webhooks import WebhookTransport
from osnnd.daemon.transports.zeromq.transport import ZeroMQTransport

TRANSPORTS: tuple[type[Transport], ...] = (
    ZeroMQTransport,
    PrometheusTransport,
    HttpTransport,
    WebhookTransport,
    MqttTransport,
)
"""They are opened in this order, and closed in the reverse."""
