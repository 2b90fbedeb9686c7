"""The stream: vectors good and bad, truths, and tracks, at a steady pace."""

import time
from collections import deque

import numpy as np

from tools.benchmarks.soak.samples import CLASSES, DIM, any_vectors, vectors_of

TICK_SECONDS = 0.05
_CROWD_EVERY, _CROWD_ROWS = 50, 500  # tracks of one frame, which soon fill the ended ones
_TRUTH_LAG = 30  # vectors
_PNG = b"\x89PNG\r\n\x1a\n"


class Traffic:
    """`ids` gives numbers that no other row or track of the run has."""

    def __init__(self, sender, accounts, ids):
        self._sender, self._accounts, self._ids = sender, accounts, ids
        self._random = np.random.default_rng(next(ids))
        self._ticks = 0
        self._late_truths = deque()
        self._visits = self._visit_after_visit()

    def tick(self):
        self._ticks += 1
        kinds = self._with_truth, self._before_truth, self._batch, self._bad_row, self._junk
        for kind in self._random.choice(kinds, 4, p=[0.3, 0.55, 0.05, 0.07, 0.03]):
            kind()
        next(self._visits)
        if self._ticks % _CROWD_EVERY == 0:
            x = any_vectors(_CROWD_ROWS, self._random)
            ids = [self._entered("crowd", row) for row in x]
            self._sender.send("crowd", ids=ids, x=x.tobytes(), tracks=ids, ends=[True] * len(ids))

    def _with_truth(self):
        row_id, x, truth = self._fresh()
        self._sender.send(id=row_id, x=x.tobytes(), ts=time.time(), truth=truth)

    def _before_truth(self):
        row_id, x, truth = self._fresh()
        self._sender.send(id=row_id, x=x.tolist(), ts=time.time(), meta={"n": row_id})
        if row_id % 3 == 0:
            self._late_truths.append({"id": row_id, "truth": truth})
        if len(self._late_truths) > _TRUTH_LAG:
            self._sender.send(**self._late_truths.popleft())

    def _batch(self):
        x, bad = any_vectors(8, self._random), self._random.integers(8)
        x[bad] = np.nan
        ids = [
            self._entered("cam", x[row], "not_finite" if row == bad else None) for row in range(8)
        ]
        self._sender.send(ids=ids, x=x.tobytes(), ts=time.time())

    def _bad_row(self):
        x = np.ones(DIM, "<f4")
        if self._random.random() < 0.5:
            self._sender.send(id=self._entered("cam", x, "bad_dimension"), x=x[1:].tobytes())
        else:
            row_id = self._entered("cam", x, "wrong_embedder")
            self._sender.send(id=row_id, x=x.tobytes(), embedder="another")

    def _junk(self):
        self._sender.socket.send_multipart([b"cam", b"{" + self._random.bytes(50)])

    def _visit_after_visit(self):
        """Each step sends a frame. A track ends with its last one, after it, or by silence."""
        random, send = self._random, self._sender.send
        while True:
            track, code, ending = next(self._ids), random.integers(CLASSES), random.integers(3)
            frames = vectors_of([code] * random.integers(1, 12), random)
            for number, x in enumerate(frames, 1):
                keys = {"track": track, "end": bool(ending == 0 and number == len(frames))}
                meta = {"image": _PNG + random.bytes(2_000)}
                send("door", id=self._entered("door", x), x=x.tobytes(), meta=meta, **keys)
                yield
            if ending == 1:
                send("door", track=track, end=True, truth=f"c{code}")

    def _fresh(self):
        """One truth in fifty is wrong."""
        code, other = self._random.integers(CLASSES, size=2)
        [x] = vectors_of([code], self._random)
        return self._entered("cam", x), x, f"c{other if self._random.random() < 0.02 else code}"

    def _entered(self, source, x, code=None):
        self._accounts.expect(source, row_id := next(self._ids), x, code)
        return row_id
