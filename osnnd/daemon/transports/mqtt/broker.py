"""Where the broker is, and how to log in."""

import hashlib
import socket
from pathlib import Path
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from osnnd.config.notify import Mqtt, origin
from osnnd.daemon.transports.mqtt.topics import availability
from osnnd.daemon.transports.notifying.credentials import read_lines, trusting


class Broker:
    """Making one reads and checks the files, and connects to nothing."""

    def __init__(self, settings: Mqtt, state_dir: Path) -> None:
        self.url = origin(settings.url or "")
        parts = urlsplit(self.url)
        self._tls = trusting(settings.ca_file) if parts.scheme == "mqtts" else None
        self.host, self.port = parts.hostname or "", parts.port or (8883 if self._tls else 1883)
        self._username = settings.username
        self._password = read_lines(settings.password_file)[0] if settings.password_file else None
        self._will = availability(settings.prefix, is_online=False)
        # With the same id, a new connection ends a dead one, whose will could otherwise come late.
        daemon = repr((socket.gethostname(), state_dir, settings.prefix)).encode()
        self._client_id = f"osnnd{hashlib.sha256(daemon).hexdigest()[:16]}"

    def new_client(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False)
        client.will_set(self._will.topic, self._will.payload, qos=1, retain=True)
        if self._username:
            client.username_pw_set(self._username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client
