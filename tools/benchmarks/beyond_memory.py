"""A gallery over three times the daemon's cap on private memory, on Ray in a private network.

It is fitted from files, reloaded, served, enrolled into and erased from, while workers are killed.
Every answer is compared with the definition. The cap is RLIMIT_DATA, which Ray's driver inherits.
"""

import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from osnnd.client import Classifier, Control
from osnnd.model import load_mapped
from tests.network import can_be_private, is_private, privately
from tests.ray_cluster import local_cluster
from tests.support import Daemon, program, small_model
from tools.benchmarks.common import machine, parser

CLASSES, STEP, SHARDS, PATIENCE = 1_000, 50_000, 2, 900
ERASED = "7"


def status_mb(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 976.5625


@contextmanager
def timed(name, pid, memory="VmData"):
    """Prints the time, the process's CPU time, and its peak memory. The cap counts VmData."""
    process, done, began = psutil.Process(pid), threading.Event(), time.perf_counter()
    peak, cpu = [0.0], [cpu_seconds([process])] * 2

    def watch():
        with suppress(OSError, TypeError, psutil.Error):  # the process has ended
            while not done.wait(0.02):
                peak[0], cpu[1] = max(peak[0], status_mb(pid, memory)), cpu_seconds([process])

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    times = f"{time.perf_counter() - began:.1f} s, {cpu[1] - cpu[0]:.1f} s of CPU"
    print(f"{name}: {times}, {peak[0]:,.0f} MB private", flush=True)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def write_data(folder, rows, dim):
    """Blobs, as .npy with a file of labels and as Parquet. Returns the classes' centres."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((CLASSES + 1, dim), np.float32)
    X = np.lib.format.open_memmap(folder / "rows.npy", "w+", np.float32, (rows, dim))
    y = random.integers(0, CLASSES, rows)
    np.savetxt(folder / "labels.txt", y, "%d")
    schema = pa.schema({"vector": pa.list_(pa.float32(), dim), "label": pa.int64()})
    with pq.ParquetWriter(folder / "rows.parquet", schema, use_dictionary=False) as writer:
        for part in (slice(start, start + STEP) for start in range(0, rows, STEP)):
            X[part] = near(random, centres[y[part]])
            lists = pa.FixedSizeListArray.from_arrays(X[part].ravel(), dim)
            writer.write_table(pa.table([lists, y[part]], schema=schema))
    return centres


def near(random, centres):
    return centres + 0.7 * random.standard_normal(centres.shape, np.float32)


def fit_both(folder):
    models = []
    for data in ["rows.parquet"], ["rows.npy", "--labels", "labels.txt"]:
        command = [program("osnnd"), "fit", *data, "-o", "large.osnn"]
        fitting = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        # Arrow reserves a gigabyte that it never touches, so only what is in use is counted.
        with timed(f"Fit from {data[0]}", fitting.pid, "RssAnon"):
            assert fitting.wait() == 0
        models.append(load_mapped(folder / "large.osnn").table.digest(CLASSES))
        (folder / data[0]).unlink()
    assert models[0] == models[1], "the two files gave different rows"
    assert {path.name for path in folder.iterdir()} == {"labels.txt", "large.osnn"}


def nearest_of_each_class(rows, codes, queries):
    """By the definition, and with none of osnnd's search."""
    nearest = np.full((len(queries), codes.max() + 1), np.inf)
    for start in range(0, len(rows), 1_000):
        part = rows[start : start + 1_000].astype(float)
        for query, its in zip(queries.astype(float), nearest, strict=True):
            distances = np.sqrt(np.square(part - query).sum(axis=1))
            np.minimum.at(its, codes[start : start + 1_000], distances)
    return nearest


def answers_from(nearest, names):
    first, second = np.sort(nearest, axis=1)[:, :2].T
    return [
        (names[c], d, r) for c, d, r in zip(nearest.argmin(1), first, first / second, strict=True)
    ]


@contextmanager
def asking(daemon, queries):
    """Asks without a pause. Yields the set of all the different answers."""
    answers, done, counts = set(), threading.Event(), []

    def ask():
        with Classifier(daemon.request, timeout=PATIENCE) as classifier:
            while not done.is_set():
                began, results = time.perf_counter(), classifier.classify_batch(queries)
                counts.append(time.perf_counter() - began)
                for place, result in enumerate(results):
                    answers.add(
                        (result.model, place, (result.nearest, result.distance, result.ratio))
                    )

    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(ask)
        try:
            yield answers
        finally:
            done.set()
        asked.result()
    print(f"Meanwhile {len(counts) * len(queries):,} answers; the longest took {max(counts):.1f} s")


def workers():
    named = psutil.process_iter(["cmdline"])
    return [p for p in named if "".join(p.info["cmdline"] or []).startswith("ray::SearchWorker")]


def compute_when(daemon, condition):
    beats = daemon.listener("heartbeat/")
    with closing(beats.socket):
        for _ in range(PATIENCE):
            if condition(compute := daemon.ask("status")["compute"]):
                return compute
            beats.next()
    raise SystemExit(f"The cluster did not recover: {compute}")


def capped_daemon(stack, folder, dim, cap):
    cluster = stack.enter_context(local_cluster())
    cluster.head, _ = cluster.add_node(cpus=1), cluster.add_node(cpus=1)
    settings = {"backend": "ray", "address": cluster.address, "shards": SHARDS}
    settings = {f"compute__{key}": value for key, value in settings.items()}
    settings |= {"request__bind": "ipc://ask.sock", "limits__model_bytes": 1 << 40}
    settings["feedback__max_pending"] = 10_000  # the cap counts their room, even while it is unused
    daemon = stack.enter_context(closing(Daemon(folder, small_model(dim=dim), **settings)))
    return cluster, started(daemon, cap)


def started(daemon, cap):
    """If it fails, so does the benchmark, whose clients would wait for a long time."""

    def watch(process):
        if process.wait() not in (0, -signal.SIGKILL):
            print("The daemon failed:", *daemon.lines[-3:])
            os.kill(os.getpid(), signal.SIGINT)

    daemon.start(preexec_fn=lambda: set_cap(cap))
    threading.Thread(target=watch, args=(daemon.process,), daemon=True).start()
    return daemon


def set_cap(cap):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)  # the cap counts each thread's stack


