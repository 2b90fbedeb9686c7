"""A real HTTP receiver, a real Mosquitto, and the outputs without a daemon around them."""

import json
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import msgpack
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from osnnd.daemon.transports.base import Host
from osnnd.wire.events import Results, Sent, TrackJudged
from tests.support import PATIENCE

HANG = "hang"


def host(is_stopping=False):
    return Host("run", lambda call: call(), None, SimpleNamespace(is_stopping=is_stopping), None)


def track(label=None, kind="verdict", source="door", track=1, nearest="ant", meta=None, **more):
    best = Sent(7, None, meta and msgpack.packb(meta))
    return TrackJudged(kind, source, track, label, nearest, 0.5, 3, 1.0, 2.0, "m", best, **more)


def results(labels, source="door"):
    rows, nothing = len(labels), [None] * len(labels)
    return Results("m", list(range(rows)), [(source, rows)], labels, *[nothing] * 8)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition):
    """For state that no event announces."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        os.sched_yield()
    return result


def outcome_of_test(transport, seconds=PATIENCE):
    outcomes = queue.Queue()
    transport.output.test(seconds, outcomes.put)
    return outcomes.get(timeout=PATIENCE)


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    files = folder / "tls.crt", folder / "tls.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run([*command.split(), *more], check=True, capture_output=True)
    return files


class Receiver(ThreadingHTTPServer):
    """It gives its `answers` in turn, and then `usual`. Each is a status, with headers, or HANG."""

    def __init__(self, *answers, usual=200, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.usual = list(answers), usual
        self.requests, self.released = queue.Queue(), threading.Event()
        self.origin = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/hook"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self, count):
        return [self.requests.get(timeout=PATIENCE) for _ in range(count)]

    def bodies(self, count):
        return [json.loads(request.body) for request in self.take(count)]

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        answer = server.answers.pop(0) if server.answers else server.usual
        headers = {name.lower(): value for name, value in self.headers.items()}
        came = SimpleNamespace(path=self.path, headers=headers, body=body, time=time.monotonic())
        server.requests.put(came)
        if answer == HANG:
            server.released.wait()
            self.close_connection = True
            return
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.send_response(status)
        for name, value in ({"content-length": "0"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            while "content-length" in headers:  # a body without end
                self.wfile.write(bytes(1 << 16))

    def log_message(self, *_):
        pass


class Mosquitto:
    """It is not started yet. It keeps nothing through a restart."""

    def __init__(self, folder):
        self.program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self.program:
            pytest.skip("Mosquitto is not installed")
        self.port, self._config = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process, self._watchers = None, []

    def start(self, *settings):
        lines = ["user root", "set_tcp_nodelay true", f"listener {self.port} 127.0.0.1"]
        self._config.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"]), ""]))
        command = [self.program, "-c", self._config]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert any(line.endswith(" running\n") for line in self.process.stderr)
        return self

    def stop(self):
        while self._watchers:
            self._watchers.pop().client.disconnect()
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def watch(self, pattern="#"):
        self._watchers.append(Watcher(self.port, pattern))
        return self._watchers[-1]

    def retained(self):
        watcher = self.watch()
        watcher.client.publish("end", b"")
        return {message.topic: message.payload for message in watcher.through("end")[:-1]}


class Watcher:
    def __init__(self, port, pattern):
        self._messages, subscribed = queue.Queue(), threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _c, _u, message: self._messages.put(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", port)
        client.subscribe(pattern)
        client.loop_start()
        assert subscribed.wait(PATIENCE)

    def take(self, count):
        return [self._messages.get(timeout=PATIENCE) for _ in range(count)]

    def through(self, topic):
        """All messages up to the next one on this topic."""
        messages = self.take(1)
        while messages[-1].topic != topic:
            messages += self.take(1)
        return messages
