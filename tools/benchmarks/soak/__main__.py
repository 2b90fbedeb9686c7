"""Stream, ask, edit, learn, stop and kill, and check all that the daemon answers.

The first process lives for two thirds of the run, to show its memory, and later ones for 20 s
each. Every second process is killed. It takes about 15 minutes to judge the memory.
"""

import signal
import sys
import time
from itertools import count, cycle

import numpy as np

from tools.benchmarks.common import configured_daemon, machine, parser
from tools.benchmarks.soak.accounts import MOST_LOST_SECONDS
from tools.benchmarks.soak.answers import Answers
from tools.benchmarks.soak.commands import Operator
from tools.benchmarks.soak.life import Life
from tools.benchmarks.soak.memory import SMALL_BOUNDS, Memory
from tools.benchmarks.soak.samples import fitted_models
from tools.benchmarks.soak.tally import Tally
from tools.benchmarks.soak.webhooks import Receiver

FEATURES = {
    "request__bind": ["ipc://request.sock"],
    "http__listen": "127.0.0.1:0",
    "metrics__listen": "127.0.0.1:0",
    "journal__keep": "all",
    "tracks__idle_seconds": 2,
    "learn__from_truth": True,
    "learn__interval_seconds": 86_400,  # the operator asks for each step
}
MUST_HAPPEN = (
    *("answers checked", "errors checked", "replies to zeromq", "replies to http", "tracks"),
    *("looks into the journal", "notifications checked", "posts refused", "groups enrolled"),
    *("models with negatives", "stops", "kills"),
)
LATER_LIFE_SECONDS = 20


class Soak:
    def __init__(self, daemon, tally, receiver, small_models, large_model):
        self.memory, self.lost_seconds, self.waits = Memory(), [], []
        self._daemon, self._tally, self._receiver = daemon, tally, receiver
        self._answers = Answers(tally, [*small_models, large_model])
        self._operator = Operator(daemon, tally, self._answers, small_models, large_model)
        self._large_id = large_model.id

    def run(self, seconds):
        daemon, end, ids = self._daemon.start(), time.monotonic() + seconds, count(1)
        span, memory = 2 * seconds / 3, self.memory
        for ending in cycle([signal.SIGTERM, signal.SIGKILL]):
            life = Life(daemon, self._tally, self._answers, self._operator, self._receiver, ids)
            life.run(span, ending, memory)
            self._note_waits(life)
            daemon.start()
            self._check_start(life, ending == signal.SIGKILL)
            span, memory = LATER_LIFE_SECONDS, None
            if time.monotonic() > end:
                break
        self._receiver.has_spells = False
        daemon.status_when(lambda status: not status["webhooks"][1]["queued"])
        self._receiver.require_all_taken()

    def _note_waits(self, life):
        """The longest, of the vectors that came while the large model was loading."""
        sent, waits = np.array([wait[:2] for wait in life.waits if wait[2] != self._large_id]).T
        while self._operator.large_loads:
            began, ended = self._operator.large_loads.pop()
            self.waits.append(waits[(began < sent) & (sent < ended)].max(initial=0))

    def _check_start(self, earlier, was_killed):
        require, status = self._tally.require, self._operator.ask("status")
        require(status["startup"]["unclean"] == was_killed, "wrong word on the last stop")
        require(status["model"] in earlier.may_serve_next, "models lost", status["model"])
        self._operator.fetch(status["model"])
        if was_killed:
            self._receiver.excuse_since(earlier.ended_at - MOST_LOST_SECONDS)
            self.lost_seconds.append(lost := earlier.ended_at - self._kept_until(earlier))
            require(lost <= MOST_LOST_SECONDS, "kills that lost too much", lost)

    def _kept_until(self, earlier):
        """The time of the last result, or of the last member of a group, that is still there."""
        ask, newest_first = self._daemon.ask, reversed(earlier.answered)
        kept = (at for row_id, at in newest_first if ask("explain", source="cam", id=row_id)["ok"])
        seen = (group["last_seen"] for group in ask("groups", latest=1)["groups"])
        return min(next(kept, 0), max(seen, default=0))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, default=30)
    minutes = arguments.parse_args().minutes
    tally, (small, large) = Tally(), fitted_models()
    with (
        Receiver(tally) as receiver,
        configured_daemon(small[0], **FEATURES, **SMALL_BOUNDS) as daemon,
    ):
        daemon.config.write_text(daemon.config.read_text() + receiver.settings())
        soak = Soak(daemon, tally, receiver, small, large)
        soak.run(60 * minutes)
    for what in MUST_HAPPEN:
        tally.require(tally.counts[what], "things that never happened", what)
    print(machine(), *(f"{what}: {n:,}" for what, n in sorted(tally.counts.items())), sep="\n")
    print(
        f"longest wait of a vector during {len(soak.waits)} loads of 50 MB: "
        f"{1000 * max(soak.waits, default=0):.0f} ms (median {1000 * np.median(soak.waits):.0f})"
    )
    print("seconds lost by each kill:", *(f"{seconds:.1f}" for seconds in soak.lost_seconds))
    print("memory with full stores:", soak.memory.judge(tally))
    print("faults:", dict(tally.faults) or "none")
    sys.exit(bool(tally.faults))


if __name__ == "__main__":
    main()
