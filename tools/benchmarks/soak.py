"""Mixed good and bad traffic, a swap each second, stops and kills; every answer checked.

The first process lives for ten minutes, to show its memory; later ones for 20 s each.
Every second process is killed, and the next one shows how much that lost.
"""

import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from itertools import count, cycle

import msgpack
import numpy as np

from osnnd.model import FitOptions, fit
from tests.support import balanced, program, saved
from tools.benchmarks.common import (
    configured_daemon,
    machine,
    parser,
    plain_answers,
    resident_mb,
)

DIM, POOL = 128, 200
LARGE_EVERY = 20  # swaps
MOST_LOST_SECONDS = 5


class Soak:
    def __init__(self):
        self.random = np.random.default_rng(0)
        centres = self.random.normal(size=(40, DIM))

        def draw(rows, classes):
            y = np.arange(rows) % classes
            x = centres[y] + 0.6 * self.random.normal(size=(rows, DIM))
            return x.astype("<f4"), [f"c{code}" for code in y]

        sizes = [(2_000, 10), (3_000, 20), (4_000, 30), (100_000, 35)]
        *self.small, self.large = (fit(*draw(*size), FitOptions(0.8))[0] for size in sizes)
        self.pool = draw(POOL, 40)[0]
        self.right = {m.id: plain_answers(m, self.pool) for m in (*self.small, self.large)}
        self.totals, self.pauses, self.memory = Counter(), [], {}
        self.losses, self.killed_at = [], None

    def live(self, daemon, seconds, ending):
        """One life of the daemon, which the signal `ending` ends."""
        stop_at = time.monotonic() + seconds
        sender, listener = daemon.start().sender(), daemon.listener("label/", "error/")
        if self.killed_at:
            self.losses.append(self.lost_seconds(daemon))
        self.answered, self.killed_at = [], None
        self.last_id, self.answers, self.delays, self.loads = -1, 0, [], []
        swapping = threading.Thread(target=self.swap_then_stop, args=(daemon, stop_at, ending))
        swapping.start()
        ids = count()
        while daemon.process.poll() is None:  # the traffic goes on through the stop
            self.send(sender, ids)
            while listener.socket.poll(1):
                self.check(*listener.socket.recv_multipart())
        while listener.socket.poll(500):
            self.check(*listener.socket.recv_multipart())
        swapping.join()
        sender.socket.close()
        listener.socket.close()

        if not self.killed_at:
            stopped = daemon.logged("stopped")
            unanswered = abs(stopped["received"] - self.answers)
            self.totals["unaccounted"] += unanswered + (not balanced(stopped))
        self.totals["bad exits"] += daemon.wait() != (-ending if self.killed_at else 0)
        self.totals["processes"] += 1
        sent_at, delay = np.array(self.delays).T
        self.pauses += [delay[(a < sent_at) & (sent_at < b)].max(initial=0) for a, b in self.loads]

    def lost_seconds(self, daemon):
        """From the last result and the last member of a group that survived, to the kill."""
        self.totals["untold kills"] += not daemon.ask("status")["startup"]["unclean"]

        def survived(row_id, answered_at):
            kept = daemon.ask("explain", source="cam", id=row_id)
            return kept["ok"] and abs(kept["time"] - answered_at) < 1  # each life uses the same ids

        last_result = next((at for row_id, at in self.answered[::-1] if survived(row_id, at)), 0)
        last_member = max((g["last_seen"] for g in daemon.ask("groups")["groups"]), default=0)
        return self.killed_at - min(last_result, last_member)

    def swap_then_stop(self, daemon, stop_at, ending):
        paths = {model.id: saved(model, daemon.folder) for model in (*self.small, self.large)}
        serving = daemon.ready["model"]
        for swap, small in zip(count(1), cycle(self.small)):
            if (began := time.monotonic()) > stop_at:
                break
            model = self.large if swap % LARGE_EVERY == 3 else small
            command = [program("osnnctl"), "--control", daemon.control, "reload", paths[model.id]]
            asked = time.time()
            self.totals["failed swaps"] += subprocess.call(command, stdout=subprocess.DEVNULL) != 0
            self.totals["swaps"] += model.id != serving
            serving = model.id
            if model is self.large:
                self.loads.append((asked, time.time()))
            time.sleep(max(0, began + 1 - time.monotonic()))
            if swap in (10, 50, 500):
                self.memory.setdefault(swap, resident_mb(daemon))
        time.sleep(
            np.random.default_rng().uniform(2, 4)
        )  # past the checkpoint that a swap asks for
        self.killed_at = time.time() if ending == signal.SIGKILL else None
        daemon.process.send_signal(ending)

    def send(self, sender, ids):
        """A good row's id gives its place in the pool; a bad row's id is the code it must get."""
        kind = self.random.choice(6, p=[0.6, 0.3, 0.02, 0.03, 0.03, 0.02])
        first = next(ids)
        x = self.pool[first % POOL]
        if kind == 0:
            sender.send(id=first, x=x.tobytes(), ts=time.time(), truth=f"c{first % 40}")
        elif kind == 1:
            sender.send(id=first, x=x.tolist(), ts=time.time(), meta={"n": first})
        elif kind == 2:
            rows = [first, *(next(ids) for _ in range(7))]
            x = np.vstack([self.pool[np.array(rows) % POOL], np.full(DIM, np.nan, "<f4")])
            sender.send(ids=[*rows, "not_finite"], x=x.tobytes(), ts=time.time())
        elif kind == 3:
            sender.send(id="bad_dimension", x=x[:-1].tobytes())
        elif kind == 4:
            sender.send(id="wrong_embedder", x=x.tobytes(), embedder="another")
        else:
            sender.socket.send_multipart([b"cam", b"{" + self.random.bytes(50)])

    def check(self, topic, body):
        result = msgpack.unpackb(body)
        if topic.startswith(b"label/"):
            in_order, self.last_id = result["id"] > self.last_id, result["id"]
            self.answered.append((result["id"], result["time"]))
            right = self.right[result["model"]][result["id"] % POOL]
            sound = in_order and (result["label"], result["ratio"]) == right
            if result["model"] != self.large.id:
                self.delays.append((result["ts"], result["time"] - result["ts"]))
        elif topic.startswith(b"error/") and result["id"]:
            sound = result["code"] == result["id"]
        else:
            return
        self.answers += 1
        self.totals["checked"] += 1
        self.totals["wrong"] += not sound


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, default=15)
    seconds, soak = 60 * arguments.parse_args().minutes, Soak()
    end, life = time.monotonic() + seconds, min(0.7 * seconds, 600)
    # Few pending results, so that their bounded growth is over before memory is first read.
    with configured_daemon(soak.small[-1], feedback__max_pending=2_000) as daemon:
        endings = cycle([signal.SIGTERM, signal.SIGKILL])
        while (left := end - time.monotonic()) > 5 or soak.killed_at:
            soak.live(daemon, max(1, min(life, left)), next(endings))
            life = 20
    print(machine(), dict(soak.totals), sep="\n")
    print(
        f"longest wait of a vector during {len(soak.pauses)} loads of 50 MB: "
        f"{1000 * max(soak.pauses):.0f} ms (median {1000 * np.median(soak.pauses):.0f})"
    )
    print(
        *(f"memory after {swaps} swaps: {mb:.1f} MB" for swaps, mb in soak.memory.items()), sep="\n"
    )
    print("seconds lost by each kill:", *(f"{seconds:.1f}" for seconds in soak.losses))
    faults = "wrong", "unaccounted", "bad exits", "failed swaps", "untold kills"
    sys.exit(any(map(soak.totals.get, faults)) or max(soak.losses, default=0) > MOST_LOST_SECONDS)


if __name__ == "__main__":
    main()
