"""What learning costs a daemon: the time of an enrolment, and grouping's share of a flood."""

import time

import numpy as np
import psutil

from osnnd.model import FitOptions, fit
from tools.benchmarks.common import configured_daemon, machine, parser

CLASSES = 1_000


def clustered_model(random, rows, dim):
    centres, codes = random.normal(size=(CLASSES, dim)), np.arange(rows) % CLASSES
    vectors = (centres[codes] + 0.5 * random.normal(size=(rows, dim))).astype("<f4")
    return fit(vectors, list(map(str, codes)), FitOptions(0.8))[0]


def cpu_seconds(daemon):
    return sum(psutil.Process(daemon.process.pid).cpu_times()[:2])


def enrolment(random, rows, dim):
    times = []
    with configured_daemon(clustered_model(random, rows, dim)) as daemon:
        daemon.start()
        for name in "abcde":
            x = (random.normal(size=dim) + 0.5 * random.normal(size=(10, dim))).astype("<f4")
            began = time.monotonic(), cpu_seconds(daemon)
            assert daemon.ask("enroll", x=x.tobytes(), **{"class": name})["changed"]
            times.append((time.monotonic() - began[0], cpu_seconds(daemon) - began[1]))
    wall, cpu = np.median(times, axis=0)
    print(f"Enrolment into {rows:,} x {dim}, median of 5: {wall:.2f} s, {cpu:.2f} s of CPU")


def flood(random, dim, seconds):
    """Only unknown vectors, as fast as they are taken, with groups on and off."""
    model, costs = clustered_model(random, 2 * CLASSES, dim), []
    batches = [random.normal(size=(1_000, dim)).astype("<f4").tobytes() for _ in range(20)]
    for keep in (0, 3_600):
        settings = {"input__socket": "pull", "input__queue_bytes": 1 << 20}
        with configured_daemon(model, groups__keep_seconds=keep, **settings) as daemon:
            sender = daemon.start().sender(sndhwm=4)
            began, cpu = time.monotonic(), cpu_seconds(daemon)
            while time.monotonic() - began < seconds:
                for x in batches:
                    sender.send(ids=list(range(1_000)), x=x)
            status, cpu = daemon.ask("status"), cpu_seconds(daemon) - cpu
            costs.append(cpu / status["classified"])
            busy = cpu / (time.monotonic() - began)
    print(
        f"Flood of {dim} features: {costs[0] * 1e6:.1f} us of CPU a vector without groups, "
        f"{costs[1] * 1e6:.1f} with; {1 - costs[0] / costs[1]:.0%} went to grouping, which sorted "
        f"{status['groups']['sorted']:,} of {status['unknown']:,}. The daemon had {busy:.2f} cores."
    )


def main():
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=100_000)
    options.add_argument("--dim", type=int, nargs="*", default=[128, 512])
    options.add_argument("--seconds", type=float, default=10, help="of each flood")
    args, random = options.parse_args(), np.random.default_rng(0)
    print(machine())
    for dim in args.dim:
        enrolment(random, args.rows, dim)
    flood(random, 128, args.seconds)


if __name__ == "__main__":
    main()
