"""What an edit costs a real daemon, at several sizes of gallery, and what many edits leave behind.

The rows are clusters of 128 features. The models are assembled rather than fitted, to save time.
"""

import time
from dataclasses import replace

import numpy as np
import psutil

from osnnd.client import Control
from osnnd.model import FitOptions, fit, load
from osnnd.store import Store
from tests.support import with_table
from tools.benchmarks.common import configured_daemon, machine, median_seconds, parser, peak_mb

DIM, CLASSES, SPREAD = 128, 1_000, 0.5
RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.standard_normal((CLASSES, DIM), np.float32)


def around(centres):
    return centres + SPREAD * RANDOM.standard_normal(centres.shape, np.float32)


def newcomer():
    return around(np.tile(RANDOM.standard_normal(DIM, np.float32), (10, 1)))


def model_of(count):
    codes = np.arange(count) % CLASSES
    rows = np.empty((count, DIM), np.float32)
    for start in range(0, count, 100_000):
        rows[start : start + 100_000] = around(CENTRES[codes[start : start + 100_000]])
    names = [f"class {code:04}" for code in codes[: 5 * CLASSES]]
    small, _ = fit(rows[: len(names)], names, FitOptions(0.8, scale="none"))
    return with_table(replace(small, header=small.header.changed(rows=count)), rows, codes)


def daemon_of(count):
    return configured_daemon(model_of(count), limits__model_bytes=1 << 40)


def edit_calls(control, turn):
    return {
        "enroll": lambda: control.enroll(f"a newcomer {turn}", newcomer()),
        "rename": lambda: control.rename(f"class {turn:04}", f"b {turn}"),
        "remove": lambda: control.remove([7 * turn + 1]),
    }


def anonymous_mb(process):
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def cost(process, call):
    """The daemon's CPU time, the wait, the megabytes written, and the rise of its peak memory."""

    def used():
        return np.array(
            [
                sum(process.cpu_times()[:2]),
                time.perf_counter(),
                process.io_counters().write_chars / 1e6,
            ]
        )

    with open(f"/proc/{process.pid}/clear_refs", "w") as file:  # noqa: PTH123
        file.write("5")  # resets the peak
    resident, before = process.memory_info().rss / 1e6, used()
    call()
    spent = used() - before
    return *spent, peak_mb(process.pid) - resident


def single_edits(count):
    with daemon_of(count) as daemon, Control(daemon.start().control, timeout=120) as control:
        process, costs = psutil.Process(daemon.process.pid), {}
        for turn in range(7):
            for name, call in edit_calls(control, turn).items():
                costs.setdefault(name, []).append(cost(process, call))
        for name, runs in costs.items():
            (cpu, wait, *_), (_, longest, written, rise) = np.median(runs, 0), np.max(runs, 0)
            print(
                f"{count:>9,} rows  {name}: CPU {cpu:.3f} s, serving after {wait:.3f} s "
                f"(at most {longest:.3f}), {written:.2f} MB written, peak memory +{rise:.0f} MB",
                flush=True,
            )
        print(f"{count:>9,} rows  memory beside the mapped rows: {anonymous_mb(process):.0f} MB")


def many_edits(count, total):
    with daemon_of(count) as daemon, Control(daemon.start().control, timeout=120) as control:
        for turn in range(total):
            calls = edit_calls(control, turn)
            calls["enroll" if turn % 4 < 2 else "rename" if turn % 4 == 2 else "remove"]()
            if turn + 1 in (100, total):
                size = sum(path.stat().st_size for path in daemon.state_dir.rglob("*"))
                times = size / daemon.model_file.stat().st_size
                print(f"Disk after {turn + 1:,} edits: {times:.3f} of the model file")
        control.export(whole := daemon.folder / "whole.osnn")
        daemon.stop()
        store = Store(daemon.state_dir, keep_models=10)
        models = {"edited": store.load(store.state.active), "fresh": load(whole)}
    queries = around(CENTRES[RANDOM.integers(CLASSES, size=512)])
    for model in models.values():
        model.gallery.settle(compiled=True)
    edited, fresh = (model.answer(model.search(queries)) for model in models.values())
    assert edited == fresh
    for size, rounds in (512, 9), (1, 99):
        times = median_seconds(
            {n: lambda m=m, q=queries[:size]: m.search(q) for n, m in models.items()}, rounds
        )
        print(
            f"Searching {size} at a time in {len(models['edited'].table.segments)} segments: "
            f"{times['edited'] / times['fresh']:.3f} of the time in one"
        )


def warm_start(count):
    with daemon_of(count) as daemon:
        with Control(daemon.start().control, timeout=120) as control:
            control.enroll("a newcomer", newcomer())
        times = []
        for _ in range(3):
            daemon.stop()
            began = time.perf_counter()
            daemon.start()
            times.append(time.perf_counter() - began)
    print(f"A warm start at {count:,} rows: ready after {np.median(times):.1f} s")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["single", "many", "start"], action="append")
    arguments.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000, 5_000_000])
    options = arguments.parse_args()
    parts = options.only or ["single", "many", "start"]
    print(machine())
    for count in options.rows if "single" in parts else ():
        single_edits(count)
    if "many" in parts:
        many_edits(500_000, 1_000)
    if "start" in parts:
        warm_start(1_000_000)


if __name__ == "__main__":
    main()
