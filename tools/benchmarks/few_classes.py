"""The default threshold on a few classes of a few rows, beside a fixed 0.8.

Each cell is AKS/AUS, as a mean over draws. The last column is the NA of the worst default less
that of 0.8. orl-door-dlib is enrolled from the clean photos of orl-dlib, and met as poor frames.
"""

import warnings

import numpy as np
from sklearn import datasets

from osnnd.core import OSNN, ThresholdWarning, evaluate
from osnnd.model import edits, fit
from tools.benchmarks.common import dataset, parser

SETS = [
    *("orl-dlib", "orl-door-dlib", "leaves99", "clinc150", "banking77", "letter", "pendigits"),
    *("optdigits", "mnist", "vowel", "gas_drift", "outdoor_stream"),
]
BUNDLED = ["digits", "iris", "wine"]
TESTED = 300  # a side


def read(folder, name):
    """The rows to enrol from, the same rows as they are met later, and their labels."""
    if name in BUNDLED:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        return X, X, y.astype(str)
    met = dataset(folder, name)
    clean = dataset(folder, "orl-dlib") if name == "orl-door-dlib" else met
    return clean["X"], met["X"], met["y"]


def taught(X, y):
    model = edits.blank_model("euclidean", None)
    for name in np.unique(y).tolist():
        model = edits.enrolled(model, name, X[y == name])
    return model


def answers(X, y, queries):
    for threshold in 0.8, "auto":
        yield OSNN(threshold).fit(X, y).predict(queries)
    for model in fit(X, y.tolist())[0], taught(X, y):
        yield [label or "unknown" for label in model.answer(model.search(queries)).labels]


def trial(clean, met, y, classes, rows, random):
    known = random.choice(classes_of(y), classes, replace=False)
    order = random.permutation(len(y))
    enrolled = np.concatenate([order[y[order] == name][:rows] for name in known])
    order = order[~np.isin(order, enrolled)]
    is_known = np.isin(y[order], known)
    tested = np.r_[order[is_known][:TESTED], order[~is_known][:TESTED]]
    given = answers(clean[enrolled], y[enrolled], met[tested].astype(float))
    return [(m.aks, m.aus) for m in (evaluate(y[tested], each, known) for each in given)]


def classes_of(y):
    return np.setdiff1d(np.unique(y), ["oos"])  # CLINC150's mark for a query of no class


def main():
    options = parser(__doc__, with_data=True)
    options.add_argument("--sets", nargs="*", default=SETS + BUNDLED)
    options.add_argument("--classes", type=int, nargs="*", default=[2, 3, 4, 6])
    options.add_argument("--rows", type=int, nargs="*", default=[4], help="of each class")
    options.add_argument("--draws", type=int, default=100)
    args = options.parse_args()
    warnings.simplefilter("ignore", ThresholdWarning)
    print(
        "| Set | Classes | Rows | Fixed 0.8 | `OSNN` | `fit` | Enrolled | NA |\n" + "|---" * 8 + "|"
    )
    for name in args.sets:
        clean, met, y = read(args.data, name)
        sizes = np.unique(y, return_counts=True)[1]
        for rows in (rows for rows in args.rows if rows < sizes.min()):
            for classes in (classes for classes in args.classes if classes < len(sizes)):
                random = np.random.default_rng([classes, rows])
                draws = [trial(clean, met, y, classes, rows, random) for _ in range(args.draws)]
                means = np.mean(draws, axis=0)
                cells = " | ".join(f"{aks:.3f}/{aus:.3f}" for aks, aus in means)
                fixed, *defaults = means.mean(axis=1)
                worst = min(defaults) - fixed
                print(f"| {name} | {classes} | {rows} | {cells} | {worst:+.3f} |", flush=True)


if __name__ == "__main__":
    main()
