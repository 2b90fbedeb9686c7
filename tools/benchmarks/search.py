"""`OSNN.predict` beside faiss, scikit-learn and numpy. Part of `speed`."""

import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from osnnd.backends.local import LocalBackend
from osnnd.core import OSNN
from osnnd.model import FitOptions, fit
from tools.benchmarks.common import dataset, median_seconds, plain_answers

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


def flat_index(X):
    flat = faiss.IndexFlatL2(X.shape[1])
    flat.add(X)
    return flat


def compare(name, X, y, queries):
    clf, flat, product = OSNN(0.8).fit(X, y), flat_index(X), numpy_peer(X, y)
    knn = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(X)
    model, backend = fit(X, y.tolist(), FitOptions(0.8))[0], LocalBackend(1)
    backend.prepare(model)
    right = [ratio for _, ratio in plain_answers(model, queries[:100])]
    assert clf.ratio(queries)[:100].tolist() == right, "an answer differs from the definition"

    seconds = median_seconds(
        {
            "osnnd": lambda: clf.predict(queries),
            "faiss": lambda: flat.search(queries, 1),
            "sklearn": lambda: knn.kneighbors(queries),
            "numpy": lambda: product(queries),
        }
    )
    singles = np.split(queries[:100], 100)
    doubles = [query.astype(float) for query in singles]
    lone = median_seconds(
        {
            "osnnd": lambda: [backend.search(model, query) for query in doubles],
            "faiss": lambda: [flat.search(query, 1) for query in singles],
        }
    )
    rates = [f"{len(queries) / value:9,.0f}" for value in seconds.values()]
    lead = min(seconds[peer] for peer in ("faiss", "sklearn", "numpy")) / seconds["osnnd"]
    shape = f"{name} {len(X):,} x {X.shape[1]}"
    print(f"{shape:26}", *rates, f"{lead:5.1f}x", *(f"{1e4 * s:8.0f}" for s in lone.values()))
    return model


def compare_threads(name, model, queries):
    """A block of 1,024, as the daemon would search it with one thread and with two."""
    flat, block = flat_index(model.rows), queries[:1_024]

    def with_faiss(threads):
        with threadpool_limits(threads):
            flat.search(block, 1)

    one, two = LocalBackend(1), LocalBackend(2)
    ours = median_seconds(
        {1: lambda: one.search(model, block), 2: lambda: two.search(model, block)}, 45
    )
    theirs = median_seconds({1: lambda: with_faiss(1), 2: lambda: with_faiss(2)})
    return f"{name} {ours[1] / ours[2]:.2f}x (faiss {theirs[1] / theirs[2]:.2f}x)"


def main(folder):
    print("\nOne thread: vectors a second, the lead over the best peer, and microseconds for one")
    print(f"{'':26}     osnnd     faiss   sklearn     numpy   lead    osnnd    faiss")
    scaling = []
    for name in GALLERY_ROWS:
        X, y, queries = problem(folder, name)
        model = compare(name, X, y, queries)
        if name in ("letter", "clinc150", "mnist", "blobs"):
            scaling.append(compare_threads(name, model, queries))
    print("Two threads against one:", ", ".join(scaling))
