"""The OSNN paper's protocol on Letter: min-max scaling, and half of each known class to train."""

import numpy as np
from sklearn.preprocessing import minmax_scale

from osnnd.core import OSNN, evaluate
from tools.benchmarks.common import dataset, parser

DRAWS = 10


def trial(X, y, known_count, draw):
    random = np.random.default_rng([known_count, draw])
    train = np.zeros(len(y), bool)
    for name in random.choice(np.unique(y), known_count, replace=False):
        rows = random.permutation(np.flatnonzero(y == name))
        train[rows[: len(rows) // 2]] = True
    clf = OSNN(random_state=draw).fit(X[train], y[train])
    measures = evaluate(y[~train], clf.predict(X[~train]), clf.classes_)
    return measures.na, measures.aks, measures.aus


def main():
    data = dataset(parser(__doc__, with_data=True).parse_args().data, "letter")
    X, means = minmax_scale(data["X"].astype(float)), []
    print("known     NA    AKS    AUS")
    for count in (3, 6, 9, 12):
        means.append(np.mean([trial(X, data["y"], count, d) for d in range(DRAWS)], axis=0))
        print(f"{count:5}", *(f"{value:6.3f}" for value in means[-1]))
    print(" mean", *(f"{value:6.3f}" for value in np.mean(means, axis=0)))


if __name__ == "__main__":
    main()
