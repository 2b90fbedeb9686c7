"""What checkpoints cost the stream, beside the same daemon with them switched off."""

import sys
from itertools import count

import msgpack
import numpy as np

from osnnd.model import FitOptions, fit
from tools.benchmarks.common import configured_daemon, machine, median_seconds, parser
from tools.benchmarks.problems import problem
from tools.benchmarks.stream import pump, subscribed

WITHOUT_CHECKPOINTS = """
from osnnd.cli.osnnd import main
from osnnd.daemon.checkpointer import Checkpointer

Checkpointer.request = lambda *_: None
main()
"""


def in_batches(daemon, queries, rows):
    sender, listener = daemon.sender().socket, subscribed(daemon, "batch/")
    batches, x = count(), queries[:1_000].tobytes()

    def run():
        answered = 0
        for sent in range(0, rows + 3_000, 1_000):
            if sent < rows:
                first = 1_000 * next(batches)
                body = msgpack.packb({"ids": list(range(first, first + 1_000)), "x": x})
                sender.send_multipart([b"cam", body])
            while answered < min(rows, sent - 2_000):
                answered += len(msgpack.unpackb(listener.recv_multipart()[1])["ids"])

    return run, listener


def one_by_one(daemon, queries, rows):
    sender, listener = daemon.sender().socket, subscribed(daemon, "label/")
    x = queries[np.arange(rows) % len(queries)]
    bodies = [msgpack.packb({"x": vector.tobytes()}) for vector in x]
    return lambda: pump(sender, listener, bodies, 4_000), listener


def main():
    X, y, queries = problem(parser(__doc__, with_data=True).parse_args().data, "letter")
    model = fit(X, y.tolist(), FitOptions(0.8))[0]
    print(machine())
    with (
        configured_daemon(model, compute__threads=1) as ours,
        configured_daemon(model, compute__threads=1) as bare,
    ):
        daemons = ours.start(), bare.start([sys.executable, "-c", WITHOUT_CHECKPOINTS])
        for way, rows in (in_batches, 600_000), (one_by_one, 250_000):
            runs, listeners = zip(*(way(daemon, queries, rows) for daemon in daemons), strict=True)
            seconds = median_seconds(dict(zip(("with", "without"), runs, strict=True)), rounds=7)
            print(
                f"Letter {way.__name__.replace('_', ' ')}: {rows / seconds['with']:,.0f} a second, "
                f"{seconds['without'] / seconds['with']:.3f} of the rate without checkpoints"
            )
            for listener in listeners:
                listener.close()


if __name__ == "__main__":
    main()
