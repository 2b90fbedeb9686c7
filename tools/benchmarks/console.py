"""With 10,000 classes, 1,000 groups and a full stream: the time and the cost of a page."""

import multiprocessing
import statistics
import time
from contextlib import contextmanager
from itertools import count
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import msgpack
import numpy as np
import psutil
import zmq
from playwright.sync_api import sync_playwright

from osnnd.model import FitOptions, fit
from osnnd.model.segment import Note
from tests.daemon.transports.http.console.rig import PAGES, PNG, launch
from tools.benchmarks.common import configured_daemon, machine, parser

CLASSES, GROUPS, DIM = 10_000, 1_000, 128
ROWS_EACH, MEMBERS, BATCH, AHEAD = 3, 10, 256, 16
LONGEST_SECONDS = 900
PICTURES_IN_VIEW = """Promise.all([...document.images]
    .filter(image => !image.complete && image.getBoundingClientRect().top < innerHeight)
    .map(image => new Promise(done => image.onload = image.onerror = done))).then(() => null)"""


def meta(number):
    return {"image": PNG + number.to_bytes(4)}  # so that no two pictures are one


def things(centres, each, seed):
    rows = centres.repeat(each, axis=0)
    return (rows + np.random.default_rng(seed).normal(0, 0.1, rows.shape)).astype("<f4")


def flood(ready, x):
    """Keep the daemon's queue from running dry, without overloading it."""
    context = zmq.Context()
    sender, listener = context.socket(zmq.PUSH), context.socket(zmq.SUB)
    sender.connect(ready["input"][0])
    listener.connect(ready["output"][0])
    listener.subscribe("")
    listener.recv_multipart()
    listener.subscribe("batch/")
    listener.unsubscribe("")
    batches, answered, until = np.split(x, len(x) // BATCH), 0, time.time() + LONGEST_SECONDS
    for number in count():
        ids = range(number * BATCH, (number + 1) * BATCH)
        body = {"x": batches[number % len(batches)].tobytes(), "ids": list(ids)}
        sender.send_multipart([b"cam", msgpack.packb(body | {"metas": list(map(meta, ids))})])
        while answered < (number - AHEAD) * BATCH:
            if time.time() > until or not listener.poll(60_000):
                return
            answered += len(msgpack.unpackb(listener.recv_multipart()[1]).get("ids", ()))


@contextmanager
def flooded(daemon, x):
    process = multiprocessing.get_context("spawn").Process(target=flood, args=(daemon.ready, x))
    process.start()
    try:
        before = daemon.ask("status")["classified"]
        daemon.status_when(lambda status: status["classified"] > before + 50_000)
        yield
    finally:
        process.kill()


def make_groups(daemon, centres):
    sender, before = daemon.sender(), 0
    for part in np.split(things(centres, MEMBERS, 2), 100):
        ids = list(range(before, before := before + len(part)))
        sender.send("door", x=part.tobytes(), ids=ids, metas=list(map(meta, ids)))
        time.sleep(0.3)  # grouping has only a share of the time
    return daemon.ask("status")["groups"]["count"]


def measure(daemon, seconds):
    """The vectors answered in each second, and in each second of the daemon's CPU time."""
    process, marks = psutil.Process(daemon.process.pid), []
    for pause in (seconds, 0):
        answered = daemon.ask("status")["classified"]
        marks.append(np.array([answered, time.perf_counter(), sum(process.cpu_times()[:2])]))
        time.sleep(pause)
    answered, *spent = marks[1] - marks[0]
    return answered / np.array(spent)


def time_pages(daemon, page, rounds):
    plain = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    plain.open(daemon.ask("console")["url"]).close()
    for path in (
        *(name.lower().removeprefix("now") for name in PAGES),
        "classes/rows?name=class+7",
    ):
        url, times = f"{daemon.ready['http']}/{path}", []
        for _ in range(rounds):
            page.goto("about:blank")  # or the last page's pictures would still be coming
            began = time.perf_counter()
            plain.open(url).read()
            served = time.perf_counter()
            page.goto(url)
            loaded = time.perf_counter()
            page.evaluate(PICTURES_IN_VIEW)
            times.append((served - began, loaded - served, time.perf_counter() - served))
        figures = zip(np.median(times, axis=0), np.max(times, axis=0), strict=True)
        html, page_alone, whole = (f"{usual:.2f} s (at most {most:.2f})" for usual, most in figures)
        print(f"/{path}: HTML {html}; in Chromium {page_alone}; with pictures in view {whole}")


def cost_of_now(daemon, page, rounds):
    rates = {"about:blank": [], daemon.ready["http"]: []}
    for _ in range(rounds):  # in turn, so that a busy spell slows both alike
        for url, its in rates.items():
            page.goto(url)
            time.sleep(0.5)
            its.append(measure(daemon, 6))
    closed, opened = map(np.array, rates.values())
    for column, unit in enumerate(("a second", "a second of the daemon's CPU time")):
        low, usual, high = statistics.quantiles(1 - opened[:, column] / closed[:, column])
        print(
            f"{np.median(closed[:, column]):,.0f} vectors {unit}; with Now open, {usual:.1%} "
            f"fewer (quartiles {low:.1%} and {high:.1%})"
        )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rounds", type=int, default=11)
    rounds = arguments.parse_args().rounds
    print(machine())
    known, strange = np.split(
        np.random.default_rng(0).normal(size=(CLASSES + GROUPS, DIM)), [CLASSES]
    )
    labels = [f"class {row // ROWS_EACH}" for row in range(CLASSES * ROWS_EACH)]
    notes = [Note(meta=msgpack.packb(meta(row))) for row in range(len(labels))]
    model, _ = fit(things(known, ROWS_EACH, 1), labels, FitOptions(0.7), notes=notes)
    settings = {"input__socket": "pull", "http__listen": "127.0.0.1:0", "compute__threads": 1}
    with (
        configured_daemon(model, groups__max_vectors=20_000, **settings) as daemon,
        sync_playwright() as playwright,
    ):
        print(f"{CLASSES:,} classes and {make_groups(daemon.start(), strange):,} groups")
        page = launch(playwright).new_page()
        page.goto(daemon.ask("console")["url"])
        with flooded(daemon, things(known[: 16 * BATCH], 1, 3)):
            time_pages(daemon, page, rounds)
            cost_of_now(daemon, page, rounds)


if __name__ == "__main__":
    main()
