"""What a verdict on a track gains over those on its frames, and what it and the journal cost.

Each model has its own threshold. Accuracy is AKS/AUS, as a mean over draws.
"""

import time
import warnings
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np

from osnnd.config.schema import Config
from osnnd.core import ThresholdWarning
from osnnd.daemon.journal import Journal
from osnnd.model import FitOptions, fit
from osnnd.wire.events import Sent, TrackJudged
from tests.engine.rig import Rig
from tools.benchmarks.adaptation import stream_of
from tools.benchmarks.common import configured_daemon, dataset, machine, median_seconds, parser
from tools.benchmarks.few_classes import classes_of
from tools.benchmarks.problems import problem
from tools.benchmarks.stream import pump, subscribed

OTHER_SETS = ("letter", "pendigits", "optdigits", "mnist", "clinc150", "banking77", "gas_drift")


def visits(folder, people, seed, rule):
    """A model, the frames of each track, and each track's truth."""
    photos, met = dataset(folder, "orl-dlib"), dataset(folder, "orl-visits-dlib")
    truths = met["y"][::12]
    regulars = [name for name in np.unique(truths) if (truths == name).sum() > 1]
    known = np.random.default_rng(seed).choice(regulars, people, replace=False)
    rows = np.concatenate([np.flatnonzero(photos["y"] == name)[:4] for name in known])
    model, _ = fit(photos["X"][rows], photos["y"][rows].tolist(), FitOptions(rule=rule, seed=seed))
    return (
        model,
        met["X"].reshape(len(truths), 12, -1),
        np.where(np.isin(truths, known), truths, ""),
    )


def runs(folder, seed, rule):
    model, vectors, truths = stream_of(folder, "outdoor_stream", seed)
    if rule != "ratio":
        labels = [model.classes[code] for code in model.codes]
        model, _ = fit(model.rows[:], labels, FitOptions(rule=rule, scale="none"))
    return model, vectors.reshape(-1, 10, vectors.shape[1]), truths[::10]


