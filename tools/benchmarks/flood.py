"""Offer a daemon ten times what it can classify, and watch its memory and its answers to status."""

import threading
import time

import numpy as np

from tests.support import balanced, large_model
from tools.benchmarks.common import configured_daemon, machine, parser, peak_mb, resident_mb

DIM = 128


def capacity(daemon, sender, x):
    began = time.perf_counter()
    sender.send(ids=list(range(len(x))), x=x.tobytes())
    while daemon.ask("status")["classified"] < len(x):
        time.sleep(0.02)
    return len(x) / (time.perf_counter() - began)


def flood(sender, x, rate, seconds):
    body = {"ids": list(range(len(x))), "x": x.tobytes()} if len(x) > 1 else {"x": x.tobytes()}
    began = time.perf_counter()
    for seq in range(int(rate * seconds / len(x))):
        if (early := began + seq * len(x) / rate - time.perf_counter()) > 0.001:
            time.sleep(early)
        sender.send(seq=seq, **body)


def trial(batch_rows, seconds):
    x = np.random.default_rng(1).normal(size=(4_000, DIM)).astype("<f4")
    with configured_daemon(large_model(200_000, DIM)) as daemon:
        sender = daemon.start().sender(sndhwm=1_000)
        daemon.listener("label/", rcvhwm=1)  # a subscriber that has stalled
        able, calm = capacity(daemon, sender, x), resident_mb(daemon)
        flooding = threading.Thread(target=flood, args=(sender, x[:batch_rows], 10 * able, seconds))
        began, waits = time.perf_counter(), []
        flooding.start()
        while flooding.is_alive():
            asked = time.perf_counter()
            daemon.ask("status")
            waits.append(time.perf_counter() - asked)
            time.sleep(0.05)
        offered = 10 * able * seconds / (time.perf_counter() - began)
        status = daemon.status_when(lambda status: not status["queued"])
        print(
            f"{batch_rows} a message: able {able:,.0f}/s, offered {offered:,.0f}/s; "
            f"memory {calm:.0f} MB, peak {peak_mb(daemon.process.pid):.0f} MB; status in "
            f"{1000 * np.median(waits):.0f} ms, at worst {1000 * max(waits):.0f} ms; "
            f"balanced {balanced(status)}:",
            {key: status[key] for key in ("received", "classified", "dropped", "missed")},
        )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=20)
    print(machine())
    for batch_rows in (1, 256):
        trial(batch_rows, arguments.parse_args().seconds)


if __name__ == "__main__":
    main()
