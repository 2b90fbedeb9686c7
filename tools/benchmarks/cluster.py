"""A daemon on Ray beside a local one. The two-node cluster is made here, in a private network."""

import subprocess
import sys
import time
from contextlib import ExitStack

import msgpack
import numpy as np

from osnnd.backends.cluster.layout import Layout
from osnnd.backends.cluster.shard import Search, merge
from osnnd.model import FitOptions, fit
from tests.network import can_be_private, is_private, privately
from tests.ray_cluster import local_cluster
from tests.support import saved
from tools.benchmarks.common import configured_daemon, machine, median_seconds, parser
from tools.benchmarks.stream import subscribed

DIM, BLOCK = 128, 1_024
GALLERIES = 1_000, 10_000, 50_000, 250_000
SET_UPS = {
    "local": {},
    "1 worker": {"shards": 1},
    "2 shards": {"shards": 2},
    "2 replicas": {"replicas": 2},
}


def blobs(rows):
    random = np.random.default_rng(0)
    y = np.arange(rows + BLOCK) % 100
    X = (random.normal(size=(100, DIM))[y] + 0.7 * random.normal(size=(len(y), DIM))).astype("f4")
    return fit(X[:rows], y[:rows].astype(str).tolist(), FitOptions(0.8))[0], X[rows:]


def classify(link, queries, right, batches, ahead):
    sender, listener = link
    body, ratios = msgpack.packb({"ids": list(range(len(queries))), "x": queries.tobytes()}), []
    for sent in range(1, batches + 1):
        sender.send_multipart([b"cam", body])
        while len(ratios) < len(queries) * (sent if sent == batches else sent - ahead + 1):
            ratios += msgpack.unpackb(listener.recv_multipart()[1])["ratios"]
    assert ratios == right[: len(queries)] * batches, "an answer differs from the local one"


def seconds_each(links, queries, right, batches, ahead):
    calls = {
        name: lambda link=link: classify(link, queries, right, batches, ahead)
        for name, link in links.items()
    }
    return {name: seconds / batches for name, seconds in median_seconds(calls, 5).items()}


def merging(model, queries):
    """The front daemon's own work for each shard that answers a vector."""
    search = Search(queries)
    layout = Layout(model.table, model.space, nearest=0, shards=50)
    parts = [small.search(search) for s in layout.plans for small in layout.small_shards(s)]
    seconds = median_seconds({0: lambda: merge(parts, search, model.table)})[0]
    each = 1e6 * seconds / len(parts) / len(queries)
    print(f"Merging {len(parts)} shards: {each:.2f} us a vector and shard")


def measure(stack):
    cluster = stack.enter_context(local_cluster())
    cluster.add_node(cpus=3), cluster.add_node(cpus=3)
    model, queries = blobs(GALLERIES[0])
    daemons = {}
    for name, compute in SET_UPS.items():
        on_ray = {"backend": "ray", "address": cluster.address, **compute} if compute else {}
        settings = {f"compute__{key}": value for key, value in {"threads": 1, **on_ray}.items()}
        configured = configured_daemon(model, input__socket="pull", **settings)
        daemons[name] = stack.enter_context(configured).start()
    links = {name: (d.sender().socket, subscribed(d, "batch/")) for name, d in daemons.items()}

    right = model.search(queries).ratio.tolist()
    for rows in 1, BLOCK:
        trips = seconds_each(links, queries[:rows], right, batches=30, ahead=1)
        print(f"Round trip of {rows}:", *(f"{name} {1e3 * s:.1f} ms," for name, s in trips.items()))
    merging(*blobs(20_000))

    print(f"{'gallery':>9} {'local, ms a block':>18}", *(f"{n:>11}" for n in list(SET_UPS)[1:]))
    for rows in GALLERIES:
        model, queries = blobs(rows)
        for daemon in daemons.values():
            assert daemon.ask("reload", path=str(saved(model, daemon.folder)))["ok"]
        right, began = model.search(queries).ratio.tolist(), time.perf_counter()
        model.search(queries)
        batches = int(np.clip(2 / (time.perf_counter() - began), 12, 100))
        local, *others = seconds_each(links, queries, right, batches, ahead=6).values()
        print(
            f"{rows:9,} {1e3 * local:18.0f}", *(f"{local / s:10.2f}x" for s in others), flush=True
        )
    for name in list(SET_UPS)[1:]:
        assert not daemons[name].ask("status")["compute"]["retried"], "some blocks ran locally"


def main():
    parser(__doc__).parse_args()
    if not can_be_private():
        sys.exit("This needs `ip`, and the right to make namespaces with `unshare`.")
    if not is_private():
        sys.exit(subprocess.run(privately(sys.executable, "-m", __spec__.name)).returncode)
    print(machine())
    with ExitStack() as stack:
        measure(stack)


if __name__ == "__main__":
    main()
