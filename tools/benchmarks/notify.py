"""The stream's rate alone, and with a dead webhook or broker that is subscribed to all of it."""

import socket
import statistics
import time

import numpy as np

from tests.support import large_model, toml
from tools.benchmarks.common import configured_daemon, machine, parser

DIM = 128


def rate(daemon, sender, x, rows):
    messages, before = len(x) // rows, daemon.ask("status")["classified"]
    began = time.perf_counter()
    for part in np.split(x[: messages * rows], messages):
        sender.send(x=part.tobytes(), **({"ids": list(range(rows))} if rows > 1 else {}))
    while daemon.ask("status")["classified"] < before + messages * rows:
        time.sleep(0.01)
    return messages * rows / (time.perf_counter() - began)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rounds", type=int, default=9)
    rounds = arguments.parse_args().rounds
    print(machine())
    x = np.random.default_rng(1).normal(size=(102_400, DIM)).astype("<f4")
    settings = {"input__socket": "pull", "groups__keep_seconds": 0}
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,  # it takes connections, and never reads
        configured_daemon(large_model(1_000, DIM), **settings) as plain,
        configured_daemon(large_model(1_000, DIM), **settings) as hooked,
        configured_daemon(large_model(1_000, DIM), **settings) as brokered,
    ):
        place, topics = f"127.0.0.1:{silent.getsockname()[1]}", ["label/", "unknown/"]
        webhook = toml({"webhook__url": f"http://{place}/", "webhook__topics": topics})
        hooked.config.write_text(hooked.config.read_text() + webhook)
        brokered.configure(mqtt__url=f"mqtt://{place}", mqtt__topics=topics)
        daemons = {"none": plain, "a dead webhook": hooked, "a dead broker": brokered}
        senders = {name: daemon.start().sender() for name, daemon in daemons.items()}
        for rows, vectors in ((256, x), (1, x[:30_000])):
            rates = {name: [] for name in daemons}
            for _ in range(rounds):  # in turn, so that a busy spell slows them alike
                for name, daemon in daemons.items():
                    rates[name].append(rate(daemon, senders[name], vectors, rows))
            for name, its in rates.items():
                spread = f"{min(its):,.0f} to {max(its):,.0f}"
                print(f"{rows} a message, {name}: {statistics.median(its):,.0f}/s ({spread})")


if __name__ == "__main__":
    main()
