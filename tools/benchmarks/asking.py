"""Requests on Letter, over ZeroMQ and HTTP, beside servers that do nothing and beside MLServer."""

import json
import os
import re
import selectors
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import joblib
import msgpack
import numpy as np
import zmq
from sklearn.neighbors import KNeighborsClassifier

from osnnd.model import FitOptions, fit
from tests.support import running
from tools.benchmarks.common import configured_daemon, machine, median_seconds, parser
from tools.benchmarks.problems import problem
from tools.benchmarks.stream import pump, round_trips, subscribed

PEERS = sys.executable, "-m", "tools.benchmarks.asking_peers"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def askers(daemon, endpoint, count):
    sockets = [daemon.socket(zmq.REQ) for _ in range(count)]
    for one in sockets:
        one.connect(endpoint)
    return sockets


def ask_all(sockets, bodies):
    """Each has one request under way at a time. Returns the times between replies."""
    times = [time.perf_counter()]
    for one, body in zip(sockets, bodies, strict=False):
        one.send(body)
    for place in range(len(bodies)):
        reply = (one := sockets[place % len(sockets)]).recv()
        times.append(time.perf_counter())
        assert reply.startswith(b"\x83\xa2ok\xc3")
        if place + len(sockets) < len(bodies):
            one.send(bodies[place + len(sockets)])
    return np.diff(times)


def over_zeromq(daemon, bodies):
    bare = f"ipc://{daemon.folder}/bare.sock"
    with running([*PEERS, "router", bare]):
        lone = askers(daemon, daemon.request, 1), askers(daemon, bare, 1)
        trips = np.hstack([[ask_all(way, bodies[:1_000]) for way in lone] for _ in range(25)])
    own, bares = np.median(trips, axis=1)
    print(f"A lone request: {1e6 * own:.0f} us, {own / bares:.2f} times a bare ROUTER's")
    ways = {1: lone[0], 64: askers(daemon, daemon.request, 64)}
    seconds = median_seconds({n: partial(ask_all, way, bodies[:8_000]) for n, way in ways.items()})
    rate, gain = 8_000 / seconds[64], seconds[1] / seconds[64]
    print(f"64 askers: {rate:,.0f} a second, {gain:.1f} times one asker's rate")


def post_all(port, path, bodies, clients):
    """Over so many connections that are kept alive. A plain client would be the bottleneck."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n".encode()
    requests = iter([b"%bContent-Length: %d\r\n\r\n%b" % (head, len(its), its) for its in bodies])
    with ExitStack() as stack, selectors.DefaultSelector() as ready:
        for _ in range(clients):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            link.sendall(next(requests))
            ready.register(link, selectors.EVENT_READ, bytearray())
        while ready.get_map():
            for (link, _, _, reply), _ in ready.select():
                reply += link.recv(65_536)
                headers, has_body, body = reply.partition(b"\r\n\r\n")
                if has_body and len(body) == int(re.search(rb"(?i)length: (\d+)", headers)[1]):
                    assert reply.startswith(b"HTTP/1.1 200"), reply
                    reply.clear()
                    link.sendall(request) if (
                        request := next(requests, None)
                    ) else ready.unregister(link)


def once_serving(post):
    for _ in range(600):
        with suppress(OSError, AssertionError):
            return post()
        time.sleep(0.1)
    return post()


def compare(title, posts, count):
    for post in posts.values():
        once_serving(partial(post, 1))
    for clients in 1, 16:
        seconds = median_seconds({name: partial(post, clients) for name, post in posts.items()}, 7)
        ours, theirs = seconds.values()
        figures = f"{count / ours:,.0f} a second, {theirs / ours:.2f} times its rate"
        print(f"{title}, {clients} at once: {figures}")


def over_http(daemon, X, y, queries, mlserver):
    ours, theirs = int(daemon.ready["http"].rpartition(":")[2]), free_port()
    bodies = [json.dumps({"x": x}).encode() for x in queries[:2_000].tolist()]
    with running([*PEERS, "empty_route", str(theirs)]):
        posts = {port: partial(post_all, port, "/v1/classify", bodies) for port in (ours, theirs)}
        compare("HTTP against an empty route", posts, len(bodies))
    if not mlserver:
        return
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, X.shape[1]]}
    bodies = [
        json.dumps({"inputs": [tensor | {"data": x}]}).encode() for x in queries[:500].tolist()
    ]
    (home := daemon.folder / "mlserver").mkdir()
    joblib.dump(
        KNeighborsClassifier(1, algorithm="brute").fit(X, np.unique(y, return_inverse=True)[1]),
        home / "model.joblib",
    )
    runtime = {"name": "osnnd", "implementation": "mlserver_sklearn.SKLearnModel"}
    (home / "model-settings.json").write_text(json.dumps(runtime))
    ports = {"http_port": (theirs := free_port()), "grpc_port": free_port()}
    quickest = {
        "host": "127.0.0.1",
        "debug": False,
        "parallel_workers": 0,
        "metrics_endpoint": None,
    }
    (home / "settings.json").write_text(json.dumps(ports | quickest))
    quiet = {"cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running([mlserver, "start", home], **quiet, env=os.environ | {"OMP_NUM_THREADS": "1"}):
        posts = {p: partial(post_all, p, "/v2/models/osnnd/infer", bodies) for p in (ours, theirs)}
        compare("The inference protocol against MLServer", posts, len(bodies))


def stream_beside(daemon, plain, bodies):
    links = [(one.sender().socket, subscribed(one, "label/")) for one in (daemon, plain)]
    runs = {place: partial(pump, *link, bodies, 4_000) for place, link in enumerate(links)}
    ours, theirs = median_seconds(runs, 15).values()
    trips = np.hstack([[round_trips(*link, bodies[:1_000]) for link in links] for _ in range(15)])
    trip = np.divide(*np.median(trips, axis=1))
    print(f"The stream beside idle HTTP: rate x {theirs / ours:.3f}, round trip x {trip:.3f}")


def main():
    options = parser(__doc__, with_data=True)
    options.add_argument("--mlserver", type=Path, help="that program, with mlserver-sklearn")
    options.add_argument(
        "--only", choices=(parts := ["zeromq", "http", "stream"]), nargs="+", default=parts
    )
    arguments = options.parse_args()
    X, y, queries = problem(arguments.data, "letter")
    model = fit(X, y.tolist(), FitOptions(0.8))[0]
    rows = enumerate(queries[np.arange(100_000) % len(queries)])
    bodies = [msgpack.packb({"id": place, "x": x.tobytes()}) for place, x in rows]
    asking = {"request__bind": "ipc://ask.sock", "http__listen": "127.0.0.1:0"}
    print(machine())
    with configured_daemon(model, compute__threads=1, **asking) as daemon:
        daemon.start()
        if "zeromq" in arguments.only:
            over_zeromq(daemon, bodies)
        if "http" in arguments.only:
            over_http(daemon, X, y, queries, arguments.mlserver)
    if "stream" in arguments.only:
        with (
            configured_daemon(model, compute__threads=1, **asking) as daemon,
            configured_daemon(model, compute__threads=1) as plain,
        ):
            stream_beside(daemon.start(), plain.start(), bodies)


if __name__ == "__main__":
    main()
