"""The galleries that the search is timed on, and the peer that needs only numpy."""

import numpy as np

from tools.benchmarks.common import dataset

GALLERY_ROWS = {
    "letter": 10_000,
    "clinc150": 15_000,
    "mnist": 20_000,
    "blobs": 54_000,
    "pendigits": 8_000,
    "optdigits": 4_000,
    "gas_drift": 4_600,
    "outdoor_stream": 3_000,
    "banking77": 10_000,
}
QUERIES = 2_048


def problem(folder, name):
    random, rows = np.random.default_rng(0), GALLERY_ROWS[name]
    if name == "blobs":
        y = random.integers(0, 1_000, rows + QUERIES)
        X = random.normal(size=(1_000, 128))[y] + 0.7 * random.normal(size=(len(y), 128))
    else:
        data = dataset(folder, name)
        order = random.permutation(len(data["y"]))[: rows + QUERIES]
        X, y = data["X"][order], data["y"][order]
    X = X.astype(np.float32)
    return X[:rows], y[:rows].astype(str), np.resize(X[rows:], (QUERIES, X.shape[1]))


def numpy_peer(X, y):
    """One matrix product and a minimum for each class, in blocks that suit the cache."""
    order = np.argsort(y, kind="stable")
    rows, starts = -2 * X[order], np.unique(y[order], return_index=True)[1]
    norms = (X[order] ** 2).sum(axis=1)

    def search(queries):
        for block in np.split(queries, range(128, len(queries), 128)):
            scores = block @ rows.T
            scores += norms
            np.partition(np.minimum.reduceat(scores, starts, axis=1), 1, axis=1)

    return search