def ten_rows(folder, name, seed, rule):
    """Half of up to 40 classes are known, each by half of its rows, up to 150."""
    data, random = dataset(folder, name), np.random.default_rng(seed)
    X, y = data["X"].astype(float), data["y"].astype(str)
    classes = random.permutation(classes_of(y))[:40]
    known, fitted, tracks, truths = classes[: len(classes) // 2], [], [], []
    for its in classes:
        rows = random.permutation(np.flatnonzero(y == its))
        cut = min(150, len(rows) // 2)
        fitted += [*rows[:cut]] * (its in known)
        for _ in range(200 // len(classes)):
            tracks.append(X[random.choice(rows[cut:], 10, replace=False)])
            truths.append(its if its in known else "")
    model, _ = fit(X[fitted], y[fitted].tolist(), FitOptions(rule=rule))
    return model, np.array(tracks), np.array(truths)


def judged(model, tracks, truths):
    """AKS and AUS by frame and by track, the share of verdicts changed, and their frames."""
    rig = Rig(model, groups={"keep_seconds": 0.0}, feedback={"max_pending": 0})
    for track, frames in enumerate(tracks):
        rig.send(x=frames.tolist(), ids=[*range(len(frames))], track=track, end=True)
    rig.drain()
    news = [event for event in rig.events if isinstance(event, TrackJudged)]
    ends = [one.label for one in news if one.kind == "end"]
    changed = len({one.track for one in news if one.kind == "change"}) / len(tracks)
    by_frame = accuracy(rig.column("labels"), np.repeat(truths, tracks.shape[1]))
    frames = np.median([one.frames for one in news if one.kind == "verdict"])
    return *by_frame, *accuracy(ends, truths), changed, frames


def accuracy(labels, truths):
    right = np.array([label or "" for label in labels]) == truths
    return right[truths != ""].mean(), right[truths == ""].mean()


def accuracy_table(folder, rule, draws):
    scenes = {f"orl-visits-dlib, {n} people": (visits, n) for n in (2, 4, 8)}
    scenes |= {"outdoor_stream": (runs,)} | {name: (ten_rows, name) for name in OTHER_SETS}
    print(f"| {rule} | By frame | By track | Gain in NA | Changed | Frames |\n" + "|---" * 6 + "|")
    for name, (scene, *keys) in scenes.items():
        rows = [judged(*scene(folder, *keys, seed, rule)) for seed in range(draws)]
        aks, aus, track_aks, track_aus, changed, frames = np.mean(rows, axis=0)
        gain = (track_aks + track_aus - aks - aus) / 2
        figures = f"{aks:.3f}/{aus:.3f} | {track_aks:.3f}/{track_aus:.3f} | {gain:+.3f}"
        print(f"| {name} | {figures} | {changed:.1%} | {frames:.1f} |", flush=True)


def rates(folder, name, frames):
    """A track is so many vectors with one answer, and four tracks are under way at a time."""
    X, y, queries, *_ = problem(folder, name)
    model, _ = fit(X, [*map(str, y)], FitOptions(scale="none"))
    labels = [label or "" for label in model.answer(model.search(queries.astype(float))).labels]
    count = 100 * 1_024 // (4 * frames) * 4 * frames
    ordered = np.repeat(queries[np.argsort(labels, kind="stable")], frames, axis=0)
    mixed = np.arange(count).reshape(-1, 4, frames).transpose(0, 2, 1).ravel()
    x, tracks = ordered[mixed % len(ordered)], (mixed // frames).tolist()
    ends = (mixed % frames == frames - 1).tolist()

    def lone(row, tracked):
        keys = {"track": tracks[row], "end": ends[row]} if tracked else {}
        return msgpack.packb({"id": row, "x": x[row].tobytes(), **keys})

    def batch(start, tracked):
        rows = slice(start, start + 512)
        keys = {"tracks": tracks[rows], "ends": ends[rows]} if tracked else {}
        return msgpack.packb({"ids": [*range(count)[rows]], "x": x[rows].tobytes(), **keys})

    with configured_daemon(model, input__socket="pull") as daemon:
        sender = daemon.start().sender().socket
        for what, body, step in ("One vector a message", lone, 1), ("Batches of 512", batch, 512):
            listener = subscribed(daemon, "label/" if step == 1 else "batch/")
            bodies = {t: [body(row, t) for row in range(0, count, step)] for t in (False, True)}
            calls = {t: partial(send, daemon, sender, listener, bodies[t], count) for t in bodies}
            seconds = median_seconds(calls, rounds=7)
            listener.close()
            share = f"{seconds[False] / seconds[True]:.2f} of the rate without tracks"
            print(f"{name}, {frames} frames. {what}: {count / seconds[True]:,.0f}/s, {share}")
        assert not daemon.ask("status")["journal"]["dropped"]


def send(daemon, sender, listener, bodies, count):
    if len(bodies) == count:
        pump(sender, listener, bodies, 4_000)
    else:
        for body in bodies:
            sender.send_multipart([b"cam", body])
        while count:
            count -= len(msgpack.unpackb(listener.recv_multipart()[1])["ids"])
    daemon.ask("journal", limit=1)  # so that its writing is counted


def queries(count=1_000_000):
    """Ten sources each see their own ten classes and strangers, over 29 days."""
    now, random = time.time(), np.random.default_rng(0)
    with TemporaryDirectory() as folder, configured_daemon(None, state_dir=folder) as daemon:
        daemon.configure(journal__max_bytes=1 << 30)
        settings = Config(state_dir=Path(folder), journal={"max_bytes": 1 << 30})
        with closing(Journal(settings)) as journal:
            for n, kind in enumerate(random.integers(0, 120, count).tolist()):
                at, label = now - 29 * 86_400 * (1 - n / count), f"c{kind}" if kind < 100 else None
                body = (
                    f"s{kind % 10}",
                    n,
                    label,
                    label,
                    0.5,
                    12,
                    at,
                    at,
                    "0" * 16,
                    Sent(n, None, None),
                )
                journal.send([TrackJudged("end", *body, group=None if label else f"g{n % 999}")])
                if not n % 20_000:
                    journal.writer.submit(bool).result()
        daemon.start().ask("journal")
        size = (Path(folder) / "journal.sqlite").stat().st_size
        print(f"A journal of {count:,} entries takes {size / 1e6:.0f} MB. For 1,000 of them:")
        old = {"since": now - 20 * 86_400, "until": now - 19 * 86_400}
        for keys in (
            *({}, old, {"source": "s3"}, {"class": "c7"}, {"unknown": True}, {"group": "g5"}),
            *({"source": "s3", "class": "c7"}, {"source": "s3", "group": "g5", **old}),
        ):
            seconds = median_seconds({0: lambda keys=keys: daemon.ask("journal", **keys)})[0]
            print(f"  {', '.join(keys) or 'the newest'}: {1e3 * seconds:.0f} ms")


def main():
    options = parser(__doc__, with_data=True)
    options.add_argument("parts", nargs="*", default=["accuracy", "rates", "queries"])
    options.add_argument("--rules", nargs="*", default=["ratio", "local"])
    options.add_argument("--draws", type=int, default=20)
    args = options.parse_args()
    warnings.simplefilter("ignore", ThresholdWarning)
    print(machine())
    for rule in args.rules if "accuracy" in args.parts else ():
        accuracy_table(args.data, rule, args.draws)
    for name in ("letter", "clinc150") if "rates" in args.parts else ():
        rates(args.data, name, frames=12)
    if "queries" in args.parts:
        queries()


if __name__ == "__main__":
    main()