def serve(stack, folder, centres, cap):
    model, random = load_mapped(folder / "large.osnn"), np.random.default_rng(1)
    rows, dim = model.rows.shape
    queries = near(random, centres[[int(ERASED), CLASSES, *range(6)]])
    new = near(random, centres[[CLASSES] * 20])
    nearest, names = (
        nearest_of_each_class(model.rows, model.codes, queries),
        [*model.classes, "new"],
    )
    expected = {model.id: answers_from(nearest, names)}
    nearest = np.c_[nearest, nearest_of_each_class(new, np.zeros(len(new), int), queries)]

    cluster, daemon = capped_daemon(stack, folder, dim, cap)
    pid, control = (
        daemon.process.pid,
        stack.enter_context(Control(daemon.control, timeout=PATIENCE)),
    )
    idle = [status_mb(worker.pid, "RssAnon") for worker in workers()]
    print(f"With a tiny model: {status_mb(pid, 'VmData'):,.0f} MB private")
    (driver,) = psutil.Process(pid).children()
    before = cpu_seconds(workers()), cpu_seconds([driver])
    with timed("osnnctl reload", pid):
        subprocess.run(
            [
                program("osnnctl"),
                "--control",
                daemon.control,
                "--timeout",
                str(PATIENCE),
                "reload",
                folder / "large.osnn",
            ],
            check=True,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: set_cap(cap),
        )
    held = sum(status_mb(worker.pid, "RssAnon") for worker in workers()) - sum(idle)
    loading = cpu_seconds(workers()) - before[0], cpu_seconds([driver]) - before[1]
    print("In that, the workers took {:.1f} s of CPU, and Ray's driver {:.1f} s".format(*loading))
    print(
        f"Serving: {status_mb(pid, 'VmData'):,.0f} MB private, Ray's driver "
        f"{status_mb(driver.pid, 'VmData'):,.0f} MB"
    )
    print(f"The workers hold {1e6 * held / rows:.0f} bytes a row")
    classifier = stack.enter_context(Classifier(daemon.request, timeout=PATIENCE))
    before = cpu_seconds(workers())
    with timed("2,048 vectors", pid):
        classifier.classify_batch(near(random, centres[random.integers(0, CLASSES, 2_048)]))
    cpu = cpu_seconds(workers()) - before
    print(f"A vector takes the workers {1e9 * cpu / 2_048 / rows:.2f} ms of CPU a million rows")

    sent = daemon.ask("status")["compute"]["sent_rows"]
    with timed("An enrolment with every worker up", pid):
        control.enroll("new", new)
    assert daemon.ask("status")["compute"]["sent_rows"] == sent + len(new)
    control.rollback()
    with asking(daemon, queries) as answers:
        workers()[0].kill()
        with timed("An enrolment just after a worker is killed", pid):
            expected[control.enroll("new", new)["model"]] = answers_from(nearest, names)
        nearest[:, names.index(ERASED)] = np.inf
        compute_when(daemon, lambda now: now["held_rows"] == rows + len(new))
        threading.Timer(1, workers()[0].kill).start()
        with timed("An erasure during which a worker is killed", pid):
            erased = control.erase(ERASED)
        expected[erased["model"]] = answers_from(nearest, names)
        left = rows + len(new) - erased["removed"]
        compute = compute_when(daemon, lambda now: now["held_rows"] == left)
        compute_when(daemon, lambda now: now["remote_blocks"] > compute["remote_blocks"] + 2)
    right = {(key, *answer) for key, its in expected.items() for answer in enumerate(its)}
    assert answers == right, f"answers differ from the definition: {answers ^ right}"
    with timed("An erasure with every worker up", pid):
        control.erase("999")

    assert daemon.stop() == 0
    began = time.perf_counter()
    pid = started(daemon, cap).process.pid
    print(f"A restart: {time.perf_counter() - began:.1f} s")
    with Classifier(daemon.request, timeout=PATIENCE) as classifier:
        remote = classifier.classify_batch(queries)
        cluster.remove_node(cluster.head)
        compute_when(daemon, lambda now: not now["workers"])
        with timed("One block with the cluster down", pid):
            alone = classifier.classify_batch(queries)
    assert [(r.nearest, r.ratio) for r in alone] == [(r.nearest, r.ratio) for r in remote]
    print("Every answer was exact.")


def main():
    options = parser(__doc__)
    options.add_argument("--cap", type=int, default=500, help="in MB")
    options.add_argument("--dim", type=int, default=512)
    options.add_argument("--times", type=float, default=3.1, help="the gallery's size over the cap")
    options.add_argument(
        "--folder", default="/var/tmp", help="on a disk, with room for 5 galleries"
    )
    asked = options.parse_args()
    if not can_be_private():
        sys.exit("This needs `ip`, and the right to make namespaces with `unshare`.")
    if not is_private():
        again = privately(sys.executable, "-m", __spec__.name, *sys.argv[1:])
        sys.exit(subprocess.run(again).returncode)
    cap = asked.cap * 10**6
    rows = int(asked.times * cap / 4 / asked.dim)
    print(machine())
    print(
        f"{rows:,} x {asked.dim} float32, {asked.times * asked.cap:,.0f} MB, under {asked.cap} MB"
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="osnnd-", dir=asked.folder)))
        centres = write_data(folder, rows, asked.dim)
        fit_both(folder)
        serve(stack, folder, centres, cap)


if __name__ == "__main__":
    main()
