"""One process of the daemon, from its start to its stop or its kill."""

import json
import signal
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import zmq

from tools.benchmarks.common import resident_mb
from tools.benchmarks.soak.accounts import Accounts
from tools.benchmarks.soak.askers import ask_over_http, ask_over_zeromq
from tools.benchmarks.soak.traffic import TICK_SECONDS, Traffic

_STEP_SECONDS = 0.8
_CHECK_EVERY = 5  # ticks
_EXPECTED_WARNINGS = {"bad_input", "alarm", "unclean_stop", "groups_sampling", "notify_failed"}


class Life:
    """The traffic goes on through the stop. A kill comes in the middle of a reload."""

    def __init__(self, daemon, tally, answers, operator, receiver, ids):
        self.ended_at = None
        self.may_serve_next = set()  # the ids of models
        self.answered = deque(maxlen=5_000)  # the latest results of `cam`
        self.waits = []  # for each result of `cam`: when it was sent, for how long, and its model
        self._daemon, self._tally, self._answers = daemon, tally, answers
        self._operator, self._receiver, self._ids = operator, receiver, ids
        self._accounts = Accounts(tally, answers)
        self._visits = deque(maxlen=10)  # the latest tracks that have ended at the door

    def run(self, seconds, ending, memory=None):
        daemon, accounts = self._daemon, self._accounts
        sender, listener = daemon.sender(), daemon.listener("label/", "error/", "track/")
        with ThreadPoolExecutor() as threads, sender.socket, listener.socket:
            jobs = [
                threads.submit(self._operate, time.monotonic() + seconds, ending, memory),
                threads.submit(ask_over_zeromq, daemon, accounts, self._ids),
                threads.submit(ask_over_http, daemon, accounts, self._ids),
            ]
            try:
                self._stream(Traffic(sender, accounts, self._ids), listener.socket)
            finally:
                daemon.process.kill()  # so that the other threads end, should this one fail
        for job in jobs:
            job.result()
        self._close(ending)

    def _stream(self, traffic, socket):
        ticks, due = 0, time.monotonic()
        while self._daemon.process.poll() is None:
            traffic.tick()
            ticks, due = ticks + 1, max(due + TICK_SECONDS, time.monotonic() - 1)
            time.sleep(max(0, due - time.monotonic()))
            self._listen(socket, 0)
            if ticks % _CHECK_EVERY == 0:
                self._answers.check()
        self._listen(socket, 500)

    def _listen(self, socket, milliseconds):
        while socket.poll(milliseconds):
            topic, body = socket.recv(), msgpack.unpackb(socket.recv())
            if topic.startswith(b"label/"):
                self._accounts.on_result(body)
            elif topic.startswith(b"error/"):
                self._accounts.on_error(body)
            elif topic.startswith(b"track/"):
                self._accounts.on_track(body)
                self._receiver.on_track(body)
            if topic == b"label/cam/":
                self.answered.append((body["id"], body["time"]))
                self.waits.append((body["ts"], body["time"] - body["ts"], body["model"]))
            elif topic == b"track/door/" and body["kind"] == "end":
                self._visits.append(body)

    def _operate(self, until, ending, memory):
        daemon, operator = self._daemon, self._operator
        try:
            steps = operator.steps()
            while (began := time.monotonic()) < until:
                next(steps)
                status = self._checked_status()
                self._check_journal()
                if memory:
                    memory.note(status, self._tally.counts["swaps"], resident_mb(daemon))
                time.sleep(max(0, began + _STEP_SECONDS - time.monotonic()))
            self.may_serve_next.add(operator.serving.id)
            if ending == signal.SIGKILL:
                self._begin_reload()
        finally:
            self.ended_at = time.time()
            daemon.process.send_signal(ending)

    def _begin_reload(self):
        random = np.random.default_rng()
        time.sleep(random.uniform(2, 4))  # past the checkpoint that the last change asked for
        model, request = self._operator.next_reload()
        self.may_serve_next.add(model.id)
        with self._daemon.context.socket(zmq.REQ) as socket:
            socket.connect(self._daemon.control)
            socket.send(msgpack.packb(request))
            socket.poll(random.integers(60))

    def _checked_status(self):
        replies, status = self._accounts.replies, self._operator.ask("status")
        is_counted = replies <= status["requests"] <= self._accounts.requests
        self._tally.require(is_counted, "requests miscounted", status["requests"], replies)
        losses = {
            "truths": status["feedback"]["unmatched"] + status["dropped_feedback"],
            "requests": sum(status["requests_dropped"].values()),
            "entries": status["journal"]["dropped"],
            "pictures": status["pictures"]["dropped"],
        }
        self._tally.require(not any(losses.values()), "losses in the status", losses)
        return status

    def _check_journal(self):
        """An erasure may have taken any earlier entry."""
        visits = [v for v in self._visits.copy() if v["time"] > self._operator.erased_at]
        if visits:
            since = min(visit["last_seen"] for visit in visits) - 1
            entries = self._operator.ask("journal", source="door", since=since)["entries"]
            kept = {(entry.get("track"), entry.get("frames")) for entry in entries}
            for visit in visits:
                is_kept = (visit["track"], visit["frames"]) in kept
                self._tally.require(is_kept, "visits missing from the journal", visit["track"])
            self._tally.count("looks into the journal")

    def _close(self, ending):
        daemon, tally, is_killed = self._daemon, self._tally, ending == signal.SIGKILL
        tally.count("kills" if is_killed else "stops")
        code = daemon.wait()
        tally.require(code == (-ending if is_killed else 0), "bad exits", code, daemon.lines[-1])
        for line in daemon.lines:
            record = json.loads(line)
            is_usual = record["level"] == "info" or record["event"] in _EXPECTED_WARNINGS
            tally.require(is_usual, "complaints in the log", line)
        self._answers.check_all()
        if is_killed:
            self._accounts.close_after_kill(self.ended_at)
        else:
            self._accounts.close_after_stop(self.ended_at, daemon.logged("stopped"))
