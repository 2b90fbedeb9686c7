from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np

from osnnd.daemon import time_budget
from osnnd.daemon.pipeline import Pipeline
from tests.engine.rig import Rig
from tests.support import FAR, PATIENCE


def test_grouping_gets_under_a_tenth_of_a_flood_and_all_of_a_trickle(monkeypatch):
    """By a made-up clock: grouping costs ten times as much as answering, on a third of a core."""
    rig, clock = Rig(input={"queue_seconds": 1e12}), SimpleNamespace(idle=0.0)
    clock.answering = lambda: rig.engine.counts.classified * 1e-4
    clock.thread_time = lambda: rig.buffer.grouped * 1e-3 + clock.answering()
    clock.monotonic = lambda: clock.idle + 3 * clock.thread_time()
    monkeypatch.setattr(time_budget, "time", clock)
    backend = SimpleNamespace(search=lambda model, vectors: model.search(vectors))
    calls = SimpleQueue()
    pipeline = Pipeline(rig.engine, backend, calls.put)

    def answer(count):
        rig.send(ids=list(range(count)), x=np.tile(FAR, (count, 1)).astype("<f4").tobytes())
        while pipeline.has_input or pipeline.has_blocks_in_flight:
            if pipeline.can_classify:
                pipeline.classify()
            else:
                calls.get(timeout=PATIENCE)()
        pipeline.catch_up()

    answer(100_000)
    assert 0.04 < 1 - clock.answering() / clock.thread_time() < 0.1

    skipped = rig.buffer.skipped
    for _ in range(20):
        clock.idle += 1
        answer(10)
    assert rig.buffer.skipped == skipped > 0


def test_a_search_on_another_thread_earns_as_the_loops_own_work_does(monkeypatch):
    clock = SimpleNamespace(cpu=0.0, wall=0.0)
    clock.thread_time, clock.monotonic = lambda: clock.cpu, lambda: clock.wall
    monkeypatch.setattr(time_budget, "time", clock)
    budget = time_budget.TimeBudget()
    clock.cpu = clock.wall = 0.25  # all that was saved up
    budget.charge()
    budget.earn(input_waits=True)

    clock.wall += 2
    budget.count_other_work(2)
    budget.earn(input_waits=False)

    clock.cpu += 0.09
    assert budget.charge()
    clock.cpu += 0.02
    assert not budget.charge()
