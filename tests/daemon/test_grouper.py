from types import SimpleNamespace

import numpy as np

from osnnd.daemon import grouper
from tests.engine.rig import Rig
from tests.support import FAR


def test_grouping_gets_under_a_fifth_of_a_flood_and_all_of_a_trickle(monkeypatch):
    """On a made-up clock, by which grouping a vector takes ten times as long as answering it."""
    rig, clock = Rig(), SimpleNamespace(other=0.0)
    engine, kept = rig.engine, rig.engine.kept
    clock.thread_time = lambda: kept.sorted * 1e-3
    clock.time = clock.monotonic = lambda: rig.now + clock.other + clock.thread_time()
    monkeypatch.setattr(grouper, "time", clock)
    rationed = grouper.Grouper(kept, backend=None)

    def answer(count, pause):
        rig.send(ids=list(range(count)), x=np.tile(FAR, (count, 1)).astype("<f4").tobytes())
        block = engine.next_block(count, rig.now)
        engine.record(block, block.lineup.active.search(block.live.x), None, rig.now)
        clock.other += count * 1e-4 + pause
        rationed.sort()

    for _ in range(60):
        answer(1_000, pause=0)
    assert 0.1 < clock.thread_time() / (clock.other + clock.thread_time()) < 0.2

    skipped = kept.skipped
    for _ in range(20):
        answer(10, pause=1)
    assert kept.skipped == skipped > 0
