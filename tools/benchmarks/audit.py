"""How well the audit finds swapped labels and a split class, and when `fit` warns."""

import numpy as np

from osnnd.model import FitOptions, fit
from osnnd.model.audit import audit, grave_finding
from tools.benchmarks.common import dataset, parser

SETS = ("orl-dlib", "leaves99", "pendigits")
SWAPPED, LISTED = 0.02, 0.04


def audited(X, labels):
    model, _ = fit(X, labels.tolist(), FitOptions(threshold=0.8))
    findings = audit(model)
    return model, findings, grave_finding(model, findings) is not None


def swapped(X, y, random):
    """The share of the swapped rows that is listed early, and whether `fit` would warn."""
    names, codes = np.unique(y, return_inverse=True)
    rows = random.choice(len(y), round(SWAPPED * len(y)), replace=False)
    codes[rows] = (codes[rows] + random.integers(1, len(names), len(rows))) % len(names)
    _, findings, warns = audited(X, names[codes])
    return np.isin(rows, findings.misfiled.rows[: round(LISTED * len(y))]).mean(), warns


def split(X, y, random, at_random):
    """Whether the two halves of a class are the first pair, and whether `fit` would warn."""
    rows = np.flatnonzero(y == (name := random.choice(np.unique(y))))
    labels = y.astype(object)
    labels[(random.permutation(rows) if at_random else rows)[: len(rows) // 2]] = "its twin"
    model, findings, warns = audited(X, labels)
    first = [{model.header.classes[code] for code in pair.codes} for pair in findings.pairs[:1]]
    return first == [{name, "its twin"}], warns


def main():
    arguments = parser(__doc__, with_data=True)
    arguments.add_argument("sets", nargs="*", default=SETS)
    arguments.add_argument("--draws", type=int, default=20)
    options = arguments.parse_args()
    for name in options.sets:
        data = dataset(options.data, name)
        X, y, random = data["X"], data["y"].astype(str), np.random.default_rng(0)
        model, findings, _ = audited(X, y)
        print(f"{name}: as it is, {grave_finding(model, findings) or 'no warning'}")
        trials = {
            "swapped rows found": (swapped, ()),
            "split at random, first pair": (split, (True,)),
            "split in file order, first pair": (split, (False,)),
        }
        for title, (trial, more) in trials.items() if options.draws else ():
            found, warns = np.array([trial(X, y, random, *more) for _ in range(options.draws)]).T
            print(
                f"  {title}: {found.mean():.3f}, least {found.min():.2f}; warns {warns.mean():.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
