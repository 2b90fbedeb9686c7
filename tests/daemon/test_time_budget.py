from types import SimpleNamespace

import numpy as np

from osnnd.daemon import time_budget
from osnnd.daemon.pipeline import Pipeline
from tests.engine.rig import Rig
from tests.support import FAR


def test_grouping_gets_under_a_tenth_of_a_flood_and_all_of_a_trickle(monkeypatch):
    """By a made-up clock: grouping costs ten times as much as answering, on a third of a core."""
    rig, clock = Rig(input={"queue_seconds": 1e12}), SimpleNamespace(idle=0.0)
    clock.answering = lambda: rig.engine.counts.classified * 1e-4
    clock.thread_time = lambda: rig.buffer.grouped * 1e-3 + clock.answering()
    clock.monotonic = lambda: clock.idle + 3 * clock.thread_time()
    monkeypatch.setattr(time_budget, "time", clock)
    backend = SimpleNamespace(search=lambda model, vectors: model.search(vectors))
    pipeline = Pipeline(rig.engine, backend, call_soon=None)

    def answer(count):
        rig.send(ids=list(range(count)), x=np.tile(FAR, (count, 1)).astype("<f4").tobytes())
        while pipeline.can_classify:
            pipeline.classify()
        pipeline.catch_up()

    answer(100_000)
    assert 0.04 < 1 - clock.answering() / clock.thread_time() < 0.1

    skipped = rig.buffer.skipped
    for _ in range(20):
        clock.idle += 1
        answer(10)
    assert rig.buffer.skipped == skipped > 0
