import tracemalloc

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.wire.codec.coalescing import decode_all
from osnnd.wire.codec.outbound import Encoder
from osnnd.wire.events import BadInput
from tests.engine.rig import Rig
from tests.support import FAR, balanced, small_model
from tests.wire.codec.strategies import mangled
from tests.wire.codec.test_inbound import numpy_map


def counts(status, *names):
    return tuple(status[name] for name in names)


def test_each_row_gets_one_result_or_one_error_whatever_the_block_size():
    for block_rows in (1, 2, 1024):
        rig = Rig()
        rig.send(ids=[1, 2, 3, 4], x=[[0, 0], [np.nan, 0], [1], FAR])
        rig.send(id=5, x=[10, 0])

        status = rig.drain(block_rows)

        assert (rig.column("ids"), rig.column("labels")) == ([1, 4, 5], ["ant", None, "bee"])
        assert sorted(rig.errors()) == [(2, "not_finite"), (3, "bad_dimension")]
        assert counts(status, "received", "classified", "unknown") == (5, 3, 1)
        assert counts(status, "invalid", "invalid_rows") == (2, 2)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"x": [[1, 2, 3]] * 5}, "bad_dimension"),
        ({"x": bytes(5 * 3 * 4)}, "bad_dimension"),
        ({"x": [[1, 2]] * 5, "embedder": "other"}, "wrong_embedder"),
    ],
)
def test_a_batch_for_another_model_is_invalid_once(body, code):
    rig = Rig(small_model(embedder="ours"))
    rig.send(ids=list(range(5)), **body)

    status = rig.drain(rows=2)

    assert rig.errors() == [(row, code) for row in range(5)]
    assert counts(status, "received", "invalid_rows", "invalid") == (5, 5, 1)


def test_vectors_that_cannot_be_placed_are_errors():
    cosine = Rig(small_model("bee cat", metric="cosine"))
    cosine.send(id=1, x=[0, 0])
    cosine.send(id=2, x=[np.inf, 0])
    cosine.drain()

    assert cosine.errors() == [(1, "zero_vector"), (2, "not_finite")]


def test_a_missing_id_is_made_up_and_unique():
    rig = Rig()
    rig.send(x=[0, 0])
    rig.send(ids=[None, None], x=[[0, 0]] * 2)
    rig.drain()

    assert len(set(rig.column("ids")) - {None}) == 3


def test_only_errors_without_an_id_are_rate_limited_and_all_are_counted():
    rig = Rig()
    for row in range(500):
        rig.send_frames([b"junk"])
        rig.send(id=row, x="junk")

    assert counts(rig.drain(), "invalid", "received") == (1000, 0)
    assert [row for row, _ in rig.errors() if row is not None] == list(range(500))
    assert len(rig.errors()) == 600


def test_gaps_in_seq_are_missed_and_a_fall_or_a_leap_is_a_restart():
    rig = Rig()
    for source, seq in [("a", 7), ("b", 1), ("a", 10), ("a", 1), ("a", 2), ("b", 3)]:
        rig.send(source, x=[0, 0], seq=seq)
    rig.send("a", x="bad", seq=3)
    rig.send("a", ids=[], x=[], seq=4)
    rig.send("a", ids="bad", x=[0, 0], seq=5)
    for seq in (6, 2**64 - 1, 0, 2**64 - 1):
        rig.send("a", x=[0, 0], seq=seq)

    assert rig.drain()["missed"] == 3


def test_only_the_listed_sources_are_taken():
    rig = Rig(input={"sources": ["cam1"]})
    for source in ("cam1", "cam10", "cam"):
        rig.send(source, x=[0, 0])

    assert rig.drain()["received"] == 1
    assert rig.column("sources") == ["cam1"]


def test_a_source_past_the_limit_is_refused_until_another_has_gone_quiet():
    rig = Rig()
    for source in range(10_001):
        rig.send(str(source), x=[0, 0], id=source)
    rig.drain()
    rig.now += 601
    rig.send("new", x=[0, 0])

    assert counts(rig.drain(), "classified", "sources") == (10_001, 10_000)
    assert rig.errors() == [(10_000, "too_many_sources")]


def test_a_full_queue_drops_the_oldest():
    rig = Rig(input={"queue_bytes": 100_000})
    for row in range(1_000):
        rig.send(id=row, x=[0, 0])

    status = rig.drain()

    assert 0 < status["classified"] < 100
    assert rig.column("ids") == list(range(status["dropped"], 1_000))


def test_old_messages_are_dropped_but_a_started_one_is_finished():
    rig = Rig(input={"queue_seconds": 5})
    rig.send(ids=[1, 2], x=[[0, 0]] * 2)
    rig.send(ids=[3, 4], x=[[0, 0]] * 2)
    rig.send(id=1, truth="ant")
    rig.step(rows=1)
    rig.now += 5.1
    rig.send(id=5, x=[0, 0])

    assert counts(rig.drain(), "dropped", "dropped_feedback") == (2, 0)
    assert rig.column("ids") == [1, 2, 5]


def test_one_message_larger_than_the_queue_is_not_an_overload():
    rig = Rig(input={"queue_bytes": 1024})
    rig.send(ids=list(range(2_000)), x=bytes(16_000))

    assert rig.drain()["classified"] == 2_000


