"""`OSNN.predict` beside faiss, scikit-learn and numpy. Part of `speed`."""

import faiss
import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from osnnd.backends.local import LocalBackend
from osnnd.core import OSNN
from osnnd.core.search.kernel.tiles import BYTES
from osnnd.model import FitOptions, fit
from tools.benchmarks.common import median_seconds, plain_answers
from tools.benchmarks.problems import GALLERY_ROWS, numpy_peer, problem


def flat_index(X):
    flat = faiss.IndexFlatL2(X.shape[1])
    flat.add(X)
    return flat


def compare(name, X, y, queries):
    clf, flat, product = OSNN(0.8).fit(X, y), flat_index(X), numpy_peer(X, y)
    knn = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(X)
    model, backend = fit(X, y.tolist(), FitOptions(0.8, scale="none"))[0], LocalBackend(1)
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


def peak_products():
    """Multiplications a second in float32, by a matrix product. Bytes can go four times as fast."""
    square = np.ones((1_536, 1_536), np.float32)
    return len(square) ** 3 / median_seconds({0: lambda: square @ square})[0]


def compare_with_limits(name, model, queries):
    """The time that the scan alone would take at the machine's limit, over the time taken."""
    index, queries = model.gallery.expect(0), queries.astype(float)
    width = queries.shape[1] if index.plan.axes is None else index.plan.axes.shape[1]
    scanned, per_word = index.rows_scanned(queries), 4 if index.plan.mode == BYTES else 1
    sketch = np.ones(int(scanned * width / per_word), np.float32)
    singles = np.split(queries[:100], 100)
    seconds = median_seconds(
        {
            "batch": lambda: index.search(queries),
            "lone": lambda: [index.search(query) for query in singles],
            "reading": lambda: [sketch @ sketch for _ in singles],
        }
    )
    arithmetic = len(queries) * len(sketch) / peak_products() / seconds["batch"]
    return (
        f"{name}: {scanned / len(model.codes):.0%} of the rows scanned, "
        f"{index.rows_measured(queries):.0f} measured; a batch at {arithmetic:.0%} of the limit in "
        f"arithmetic, a lone query at {seconds['reading'] / seconds['lone']:.0%} of that in memory"
    )


def main(folder):
    print("\nOne thread: vectors a second, the lead over the best peer, and microseconds for one")
    print(f"{'':26}     osnnd     faiss   sklearn     numpy   lead    osnnd    faiss")
    scaling, limits = [], []
    for name in GALLERY_ROWS:
        X, y, queries = problem(folder, name)
        model = compare(name, X, y, queries)
        limits.append(compare_with_limits(name, model, queries))
        if name in ("letter", "clinc150", "mnist", "blobs"):
            scaling.append(compare_threads(name, model, queries))
    print("Two threads against one:", ", ".join(scaling))
    print(*limits, sep="\n")
