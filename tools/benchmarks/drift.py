"""False alarms, delays and the estimate's error, from the daemon's own monitor on real vectors."""

from itertools import count

import numpy as np
import psutil

from osnnd.config.schema import Config, Drift, Feedback
from osnnd.engine.drift.monitor import Monitor
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.input.block import Part
from osnnd.engine.learning.learner import Learner
from osnnd.model import FitOptions, fit
from tools.benchmarks.common import dataset, parser

STEADY = 100_000
DRAWS = 5
NAMES = ("letter", "pendigits", "clinc150")


def monitor_for(model, **drift):
    config = Config(drift=Drift(**drift), feedback=Feedback(max_pending=2_000))
    return Monitor(config, model, PendingResults(config.feedback), Learner(config, model), 0, 0.0)


def unexpecting_monitor(model):
    """For made-up truths, whose accuracy has nothing to do with what the fit expected."""
    monitor = monitor_for(model)
    monitor.detectors.rebaseline()
    return monitor


def feed(monitor, x, found, rows, truths=None, step=1_000):
    """Stream the rows, and yield each alarm with how many had been sent when it came."""
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        said = truths[start : start + step] if truths else [None] * len(some)
        part = Part(list(range(len(some))), said, runs=[("s", len(some))], pieces=[x[some]])
        for notice in monitor.observe(part, found.take(some), 0.0):
            yield start + len(some), notice.body()


def first_alarm(*arguments, **options):
    return next(feed(*arguments, **options), [np.inf])[0]


def quantiles(delays):
    return "{:.0f} / {:.0f}".format(*np.quantile(delays, [0.5, 0.95], method="higher"))


def _frames_of(picks, frames):
    return (frames * picks[:, None] + np.arange(frames)).ravel()


