"""The daemon through real sockets, beside a bare relay and beside `predict`. Part of `speed`."""

import subprocess
import sys
import time
from contextlib import contextmanager

import msgpack
import numpy as np
import zmq

from osnnd.core import OSNN
from osnnd.model import FitOptions, fit
from tools.benchmarks.common import configured_daemon, median_seconds
from tools.benchmarks.problems import problem

MORE = int(zmq.SNDMORE)


def pump(sender, listener, bodies, ahead):
    """Send each message and take its result, staying so many ahead. Returns the results."""
    results, sent = [], 0
    while len(results) < len(bodies):
        for body in bodies[sent : len(results) + ahead]:
            sender.send(b"cam", MORE)
            sender.send(body)
            sent += 1
        for _ in range(min(max(1, ahead // 4), sent - len(results))):
            listener.recv()
            results.append(listener.recv())
    return results


def round_trips(sender, listener, bodies):
    times = [time.perf_counter()]
    for body in bodies:
        sender.send(b"cam", MORE)
        sender.send(body)
        listener.recv()
        listener.recv()
        times.append(time.perf_counter())
    return np.diff(times)


def subscribed(daemon, prefix):
    socket = daemon.listener(prefix).socket
    socket.unsubscribe("heartbeat/")
    return socket


@contextmanager
def relay_beside(daemon):
    inlet, outlet = (f"ipc://{daemon.folder}/relay-{side}" for side in ("in", "out"))
    sender, listener = daemon.socket(zmq.XPUB, sndhwm=0), daemon.socket(zmq.SUB, rcvhwm=0)
    sender.connect(inlet)
    listener.connect(outlet)
    listener.subscribe("label/")
    command = [sys.executable, "-m", "tools.benchmarks.relay", inlet, outlet]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            relay.stdout.readline()
            sender.recv()
            yield sender, listener
        finally:
            relay.terminate()


def lone_vectors(daemon, queries, right):
    bodies = [
        msgpack.packb({"id": i, "x": queries[i % len(queries)].tobytes()}) for i in range(100_000)
    ]
    ours = daemon.sender().socket, subscribed(daemon, "label/")
    answers = [msgpack.unpackb(body)["ratio"] for body in pump(*ours, bodies[: len(right)], 500)]
    assert answers == right, "the daemon's answers differ from predict's"
    with relay_beside(daemon) as theirs:
        flat_out = median_seconds(
            {
                "osnnd": lambda: pump(*ours, bodies, 4_000),
                "relay": lambda: pump(*theirs, bodies, 4_000),
            },
            rounds=15,
        )
        trips = np.hstack(
            [[round_trips(*way, bodies[:1_000]) for way in (ours, theirs)] for _ in range(25)]
        )
    ours[1].close()
    print(
        f"One vector a message: {len(bodies) / flat_out['osnnd']:,.0f} a second, "
        f"{flat_out['relay'] / flat_out['osnnd']:.2f} of the relay's rate"
    )
    for average in np.median, np.mean:
        own, relays = average(trips, axis=1)
        figures = f"{1e6 * own:.0f} us, {own / relays:.1f} times the relay's"
        print(f"A lone round trip, {average.__name__}: {figures}")


def batches(name, daemon, clf, queries, right):
    repeats = 200 if name == "letter" else 25  # some seconds, to outlast what grouping saved up
    blocks = np.split(np.tile(queries, (repeats, 1)), 2 * repeats)
    bodies = [
        msgpack.packb({"ids": list(range(n * len(x), (n + 1) * len(x))), "x": x.tobytes()})
        for n, x in enumerate(blocks)
    ]
    sender, listener, everything = (
        daemon.sender().socket,
        subscribed(daemon, "batch/"),
        np.vstack(blocks),
    )

    def through_the_daemon():
        ratios = []
        for sent, body in enumerate([*bodies, None, None, None]):
            if body:
                sender.send_multipart([b"cam", body])
            while len(ratios) < (sent - 2) * len(blocks[0]):
                ratios += msgpack.unpackb(listener.recv_multipart()[1])["ratios"]
        assert ratios == right * repeats, "the daemon's answers differ from predict's"

    seconds = median_seconds(
        {"daemon": through_the_daemon, "predict": lambda: clf.predict(everything)}, 7
    )
    print(
        f"Batches of {name}: {len(everything) / seconds['daemon']:,.0f} a second, "
        f"{seconds['predict'] / seconds['daemon']:.2f} of predict's rate"
    )


def main(folder):
    print("\nThrough ipc sockets, with one search thread and drift tracking on")
    for name in ("letter", "clinc150"):
        X, y, queries = problem(folder, name)
        clf = OSNN(0.8).fit(X, y)
        right = clf.ratio(queries).tolist()
        with configured_daemon(
            fit(X, y.tolist(), FitOptions(0.8))[0], compute__threads=1
        ) as daemon:
            daemon.start().stop()
            began = time.perf_counter()
            daemon.start()
            print(f"Warm start with {name}: {time.perf_counter() - began:.1f} s")
            if name == "letter":
                asking = median_seconds({"status": lambda: daemon.ctl("status")}, 21)
                print(f"osnnctl status: {asking['status']:.2f} s")
                lone_vectors(daemon, queries, right)
            batches(name, daemon, clf, queries, right)
