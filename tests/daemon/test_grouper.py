from types import SimpleNamespace

import numpy as np

from osnnd.daemon import grouper
from tests.engine.rig import Rig
from tests.support import FAR


def test_grouping_gets_under_a_tenth_of_a_flood_and_all_of_a_trickle(monkeypatch):
    """By a made-up clock: grouping costs ten times as much as answering, on a third of a core."""
    rig, clock = Rig(), SimpleNamespace(answering=0.0, idle=0.0)
    engine, kept = rig.engine, rig.engine.kept
    clock.thread_time = lambda: kept.sorted * 1e-3 + clock.answering
    clock.time = clock.monotonic = lambda: rig.now + clock.idle + 3 * clock.thread_time()
    monkeypatch.setattr(grouper, "time", clock)
    rationed = grouper.Grouper(engine, backend=None)

    def send(count):
        rig.send(ids=list(range(count)), x=np.tile(FAR, (count, 1)).astype("<f4").tobytes())

    def answer(count):
        block = engine.next_block(count, rig.now)
        engine.record(block, block.served.active.search(block.live.x), None, rig.now)
        clock.answering += count * 1e-4
        rationed.sort()

    send(100_000)
    for _ in range(100):
        answer(1_000)
    assert 0.04 < 1 - clock.answering / clock.thread_time() < 0.1

    skipped = kept.skipped
    for _ in range(20):
        clock.idle += 1
        send(10)
        answer(10)
    assert kept.skipped == skipped > 0