class World:
    """A model of 75% of a set's classes, and 3,000 other rows with ten noisy frames of each."""

    def __init__(self, data, random):
        X, y, self.random = data["X"].astype(np.float32), data["y"], random
        classes = random.permutation(np.setdiff1d(y, ["oos"]))
        known = np.isin(y, classes[: -(-3 * len(classes) // 4)])
        is_text = "oos" in y
        train = known & (data["split"] == "train" if is_text else random.random(len(y)) < 0.5)
        options = FitOptions(metric="cosine" if is_text else "euclidean")
        self.model = fit(X[train], y[train].tolist(), options)[0]
        x = X[
            np.concatenate(
                [random.permutation(np.flatnonzero(k & ~train))[:1500] for k in (known, ~known)]
            )
        ]
        noise = 0.1 * np.median(self.model.search(x).distance) / np.sqrt(x.shape[1])
        frames = x.repeat(10, axis=0) + noise * random.normal(size=(10 * len(x), x.shape[1]))
        self.x = {1: x, 10: frames.astype(np.float32)}
        self.found = {n: self.model.search(vectors) for n, vectors in self.x.items()}

    def rows(self, count, unknown_share, frames=1):
        picks = self.random.integers(0, 1500, count) + 1500 * (
            self.random.random(count) < unknown_share
        )
        return _frames_of(picks, frames)

    def labelled(self, count, accuracy, frames=1):
        """Rows that the model names, and truths that agree with it at the rate `accuracy`."""
        labels = np.array(self.model.answer(self.found[frames]).labels, object)[::frames]
        picks = self.random.choice(np.flatnonzero(np.not_equal(labels, None)), count)
        classes = self.model.header.classes
        other = np.where(labels[picks] == classes[0], classes[1], classes[0])
        truths = np.where(self.random.random(count) < accuracy, labels[picks], other)
        return _frames_of(picks, frames), truths.repeat(frames).tolist()

    def run(self, rows, truths=None, frames=1, monitor=None, step=1_000):
        monitor = monitor or unexpecting_monitor(self.model)
        return first_alarm(monitor, self.x[frames], self.found[frames], rows, truths, step=step)


def with_truth(worlds, runs):
    print(f"Steady runs of {STEADY:,} on letter with any alarm, of {runs * DRAWS}:")
    for accuracy in (0.6, 0.75, 0.9, 0.98):
        false = [
            sum(
                world.run(*world.labelled(STEADY // frames, accuracy, frames), frames) < np.inf
                for world in worlds
                for _ in range(runs)
            )
            for frames in (1, 10)
        ]
        print(f"  accuracy {accuracy}: {false[0]}; with ten frames each: {false[1]}")
    for before in (500, 5_000):
        delays = []
        for world in worlds * runs * 2:
            monitor = unexpecting_monitor(world.model)
            if world.run(*world.labelled(before, 0.9), monitor=monitor) == np.inf:
                delays.append(world.run(*world.labelled(3_000, 0.75), monitor=monitor, step=5))
        print(
            f"Truths to an alarm, .90 to .75 after {before:,} (median / 95%): {quantiles(delays)}"
        )


def without_truth(name, worlds, runs):
    false, delays, errors = [0, 0], [], []
    for world in worlds * runs:
        for place, frames in enumerate((1, 10)):
            false[place] += (
                world.run(world.rows(STEADY // frames, 0.05, frames), None, frames) < np.inf
            )
        monitor = monitor_for(world.model)
        if world.run(world.rows(2_000, 0.05), monitor=monitor) == np.inf:
            delays.append(world.run(world.rows(5_000, 0.3), monitor=monitor, step=5))
        for share in (0, 0.05, 0.1, 0.3, 0.5):
            monitor = monitor_for(world.model, window_vectors=1_000)
            world.run(world.rows(1_000, share), monitor=monitor)
            errors.append(abs(monitor.report()["unknown_share"] - share))
    print(
        f"{name}: false alarms {false[0]}, with ten frames each {false[1]}, of {runs * DRAWS}; "
        f"5% to 30% in {quantiles(delays)} vectors; share error {np.mean(errors):.3f}"
    )


def real_drift(data):
    X, y, batch = data["X"], data["y"], data["batch"].astype(int)
    model = fit(X[batch <= 2], y[batch <= 2].tolist(), FitOptions(scale="standard"))[0]
    random, found = np.random.default_rng(0), model.search(X)
    labels = np.array(model.answer(found).labels, object)
    print(f"gas_drift, each batch shuffled; expected AKS {model.header.expected.aks:.2f}")
    monitors = {"with truth": monitor_for(model), "without": monitor_for(model)}
    monitors["with truth and min_aks = 0.8"] = monitor_for(model, min_aks=0.8)
    for number in np.unique(batch[batch > 2]):
        rows = random.permutation(np.flatnonzero(batch == number))
        print(f"  batch {number}, {len(rows)} rows, AKS {np.mean(labels[rows] == y[rows]):.2f}")
        for how, monitor in monitors.items():
            truths = y[rows].tolist() if how != "without" else None
            news = feed(monitor, X, found, rows, truths, step=1)
            print(f"    {how}:", ", ".join(f"{b['measure']} {b['kind']} at {at}" for at, b in news))


def visits(photos, frames, runs):
    """Video of faces: each visit is twelve poor frames of one photo."""
    random, X = np.random.default_rng(0), frames["X"].astype(float)
    rows = np.arange(len(X)).reshape(-1, 12)
    for people in (2, 4, 8):
        names = np.unique(photos["y"])[:people]
        train = np.concatenate([np.flatnonzero(photos["y"] == name)[:4] for name in names])
        model = fit(photos["X"][train], photos["y"][train].tolist(), FitOptions())[0]
        found, known = model.search(X), np.isin(frames["y"][rows[:, 0]], names)

        def mix(count, strangers, known=known):
            chances = np.where(known, (1 - strangers) / known.sum(), strangers / (~known).sum())
            return random.choice(rows, count, p=chances).ravel()

        false, delays = 0, []
        for _ in range(runs):
            if first_alarm(monitor := monitor_for(model), X, found, mix(2_000, 0.2)) < np.inf:
                false += 1
            else:
                delays.append(first_alarm(monitor, X, found, mix(2_000, 0.6), step=12) / 12)
        print(
            f"Visits with {people} people enrolled: false alarms {false} of {runs}; "
            f"20% to 60% strangers in {quantiles(delays)} visits"
        )


def pending_memory(world):
    process, ids = psutil.Process(), count()
    before = process.memory_info().rss
    results = PendingResults(Feedback())
    monitor = Monitor(Config(), world.model, results, Learner(Config(), world.model), 0, 0.0)
    found = world.found[1].take(np.arange(1_000))
    for _ in range(2_000):
        names = [f"{next(ids):0256}" for _ in range(1_000)]
        part = Part(names, [None] * 1_000, runs=[("s", 1_000)], pieces=[world.x[1][:1_000]])
        monitor.observe(part, found, 0.0)
    pending = results.counts(0.0)["pending"]
    grown = (process.memory_info().rss - before) / 1e6
    print(f"{pending:,} pending results with 256-byte ids: {grown:.0f} MB")


def main():
    arguments = parser(__doc__, with_data=True)
    arguments.add_argument("--runs", type=int, default=20, help="for each of five draws of classes")
    options, random = arguments.parse_args(), np.random.default_rng(7)
    for name in NAMES:
        data = dataset(options.data, name)
        worlds = [World(data, random) for _ in range(DRAWS)]
        if name == "letter":
            pending_memory(worlds[0])
            with_truth(worlds, options.runs)
        without_truth(name, worlds, options.runs)
    faces = (dataset(options.data, name) for name in ("orl-dlib", "orl-visits-dlib"))
    visits(*faces, options.runs * DRAWS)
    real_drift(dataset(options.data, "gas_drift"))


if __name__ == "__main__":
    main()