def test_vectors_are_shed_before_truths_and_their_ids_are_named():
    rig = Rig(input={"queue_bytes": 10_000})
    rig.reads_dropped = True
    rig.send(id="early", x=[0, 0])
    rig.drain()
    rig.send(id="early", truth="ant")
    for n in range(0, 100, 2):
        rig.send(ids=[n, n + 1], x=[[0, 0]] * 2)

    status = rig.drain()

    assert (status["feedback"]["matched"], status["dropped_feedback"]) == (1, 0)
    assert rig.dropped_ids == [[n, n + 1] for n in range(0, status["dropped"], 2)] != []
    assert rig.column("ids")[1:] == list(range(status["dropped"], 100))


def test_truths_alone_cannot_fill_the_memory():
    rig = Rig(input={"queue_bytes": 10_000})
    for n in range(100):
        rig.send(id=n, truth="ant")

    assert 85 < rig.drain()["dropped_feedback"] < 95


def test_pull_stops_reading_instead_of_dropping():
    rig, sent = Rig(input={"socket": "pull", "queue_bytes": 100_000}), 0
    while rig.engine.room > 0:
        rig.send(x=[0, 0])
        sent += 1
    rig.now += 3_600

    assert counts(rig.drain(), "classified", "dropped") == (sent, 0)


def test_queued_messages_take_no_more_memory_than_they_are_charged():
    rig = Rig(input={"queue_bytes": 5_000_000})
    tracemalloc.start()
    for row in range(10_000):
        rig.send(ids=[row], x=[[0, 0]], truths=["a"], metas=[1])
        rig.send(id=row, x=[0] * 500)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()

    assert held < 7_500_000


def test_queued_vectors_meet_the_model_that_is_active_when_their_turn_comes():
    rig = Rig()
    rig.send(id=1, x=[0, 0])
    rig.send(id=2, x=[0, 0, 0])
    rig.install(small_model(dim=3))
    rig.drain()

    assert (rig.errors(), rig.column("ids")) == ([(1, "bad_dimension")], [2])


SOUND = [
    {"x": [1, 2.5], "id": "a", "truth": "ant", "meta": {"k": [1]}, "ts": 1.5, "seq": 1},
    {"x": bytes(8), "id": 7, "embedder": "second"},
    {"x": numpy_map([[1, 2], [3, 4]]), "ids": [1, 2], "truths": [False, 3], "metas": [None, 1]},
    {"x": [[1, 2], [3, 4]], "ids": ["a", "b"]},
    {"x": numpy_map([1.0, 2.0]), "seq": 2},
    {"id": "a", "truth": False},
]
KEYS = ["x", "id", "ids", "truth", "truths", "meta", "metas", "ts", "seq", "embedder"]


@pytest.mark.filterwarnings("error")
@given(st.lists(mangled(SOUND, KEYS) | st.binary(max_size=40), max_size=4), st.binary(max_size=4))
def test_fuzzed_input_is_accounted_for_and_harms_no_neighbour(bodies, topic):
    rig = Rig(shadow=small_model(embedder="second"))
    for body in bodies:
        rig.send_frames([topic, body])
    rig.send("neighbour", id="last", x=[10, 0])

    status = rig.drain()

    assert balanced(status)
    assert (rig.column("ids")[-1], rig.column("labels")[-1]) == ("last", "bee")
    encoder = Encoder("run")
    encoder.set_subscribed(b"", True)
    assert all(msgpack.unpackb(body)["v"] == 1 for _, body in encoder.encode(rig.events, 0.0))
    assert msgpack.packb(status)


ARRIVALS = st.tuples(
    st.sampled_from([[], [b"a"], [b"a"], [b"b"], [b"default"], [b"\xff"], [b"a", b"b"]]),
    mangled(SOUND, KEYS) | st.sampled_from([msgpack.packb(body) for body in SOUND]),
    st.integers(1, 3),
)


@given(st.lists(ARRIVALS, max_size=8))
def test_gathering_lone_vectors_into_bursts_changes_nothing(arrivals):
    messages = [[*topic, body] for topic, body, times in arrivals for _ in range(times)]
    one_by_one, gathered = Rig(), Rig()
    for frames in messages:
        one_by_one.send_frames(frames)
    for message in decode_all(messages, 1 << 24):
        gathered.engine.admit(message, gathered.now)

    def outcome(rig):
        status = rig.drain()
        given_ids = [None if str(i).startswith("run-") else i for i in rig.column("ids")]
        echoes = [rig.column(c) for c in ("stamps", "metas")]
        rows = zip(rig.column("sources"), given_ids, rig.column("ratios"), *echoes, strict=True)
        errors = sorted((e.source, e.code) for e in rig.events if isinstance(e, BadInput))
        totals = counts(status, "received", "invalid", "invalid_rows", "missed", "feedback")
        return sorted(rows, key=lambda row: row[0]), errors, totals

    assert outcome(gathered) == outcome(one_by_one)


def test_interleaved_sources_each_become_one_burst():
    bodies = [msgpack.packb({"x": [0, 0], "seq": seq}) for seq in range(100)]
    messages = [[source, body] for body in bodies for source in (b"a", b"b")]

    bursts = [(m.source, m.left, m.seq) for m in decode_all(messages, 1 << 24)]

    assert bursts == [("a", 100, 0), ("b", 100, 0)]
