"""What learning from truth gains under drift, and what it costs the stream.

Three quarters of the classes are known, and the first part of each set is fitted. The rest streams
through an engine. One vector in ten gets its truth, 100 vectors late, and a step comes every 50.
"""

from collections import deque
from functools import partial

import msgpack
import numpy as np

from osnnd.config.schema import Config, Feedback, Groups, Learn
from osnnd.engine import Edit, Engine, ServedModels
from osnnd.model import FitOptions, fit
from osnnd.model.learning import overlaid, take_step
from osnnd.wire.codec.inbound import decode
from osnnd.wire.fields import LateTruth
from tools.benchmarks.common import configured_daemon, dataset, median_seconds, parser
from tools.benchmarks.stream import pump, subscribed

STEP, DELAY, LONGEST = 50, 100, 6_000


def stream_of(folder, name, seed, offset=0.0):
    """The fitted model, the vectors that follow and their truths.

    An offset grows along one direction, to so many times the distance between two usual rows.
    """
    data, random = dataset(folder, name), np.random.default_rng(seed)
    X, y = data["X"].astype(float), data["y"].astype(str)
    order = np.arange(len(y)) if name == "outdoor_stream" else random.permutation(len(y))
    is_early = np.arange(len(y)) < len(y) // 4
    if name == "gas_drift":  # within a batch, the order is not that of time
        order = order[np.argsort(data["batch"][order], kind="stable")]
        is_early = data["batch"][order] <= 2
    X, y = X[order], y[order]
    present = np.unique(y[is_early])
    is_known = np.isin(y, random.permutation(present)[: len(present) * 3 // 4])
    fitted, later = is_early & is_known, np.flatnonzero(~is_early)[:LONGEST]
    X = X / X[fitted].std(axis=0) if name == "gas_drift" else X
    model, _ = fit(X[fitted], y[fitted].tolist(), FitOptions(scale="none"))
    direction = random.standard_normal(X.shape[1])
    direction *= offset * np.sqrt(2 * X[fitted].var(axis=0).sum()) / np.linalg.norm(direction)
    vectors = X[later] + np.linspace(0, 1, len(later))[:, None] * direction
    return model, vectors, np.where(is_known, y, "")[later]


def accuracy(labels, truths):
    right = np.array([label or "" for label in labels]) == truths
    return (right[truths != ""].mean() + right[truths == ""].mean()) / 2


def reviewed(engine, count, asked):
    """So many new picks. Those whose truth is still on its way are offered again."""
    for limit in range(count, 4 * count + 1):
        offered = engine.worth_a_truth(limit, 0.0)["results"]
        if len(rows := [one["id"] for one in offered if one["id"] not in asked]) >= count:
            break
    asked.update(rows := rows[:count])
    return rows


def learn(model, vectors, truths, seed, share=0.1, wrong=0.0, asks=False):
    """The NA of the answers as they were given, and whether learning paused itself."""
    config = Config(
        learn=Learn(from_truth=True),
        feedback=Feedback(max_pending=LONGEST),
        groups=Groups(keep_seconds=0),
    )
    engine = Engine(config, ServedModels(model), "run", 0, 0.0)
    random, labels, due = np.random.default_rng(seed), [], deque([[]] * (DELAY // STEP))
    names, asked = np.unique(truths), set()

    def told(row):
        is_wrong = random.random() < wrong
        truth = str(random.choice(names[names != truths[row]]) if is_wrong else truths[row])
        return LateTruth("default", row, truth or False)

    for start in range(0, len(vectors), STEP):
        x = vectors[start : start + STEP]
        ids = list(range(start, start + len(x)))
        engine.admit(decode([msgpack.packb({"ids": ids, "x": x.tolist()})], 1 << 30), 0.0)
        block, served = engine.next_block(STEP, 0.0), engine.served.active
        answered = engine.answer(block, served.search(block.live.x), None)
        labels += engine.record(answered, 0.0)[-1].labels
        rows = [row for row in ids if random.random() < share]
        if asks:
            rows = reviewed(engine, len(rows), asked)
        due.append(list(map(told, rows)))
        engine.take_feedback(due.popleft(), 0.0)
        batch = engine.truths_to_learn(0.0)
        learnt = take_step(engine.learnt, batch, served, config.learn.rows_per_class, 0)
        edit = Edit(learnt=learnt, learnt_through=batch.through)
        engine.install(ServedModels(overlaid(model, learnt)), edit, "learn", 0, 0.0)
    return accuracy(labels, truths), bool(engine.learnt.loss)


def compare(folder, draws, name, ways, offset=0.0):
    scores, pauses = [], 0
    for seed in draws:
        model, vectors, truths = stream_of(folder, name, seed, offset)
        frozen = accuracy(model.answer(model.search(vectors)).labels, truths)
        runs = [learn(model, vectors, truths, seed, **way) for way in ways.values()]
        scores.append([frozen, *(na for na, _ in runs)])
        pauses += sum(paused for _, paused in runs)
    means = zip(("frozen", *ways), np.mean(scores, axis=0), strict=True)
    told = ", ".join(f"{way} {na:.3f}" for way, na in means)
    print(f"{name:15} offset {offset}: {told}; paused {pauses} times", flush=True)


def drift(folder, draws):
    for name in "gas_drift", "outdoor_stream":
        compare(folder, draws, name, {"learning": {}, "5% wrong": {"wrong": 0.05}})
    for name in "pendigits", "letter":
        compare(folder, draws, name, {"5% wrong": {"wrong": 0.05}}, offset=0.75)


def steady(folder, draws):
    ways = {f"{wrong:.0%} wrong": {"wrong": wrong} for wrong in (0, 0.05, 0.2)}
    for name in "pendigits", "letter", "clinc150":
        compare(folder, draws, name, ways)


def review(folder, draws):
    ways = {"random": {}, "review, two thirds as many": {"asks": True, "share": 0.2 / 3}}
    for name, offset in ("gas_drift", 0), ("outdoor_stream", 0), ("pendigits", 0.75), ("letter", 0):
        compare(folder, draws, name, ways, offset)


def rate(folder, draws):
    """Three daemons get the same input. One learns, and one serves what that one has learnt."""
    data = dataset(folder, "letter")
    X, y = data["X"].astype("<f4"), data["y"].astype(str)
    fitted = np.flatnonzero(y[:10_000] < np.unique(y)[20])
    model = fit(X[fitted], y[fitted].tolist())[0]
    vectors, truths = X[10_000:], [None if row % 10 else y[row] for row in range(10_000, len(y))]
    with (
        configured_daemon(model, compute__threads=1, learn__from_truth=True) as ours,
        configured_daemon(model, compute__threads=1) as frozen,
        configured_daemon(model, compute__threads=1) as grown,
    ):
        daemons = {"learning": ours.start(), "frozen": frozen.start(), "grown": grown.start()}
        for size, rows in (1_000, 600_000), (1, 250_000):
            bodies = messages(vectors, truths, size) * (rows // len(vectors))
            topic = "label/" if size == 1 else "batch/"
            links = {name: (d.sender().socket, subscribed(d, topic)) for name, d in daemons.items()}
            send = partial(pump, ahead=4_000) if size == 1 else partial(in_batches, size=size)
            runs = {name: partial(send, *link, bodies) for name, link in links.items()}
            for run in runs.values():
                run()
            rows_learnt = ours.ask("learn", action="now")["learn"]["rows"]
            grown.ask("reload", data=ours.ask("export")["data"])
            seconds = median_seconds(runs, rounds=9)
            print(
                f"{size} a message: {rows / seconds['learning']:,.0f} a second, "
                f"{seconds['frozen'] / seconds['learning']:.3f} of the rate without learning, "
                f"{seconds['grown'] / seconds['learning']:.3f} of that with as many rows "
                f"({rows_learnt:,} learnt beside {len(fitted):,})"
            )
            for _, listener in links.values():
                listener.close()


def in_batches(sender, listener, bodies, size):
    answered = 0
    for sent, body in enumerate([*bodies, None, None]):
        if body:
            sender.send_multipart([b"cam", body])
        while answered < (sent - 1) * size:
            answered += len(msgpack.unpackb(listener.recv_multipart()[1])["ids"])


def messages(vectors, truths, size):
    if size == 1:
        pairs = zip(vectors, truths, strict=True)
        return [msgpack.packb({"x": x.tobytes(), "truth": truth}) for x, truth in pairs]
    cuts = [slice(start, start + size) for start in range(0, len(vectors), size)]
    ids = list(range(len(vectors)))
    return [
        msgpack.packb({"ids": ids[cut], "x": vectors[cut].tobytes(), "truths": truths[cut]})
        for cut in cuts
    ]


def main():
    parts = {part.__name__: part for part in (drift, steady, review, rate)}
    options = parser(__doc__, with_data=True)
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    options.add_argument("--draws", type=int, default=5)
    arguments = options.parse_args()
    for name in arguments.only:
        print(f"\n{name}", flush=True)
        parts[name](arguments.data, range(arguments.draws))


if __name__ == "__main__":
    main()
