"""Small models, the two programs, and a real daemon spoken to in plain pyzmq."""

import json
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from osnnd.errors import Unreachable
from osnnd.model import FitOptions, fit, save
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Segment

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
PATIENCE = 60  # seconds; only a hang should ever use it up

CENTRES = {"ant": [0, 0], "bee": [10, 0], "cat": [0, 10], "dog": [10, 10]}
FAR = [500.0, -300.0]


@cache
def small_model(classes="ant bee cat", dim=2, **options):
    """Three rows a class, on and beside its centre."""
    names = classes.split()
    rows = np.array([np.add(CENTRES[name], shift) for name in names for shift in (0, 0.5, -0.5)])
    labels = [name for name in names for _ in range(3)]
    options = FitOptions(**{"threshold": 0.8, **options})
    return fit(np.pad(rows, ((0, 0), (0, dim - 2))), labels, options)[0]


@cache
def large_model(rows, dim, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(rows, dim)).astype(np.float32)
    small = small_model(dim=dim)
    header = small.header.model_copy(update={"rows": rows})
    return with_table(replace(small, header=header), vectors, np.arange(rows) % 3)


def with_table(model, vectors, codes):
    """With other rows, but with the header as it is."""
    return replace(model, table=RowTable.of(Segment.of(vectors, codes, model.fitted_at)))


def saved(model, folder):
    path = folder / f"{model.id}.osnn"
    save(model, path)
    return path


def mapped_file(array):
    """The file that holds an array's memory, or None if that is private."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions, *_, name = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        if start <= array.ctypes.data < end and permissions.endswith("s"):
            return Path(name)
    return None


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in a shared folder beside the checkout")
    return SHARED / name


def program(name):
    return str(Path(sys.executable).with_name(name))


def run(name, *arguments, expect=0, **options):
    command = [program(name), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=150, **options)
    if result.returncode == 3 != expect:
        raise Unreachable(result.stderr)
    assert result.returncode == expect, result.stderr
    assert "Traceback" not in result.stderr
    return result


@contextmanager
def running(command, **options):
    """A process that is killed at the end, so that a test that fails cannot hang on it."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_json(name, *arguments, **options):
    return json.loads(run(name, *arguments, "--json", **options).stdout)


def once_connected(request):
    """For a request with a short timeout, which a busy machine may use up in connecting."""
    for _ in range(PATIENCE):
        with suppress(Unreachable):
            return request()
    return request()


def toml(settings):
    """Keys may be dotted, with a double underscore for the dot."""
    return "".join(
        f"{key.replace('__', '.')} = {json.dumps(value, default=str)}\n"
        for key, value in settings.items()
        if value is not None
    )


def balanced(status):
    ends = ("classified", "dropped", "invalid_rows", "shadow_only")
    return status["received"] == sum(status[key] for key in ends)


class Daemon:
    forked = None  # a faster stand-in for `Popen`, which the benchmarks leave unset

    def __init__(self, folder, model=None, **settings):
        self.folder = folder
        self.config = folder / "osnnd.toml"
        self.model_file = folder / "model.osnn"
        self.state_dir = folder / "state"
        self.settings = {
            "model": "model.osnn",
            "state_dir": "state",
            "input__bind": ["ipc://in.sock"],
            "output__bind": ["ipc://out.sock"],
            "control__bind": "ipc://control.sock",
            **settings,
        }
        self.configure()
        save(model or small_model(), self.model_file)
        self.context = zmq.Context()
        self.context.linger = 0
        self.context.rcvtimeo = self.context.sndtimeo = PATIENCE * 1000
        self.process = None
        self._sockets = []

    def configure(self, **settings):
        self.settings |= settings
        self.config.write_text(toml(self.settings))

    def launch(self, prefix=None, **options):
        command = [*(prefix or [program("osnnd")]), "run", "--config", str(self.config)]
        if Daemon.forked and not (prefix or options):
            self.process = Daemon.forked(command[1:])
        else:
            self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
        self.lines, self._unread = [], queue.Queue()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        return self

    def start(self, prefix=None, **options):
        self.ready = self.launch(prefix, **options).logged("ready")
        self.input = next(iter(self.ready["input"]), None)
        self.request = next(iter(self.ready["request"]), None)
        self.output, self.control = self.ready["output"][0], self.ready["control"]
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()

    def wait(self):
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return code

    def close(self):
        if self.process:
            self.stop(signal.SIGKILL)
        self.context.destroy()

    def logged(self, event, **fields):
        """Wait for the next such log line."""
        while (line := self._unread.get(timeout=PATIENCE)) is not None:
            record = json.loads(line)
            if record["event"] == event and fields.items() <= record.items():
                return record
        raise AssertionError(f"The daemon ended without logging {event}:\n{''.join(self.lines)}")

    def socket(self, kind, **options):
        socket = self.context.socket(kind)
        self._sockets.append(socket)
        for name, value in options.items():
            setattr(socket, name, value)
        return socket

    def ask(self, cmd, **keys):
        with self.context.socket(zmq.REQ) as socket:
            socket.connect(self.control)
            socket.send(msgpack.packb({"cmd": cmd, **keys}))
            return msgpack.unpackb(socket.recv())

    def reload(self, model, cmd="reload", **keys):
        return self.ask(cmd, path=str(saved(model, self.folder)), **keys)

    def stored_bytes(self):
        """All that is in the state folder. A checkpoint may rename a file meanwhile."""
        while True:
            with suppress(FileNotFoundError):
                files = [path for path in self.state_dir.rglob("*") if not path.is_dir()]
                return b"".join(path.read_bytes() for path in files)

    def status_when(self, condition):
        until = time.monotonic() + PATIENCE
        while not condition(status := self.ask("status")):
            assert time.monotonic() < until, status
        return status

    def ctl(self, *arguments, **options):
        return run("osnnctl", "--control", self.control, *arguments, **options)

    def sender(self, **options):
        pushes = self.ready["input_socket"] == "pull"
        socket = self.socket(zmq.PUSH if pushes else zmq.XPUB, **{"sndhwm": 0, **options})
        socket.connect(self.input)
        if not pushes:
            socket.recv()
        return Sender(socket)

    def listener(self, *prefixes, **options):
        socket = self.socket(zmq.SUB, **{"rcvhwm": 0, **options})
        socket.connect(self.output)
        for prefix in (*prefixes, "heartbeat/"):
            socket.subscribe(prefix)
        while socket.recv_multipart()[0] != b"heartbeat/":
            pass
        return Listener(socket, prefixes)

    def _read_log(self):
        with self.process.stderr as stream:
            for line in stream:
                self.lines.append(line)
                self._unread.put(line)
        self._unread.put(None)


class Sender:
    def __init__(self, socket):
        self.socket = socket

    def send(self, source="cam", **body):
        self.socket.send_multipart([source.encode(), msgpack.packb(body)])


class Listener:
    def __init__(self, socket, prefixes):
        self.socket = socket
        self._prefixes = prefixes

    def next(self):
        """The next body, with its topic added."""
        until = time.monotonic() + PATIENCE
        while time.monotonic() < until:
            topic, body = self.socket.recv_multipart()
            if topic.decode().startswith(self._prefixes):
                return {"topic": topic.decode(), **msgpack.unpackb(body)}
        raise AssertionError(f"Nothing came on {self._prefixes}")

    def take(self, count):
        return [self.next() for _ in range(count)]
