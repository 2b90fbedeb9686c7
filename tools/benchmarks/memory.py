"""Peak memory of a process that fits 100,000 rows of 128 features and predicts as many."""

import time

import numpy as np

from osnnd.core import OSNN
from tools.benchmarks.common import parser, peak_mb


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--metric", default="euclidean")
    metric = arguments.parse_args().metric
    X, queries = np.random.default_rng(0).normal(size=(2, 100_000, 128))
    began = time.perf_counter()
    OSNN(metric=metric).fit(X, np.arange(len(X)) % 1_000).predict(queries)
    print(
        f"{peak_mb():.0f} MB at the peak, of which the input is {2 * X.nbytes / 1e6:.0f} MB; "
        f"{time.perf_counter() - began:.0f} s"
    )


if __name__ == "__main__":
    main()
