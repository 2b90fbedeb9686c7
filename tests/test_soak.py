"""The soak's checks pass what is right, and notice each kind of fault."""

import time

import numpy as np
import pytest

from tests.support import small_model
from tools.benchmarks.soak.accounts import Accounts
from tools.benchmarks.soak.answers import Answers
from tools.benchmarks.soak.memory import Memory
from tools.benchmarks.soak.tally import Tally
from tools.benchmarks.soak.webhooks import Receiver

MODEL, X = small_model(), np.array([1.0, 2.0])
FULL = {
    "feedback": {"expired": 1},
    "groups": {"kept": 10_000},
    "tracks": {"ended": 100_000},
    "learn": {"dropped": {"vectors": 1}},
    "journal": {"pushed_out": 1},
    "webhooks": [{"dropped": 1}],
}


def result(row_id, **changes):
    answer = (column[0] for column in MODEL.answer(MODEL.search(X[None])))
    keys = dict(zip(("label", "nearest", "ratio", "distance", "score"), answer, strict=False))
    return {"source": "cam", "id": row_id, "model": MODEL.id, **keys, **changes}


def faults_after(happening, received=2):
    """Two vectors are sent, and the daemon is stopped."""
    tally = Tally()
    answers = Answers(tally, [MODEL])
    accounts = Accounts(tally, answers)
    for row_id in (1, 2):
        accounts.expect("cam", row_id, X)
    happening(accounts)
    answers.check_all()
    totals = dict.fromkeys(("dropped", "invalid_rows", "shadow_only"), 0)
    totals |= {"received": received, "classified": received}
    accounts.close_after_stop(time.time() + 1, totals)
    return set(tally.faults)


@pytest.mark.parametrize(
    ("results", "faults"),
    [
        ([(1, {}), (2, {})], set()),
        ([(1, {}), (2, {"label": None})], {"wrong answers"}),
        ([(1, {}), (2, {"nearest": "bee"})], {"wrong answers"}),
        ([(1, {}), (2, {"ratio": 0.2})], {"wrong answers"}),
        ([(1, {}), (2, {"model": "other"})], {"models that no command gave"}),
        ([(1, {}), (2, {"track": 7})], {"tracks unaccounted for"}),
        ([(2, {}), (1, {})], {"results out of turn"}),
        ([(1, {})], {"vectors unaccounted for", "counts that do not balance"}),
        ([(1, {}), (1, {})], {"results out of turn", "wrong outcomes", "vectors unaccounted for"}),
    ],
)
def test_results_are_checked(results, faults):
    def publish(accounts):
        for row_id, changes in results:
            accounts.on_result(result(row_id, **changes))

    assert faults_after(publish) == faults


@pytest.mark.parametrize(
    ("labels", "faults"),
    [
        (["ant"], set()),
        (["bee"], {"wrong answers"}),
        ([], {"wrong replies"}),
        (None, {"requests unaccounted for"}),
    ],
)
def test_replies_are_checked(labels, faults):
    def reply(accounts):
        accounts.on_result(result(1))
        accounts.on_result(result(2))
        body = None if labels is None else {"results": [result(3, label=name) for name in labels]}
        accounts.on_reply("http", {3: (X, None)}, False, body, time.time())

    assert faults_after(reply) == faults


@pytest.mark.parametrize(
    ("growth", "swaps", "faults"),
    [
        (0.0, 500, set()),
        (0.1, 500, {"memory that grows"}),
        (0.0, 5, {"runs too short to judge memory"}),
    ],
)
def test_memory_is_judged_once_the_stores_are_full(growth, swaps, faults):
    tally, memory = Tally(), Memory()
    for sample in range(300):
        memory.note(FULL, swaps, 250 + growth * sample + 50 * (sample % 20 == 0))
    memory.judge(tally)

    assert set(tally.faults) == faults


def test_a_notification_that_never_came_is_a_fault():
    tally, end = Tally(), {"source": "door", "kind": "end", "label": None, "last_seen": 1.0}
    with Receiver(tally) as receiver:
        for track in (1, 2, 3):
            receiver.on_track(end | {"track": track, "time": track})
        receiver.taken.add((1, 1.0))
        receiver.excuse_since(3)
        receiver.require_all_taken()

    assert tally.faults == {"notifications lost": 1}
