"""The tables of rules in docs/reference/accuracy.md, mostly from runs of `osnnd study`."""

import json
import subprocess
import time
from collections import defaultdict
from functools import partial
from itertools import product

import faiss
import numpy as np
from scipy.stats import weibull_min
from sklearn.datasets import make_blobs
from sklearn.metrics import euclidean_distances
from threadpoolctl import threadpool_limits

from osnnd.core import OSNN, evaluate
from osnnd.core.calibration.sweep import best_threshold
from osnnd.core.measures import tally_reasons
from osnnd.core.training import number_groups
from osnnd.core.transforms import Scaling
from osnnd.study.draws import StudySet
from tests.support import program
from tools.benchmarks.common import dataset, machine, median_seconds, parser

TEXT = "--split split --metric cosine --scale none"
SETS = {
    "letter": "",
    "pendigits": "--split split --known 3,6,9",
    "optdigits": "--split split --known 3,6,9",
    "mnist": "--split split --known 3,6,9 --train-rows 500 --test-rows 300",
    "leaves99": "",
    "vowel": "--split split --group speaker --known 3,6,9",
    "outdoor_stream": "--group run",
    "gas_drift": "--group batch --known 3,4,5",
    "clinc150": TEXT,
    "banking77": TEXT,
}
DRAWS = 10


