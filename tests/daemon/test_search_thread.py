"""Under a backlog, the loop leaves the search to another thread."""

import threading
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from osnnd.daemon import pipeline as pipeline_module
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.base import Output
from tests.engine.rig import Rig
from tests.support import CENTRES, PATIENCE


class Driven(Output):
    """A pipeline, with the test as its loop and its output."""

    def __init__(self):
        self.rig, self.calls = Rig(input={"queue_seconds": 1e12}), SimpleQueue()
        self.searches = []  # for each, whether it was on the loop's thread
        self.pipeline = Pipeline(
            self.rig.engine, SimpleNamespace(search=self._search), self.calls.put
        )
        self.pipeline.outputs, self.sent = [self], 0

    def send(self, events):
        self.rig.events += events

    def offer(self, count):
        ids, self.sent = list(range(self.sent, self.sent + count)), self.sent + count
        self.rig.send(ids=ids, x=[CENTRES["bee" if row_id % 3 else "ant"] for row_id in ids])

    def run_until(self, is_done):
        while not is_done():
            if self.pipeline.can_classify:
                self.pipeline.classify()
            else:
                self.calls.get(timeout=PATIENCE)()

    def finish(self):
        self.run_until(lambda: self.rig.engine.counts.classified == self.sent)

    def _search(self, model, vectors):
        self.searches.append(threading.current_thread() is threading.main_thread())
        return model.search(vectors)


@pytest.fixture
def driven(monkeypatch):
    monkeypatch.setattr(pipeline_module, "_BLOCK_SECONDS", PATIENCE)  # so that blocks only grow
    return Driven()


def test_a_backlog_is_searched_off_the_loop_and_answered_in_order(driven):
    driven.offer(5_000)
    driven.finish()

    assert driven.searches[:4] == [True, True, False, False]
    assert driven.rig.column("ids") == list(range(5_000))
    assert driven.rig.column("labels") == ["bee" if row % 3 else "ant" for row in range(5_000)]


def test_a_trickle_after_a_backlog_returns_to_the_loop(driven):
    driven.offer(16 + 64 + 256 + 1)
    driven.run_until(lambda: not driven.pipeline.has_input)

    for _ in range(3):  # each comes before the one before it is answered
        driven.offer(1)
        driven.run_until(lambda: not driven.pipeline.has_input)

    assert driven.searches == [True, True, False, False, True, True, True]
    assert driven.rig.column("ids") == list(range(driven.sent))


def test_a_swap_waits_for_the_blocks_that_are_being_searched_and_no_others(driven):
    driven.offer(5_000)
    driven.run_until(
        lambda: len(driven.rig.column("ids")) > 300 and not driven.pipeline.can_classify
    )
    seen = []

    driven.pipeline.between_blocks(lambda: seen.append(driven.pipeline.has_blocks_in_flight))
    assert not seen
    driven.run_until(lambda: seen)

    assert seen == [False]
    assert driven.pipeline.has_input
