"""A daemon that serves HTTP, spoken to with the standard library."""

import json
import socket
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support import PATIENCE

CONTROL_TOKEN, DATA_TOKEN = "control-0123456789abcdef", "data-0123456789abcdef"


class Reply(NamedTuple):
    status: int
    headers: object
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def refusal(self):
        return self.status, self.json["code"]


class Web:
    def __init__(self, daemon, **settings):
        (daemon.folder / "control.token").write_text(f"\ufeff{CONTROL_TOKEN}\r\n")
        (daemon.folder / "data.token").write_text(DATA_TOKEN)
        usual = {"http__listen": "127.0.0.1:0", "http__control_token_file": "control.token"}
        daemon.configure(**usual | settings)
        self.daemon = daemon.start()
        self.address = urlsplit(daemon.ready["http"]).netloc

    def connect(self):
        return HTTPConnection(self.address, timeout=PATIENCE)

    def raw(self, data=b""):
        host, port = self.address.split(":")
        connection = socket.create_connection((host, int(port)), PATIENCE)
        connection.sendall(data)
        return connection

    def call(self, path, body=None, token=None, method=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"authorization": f"Bearer {token}"} if token else {}
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        connection = self.connect()
        try:
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def control(self, cmd, /, **keys):
        return self.call(f"/v1/control/{cmd}", keys, CONTROL_TOKEN)

    def events(self, query):
        """It returns once the stream has begun."""
        connection = self.connect()
        connection.request("GET", f"/v1/events?{query}", headers={"connection": "close"})
        response = connection.getresponse()
        assert response.headers["content-type"].startswith("text/event-stream")
        return _events_of(response)


def _events_of(response):
    with response:
        for line in response:
            if line.startswith(b"event: "):
                yield line[7:-1].decode(), json.loads(next(response).removeprefix(b"data: "))
