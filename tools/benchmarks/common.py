"""What the benchmarks share."""

import argparse
import platform
import re
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from tests.support import SHARED, Daemon


def parser(description, with_data=False):
    made = argparse.ArgumentParser(description=description)
    if with_data:
        hint = "a folder of NAME.npz files, each with X and y"
        made.add_argument("--data", type=Path, default=SHARED / "data", help=hint)
    return made


def dataset(folder, name):
    path = folder / f"{name}.npz"
    if not path.exists():
        raise SystemExit(f"{path} is missing. Give its folder with --data.")
    return dict(np.load(path))


@contextmanager
def configured_daemon(model, **settings):
    with (
        TemporaryDirectory(prefix="osnnd-bench-") as folder,
        closing(Daemon(Path(folder), model, **settings)) as daemon,
    ):
        yield daemon


def resident_mb(daemon):
    return psutil.Process(daemon.process.pid).memory_info().rss / 1e6


def peak_mb(pid="self"):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def plain_answers(model, queries):
    """The label and ratio of each query by the definition, for an unscaled Euclidean model."""
    rows, answers = model.rows.astype(float), []
    for query in queries.astype(float):
        distances = np.sqrt(((rows - query) ** 2).sum(axis=1))
        code = model.codes[distances.argmin()]
        other = distances[model.codes != code].min()
        ratio = distances.min() / other if other else 1.0
        answers.append(
            (model.header.classes[code] if ratio <= model.header.threshold else None, ratio)
        )
    return answers


def median_seconds(calls, rounds=9):
    """The usual time of each call. They take turns, so that a busy spell hurts all alike.

    The least time would favour the shorter call, which more often fits into a quiet spell.
    """
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            began = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - began)
    return {name: np.median(seconds) for name, seconds in times.items()}


def machine():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else platform.machine()}, {psutil.cpu_count()} cores"
