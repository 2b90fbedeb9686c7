"""A gallery of 1,000,000 x 128 float32: the memory to fit and to serve it. Part of `speed`."""

import os
import subprocess
import time

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.model import load
from tests.support import large_model, program
from tools.benchmarks.common import configured_daemon, median_seconds, peak_mb, plain_answers

DIM = 128


def blobs(random, centres, rows):
    y = random.integers(0, len(centres), rows)
    return centres[y] + 0.7 * random.standard_normal((rows, DIM), np.float32), y


def fit_in_a_process(folder, X, y, output):
    """Returns its peak memory in MB and its seconds."""
    np.savez(folder / "rows.npz", X=X, y=y)
    began = time.perf_counter()
    command = [program("osnnd"), "fit", folder / "rows.npz", "-o", output]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as fitting:
        peak = 0
        while os.waitid(os.P_PID, fitting.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            try:
                peak = peak_mb(fitting.pid)
            except TypeError:  # it ended just now
                break
            time.sleep(0.02)
    assert fitting.returncode == 0
    return peak, time.perf_counter() - began


def main(_):
    random = np.random.default_rng(0)
    centres = random.standard_normal((1_000, DIM), np.float32)
    (X, y), (queries, truths) = blobs(random, centres, 1_000_000), blobs(random, centres, 512)
    print(f"\nA gallery of {len(X):,} x {DIM}, which is {X.nbytes / 1e6:.0f} MB")
    with configured_daemon(large_model(30, DIM)) as daemon:
        print(
            "fit: {:.0f} MB at the peak, {:.0f} s".format(
                *fit_in_a_process(daemon.folder, X, y, daemon.model_file)
            )
        )
        began = time.perf_counter()
        labels = daemon.start().listener("label/")
        ready = time.perf_counter() - began
        daemon.sender().send(ids=list(range(len(queries))), x=queries.tobytes())
        served = [(result["label"], result["ratio"]) for result in labels.take(len(queries))]
        print(f"serve: {peak_mb(daemon.process.pid):.0f} MB at the peak, ready in {ready:.0f} s")
        daemon.stop()
        began = time.perf_counter()
        daemon.start()
        ready = time.perf_counter() - began
        print(f"restart: {peak_mb(daemon.process.pid):.0f} MB at the peak, ready in {ready:.1f} s")
        model = load(daemon.model_file)
    assert served[:3] == plain_answers(model, queries[:3]), "an answer differs from the definition"

    compare_sizes("blobs", X, y, queries)

    # In 128 directions every other class is almost as near as the nearest, and none can be skipped.
    directions = np.linalg.qr(random.standard_normal((DIM, 16)))[0].astype(np.float32)
    for rows, labels in ((X, y), (queries, truths)):
        noise = rows - centres[labels]
        rows[:] = (centres[labels, :16] + 0.4 * noise[:, :16]) @ directions.T + 0.005 * noise
    compare_sizes("blobs that vary mostly in 16 directions", X, y, queries)


def compare_sizes(name, X, y, queries):
    sizes = (125_000, 250_000, 500_000, 1_000_000)
    galleries = {rows: Gallery(X[:rows], y[:rows], "euclidean") for rows in sizes}
    scanned = galleries[len(X)].settle(compiled=True).rows_scanned(queries) / len(X)
    seconds = median_seconds(
        {rows: lambda g=g: g.search(queries) for rows, g in galleries.items()}, 5
    )
    times = (f"{1e6 * s / len(queries):.0f} us at {n:,}" for n, s in seconds.items())
    print(f"a query among {name}: {', '.join(times)}, where it scans {scanned:.0%} of the rows")