def study(folder, name, flags):
    words = [*flags.split(), "--draws", str(DRAWS), "--paper-scaling"]
    print(f"  osnnd study {name}.npz", *words, flush=True)
    command = [program("osnnd"), "study", folder / f"{name}.npz", *words, "--jobs", "1", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"]


def mean(results, method, measure):
    return np.mean([row[measure] for row in results if row["method"] == method])


def gains(folder):
    methods, gained = ("osnn", "osnn-sweep", "osnn-local", "osnn-auto"), []
    for name, flags in SETS.items():
        results = study(folder, name, f"{flags} --methods {','.join(methods)}")
        scores = [mean(results, method, "na") for method in methods]
        gained.append(np.subtract(scores, scores[0]))
        print(f"{name:15}", *(f"{na:.3f}" for na in scores), f"gain {gained[-1][-1]:+.3f}")
        if name == "letter":
            print("  auto:", *(f"{r['na']:.3f}" for r in results if r["method"] == "osnn-auto"))
    print("mean gains", *(f"{gain:+.4f}" for gain in np.mean(gained, axis=0)))


def targets(folder):
    for name in "letter", "clinc150", "banking77":
        results = study(
            folder, name, f"{SETS[name]} --methods osnn,osnn-auto --target-aus 0.95 --seed 2"
        )
        for method in "osnn", "osnn-auto":
            aus, aks = (mean(results, method, measure) for measure in ("aus", "aks"))
            print(f"{name:10} {method:10} AUS {aus:.3f}  AKS {aks:.3f}")


def intents(folder):
    for name in "clinc150", "banking77":
        for row in study(folder, name, f"{TEXT} --experiment intent --methods osnn,osnn-auto"):
            figures = (f"{key} {row[key]:.3f}" for key in ("accuracy", "macro_f1", "na"))
            print(f"{name:10} {row['method']:10} {row['known_classes']:4}", *figures)


def draws(folder, name, known, count):
    """Training rows, codes and groups, then test rows and truths, as `study` divides them."""
    data = dataset(folder, name)
    groups = next((data[key] for key in ("speaker", "run", "batch") if key in data), None)
    scaling = Scaling.learn(data["X"], "none" if SETS[name] == TEXT else "minmax", "euclidean")
    whole = StudySet.of(name, data["X"], data["y"], scaling, data.get("split"), groups, ["oos"])
    for number in range(count):
        draw = whole.draw(0, min(known, len(whole.trainable) - 1), number, 500, 200)
        training, testing = (
            (whole.scaled(rows).astype(float), whole.truth(rows, draw.known))
            for rows in (draw.training, draw.testing)
        )
        yield *training, None if groups is None else groups[draw.training], *testing


def reasons(folder):
    for name, known in ("letter", 12), ("clinc150", 75):
        given, truly_known = [], []
        for X, y, _, queries, truths in draws(folder, name, known, DRAWS):
            given.append(OSNN().fit(X, y).reason(queries))
            truly_known.append(truths >= 0)
        print(name, tally_reasons(np.concatenate(given), np.concatenate(truly_known)))


def mean_ratio(by_class, classes):
    nearest = np.sort(by_class, axis=1)[:, :classes]
    rivals = nearest[:, 1:]
    return np.divide(nearest[:, :1], rivals, np.ones_like(rivals), where=rivals > 0).mean(axis=1)


def tail_score(strangers):
    """How deep a ratio lies in a Weibull fitted to the lowest that strangers get at that class."""
    ratios, nearest, fits = mean_ratio(strangers, 2) + 1e-6, strangers.argmin(axis=1), []
    for code in range(strangers.shape[1]):
        own = np.sort(ratios[nearest == code] if np.sum(nearest == code) >= 20 else ratios)
        fits.append(weibull_min.fit(own[: max(10, len(own) // 4)], floc=0))
    return lambda d: weibull_min.cdf(mean_ratio(d, 2), *np.array(fits)[d.argmin(axis=1)].T)


def future_work(folder):
    """Other scores, each with the sweep, as gains over the two-class ratio with the sweep."""
    means = defaultdict(list)
    for name in SETS:
        scores = defaultdict(list)
        for X, y, groups, queries, truths in draws(folder, name, 9, 5):
            units = np.arange(len(y)) if groups is None else number_groups(groups, len(y))
            within = np.where(units[:, None] == units, np.inf, euclidean_distances(X))
            known, asked = (
                np.stack([distances[:, y == code].min(axis=1) for code in np.unique(y)], axis=1)
                for distances in (within, euclidean_distances(queries, X))
            )
            strangers = np.where(np.unique(y) == y[:, None], np.inf, known)
            tried = {f"{count} classes": partial(mean_ratio, classes=count) for count in (2, 3, 4)}
            for label, score in {**tried, "extreme value": tail_score(strangers)}.items():
                right = np.where(np.unique(y)[known.argmin(axis=1)] == y, score(known), np.inf)
                accepted = score(asked) <= best_threshold(right, score(strangers), 0.5)
                answers = np.where(accepted, np.unique(y)[asked.argmin(axis=1)], -1)
                scores[label].append(evaluate(truths, answers, np.unique(y)).na)
            for rule in "blend", "relative":
                answers = OSNN(rule=rule).fit(X, y, groups).predict(queries)
                scores[rule].append(evaluate(truths, answers, np.unique(y)).na)
        for label, values in scores.items():
            means[label].append(np.mean(values) - np.mean(scores["2 classes"]))
    for label, values in means.items():
        print(f"{label:14} {np.mean(values):+.3f}  ", *(f"{value:+.3f}" for value in values))


def told_the_share(folder):
    """Accuracy on CLINC150 with 75% of the intents known, if the sweep is told their share."""
    data = dataset(folder, "clinc150")
    whole = StudySet.of("clinc150", data["X"], data["y"], None, data["split"], None, ["oos"])
    scores = []
    for number in range(DRAWS):
        draw = whole.draw(0, 112, number, None, None)
        (X, y), (queries, truths) = (
            (whole.scaled(rows), whole.truth(rows, draw.known))
            for rows in (draw.training, draw.testing)
        )
        clf = OSNN(rule="auto", metric="cosine", known_weight=float(np.mean(truths >= 0)))
        scores.append(clf.fit(X, y).score(queries, truths))
    print(f"accuracy {np.mean(scores):.3f}")


def later_batches(folder):
    """NA on the gas sensors' later batches, after a fit on the first three."""
    data = dataset(folder, "gas_drift")
    split = np.where(data["batch"] <= 3, "train", "test")
    scaling = Scaling.learn(data["X"], "minmax", "euclidean")
    whole, scores = (
        StudySet.of("gas", data["X"], data["y"], scaling, split, None, []),
        defaultdict(list),
    )
    for count, number in product((3, 4, 5), range(DRAWS)):
        draw = whole.draw(0, count, number, None, None)
        X, y = whole.scaled(draw.training), whole.truth(draw.training, draw.known)
        truths = whole.truth(draw.testing, draw.known)
        for rule in "ratio", "local", "auto":
            clf = OSNN(rule=rule).fit(X, y, data["batch"][draw.training])
            scores[rule].append(
                evaluate(truths, clf.predict(whole.scaled(draw.testing)), clf.classes_).na
            )
    print(*(f"{rule} {np.mean(values):.3f}" for rule, values in scores.items()))


def local_speed(folder):
    """The whole answer on one thread, beside faiss, which only finds the rows."""
    faiss.omp_set_num_threads(1)
    for name, count in ("letter", 10_000), ("clinc150", 15_000), ("mnist", 20_000):
        data = dataset(folder, name)
        order = np.random.default_rng(0).permutation(len(data["y"]))
        X, y = data["X"][order].astype(np.float32), data["y"][order]
        clf = OSNN(1.0, rule="local").fit(X[:count], y[:count])
        (index := faiss.IndexFlatL2(X.shape[1])).add(X[:count])
        calls = {
            "osnnd": partial(clf.predict, X[-2_048:]),
            "faiss": partial(index.search, X[-2_048:], 32),
        }
        with threadpool_limits(1):
            ours, theirs = median_seconds(calls, 5).values()
        print(
            f"{name:10} {2_048 / ours:,.0f} and {2_048 / theirs:,.0f} a second x{theirs / ours:.2f}"
        )


def fit_time(_):
    print(machine())
    for spread in 1, 12:
        X, y = make_blobs(100_000, 128, centers=100, cluster_std=spread, random_state=0)
        wall, cpu = time.perf_counter(), time.process_time()
        clf = OSNN(rule="auto").fit(X.astype(np.float32), y)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"100,000 x 128, spread {spread}: {wall:.0f} s ({cpu:.0f} s of CPU). {clf.choice_}")


def main():
    accuracy = gains, later_batches, targets, intents, told_the_share, reasons, future_work
    parts = {f.__name__: f for f in (*accuracy, local_speed, fit_time)}
    options = parser(__doc__, with_data=True)
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = options.parse_args()
    for name in arguments.only:
        print(f"\n{name}", flush=True)
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
