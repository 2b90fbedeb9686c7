"""MQTT, with discovery for Home Assistant. The loop picks the events; other threads publish."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host, Transport
from osnnd.errors import missing_extra

if TYPE_CHECKING:
    from osnnd.daemon.transports.mqtt.output import MqttOutput


class MqttTransport(Transport):
    """It needs its library only if `mqtt.url` is set."""

    def __init__(self, config: Config, host: Host) -> None:
        self._mqtt: MqttOutput | None = None
        if config.mqtt.url:
            from osnnd.daemon.transports.mqtt import output

            self.output = self._mqtt = output.MqttOutput(config.mqtt, config.state_dir, host)

    @classmethod
    def check(cls, config: Config) -> None:
        if config.mqtt.url:
            if not find_spec("paho"):
                raise missing_extra("MQTT", "notify")
            from osnnd.daemon.transports.mqtt.broker import Broker

            Broker(config.mqtt, config.state_dir)

    def each_second(self) -> None:
        if self._mqtt:
            self._mqtt.each_second()

    def close(self) -> None:
        if self._mqtt:
            self._mqtt.close()
