"""`OSNN.predict` on Letter in new processes with nothing compiled. Part of `speed`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from osnnd.core import OSNN
from osnnd.core.search.blas_index import BlasIndex
from tools.benchmarks.problems import numpy_peer, problem

_ROUNDS, _MOST_SECONDS = 2, 60


def take_turns(folder):
    """Until the kernel serves: when each call ended, its time, and that of the best peer."""
    X, y, queries = problem(folder, "letter")
    clf, peer, calls = OSNN(0.8).fit(X, y), numpy_peer(X, y), []
    began, compiled_calls = time.perf_counter(), 0
    while compiled_calls < 10 and time.perf_counter() - began < _MOST_SECONDS:
        times = [time.perf_counter()]
        for search in (clf.predict, peer):
            search(queries)
            times.append(time.perf_counter())
        calls.append((times[1] - began, *np.diff(times)))
        compiled_calls += not isinstance(clf._gallery.expect(0), BlasIndex)
    return calls


def main(folder):
    print("\nA fresh install, against numpy, which is the best peer on Letter")
    for _ in range(_ROUNDS):
        with TemporaryDirectory() as cache:
            cold = {"NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            command = [sys.executable, "-m", __name__, folder]
            ended, ours, peer = np.transpose(
                json.loads(subprocess.check_output(command, env=os.environ | cold))
            )
        lead = peer / ours
        print(
            f"first call {lead[0]:.2f}x, then {np.median(lead[1:-10]):.2f}x, and "
            f"{np.median(lead[-9:]):.1f}x after {ended[-10]:.0f} s; "
            f"the longest call took {ours.max():.2f} s"
        )


if __name__ == "__main__":
    print(json.dumps(take_turns(Path(sys.argv[1]))))
