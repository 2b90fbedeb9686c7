import json
import pickle
import tracemalloc

import msgpack
import numpy as np
import pytest

from osnnd.limits import DEFAULT_MESSAGE_BYTES
from osnnd.wire.codec.coalescing import decode_all
from osnnd.wire.codec.inbound import decode
from osnnd.wire.messages import Rejected
from tests.wire.codec.strategies import UNDEFINED


def numpy_map(array):
    array = np.asarray(array)
    keys = b"nd", b"type", b"kind", b"shape", b"data"
    return dict(zip(keys, (True, array.dtype.str, b"", array.shape, array.tobytes()), strict=True))


def decoded(body, topic=b"cam", limit=DEFAULT_MESSAGE_BYTES):
    return decode([topic, body if isinstance(body, bytes) else msgpack.packb(body)], limit)


def faults(message, dim=2):
    """Each bad row's id and code."""
    if isinstance(message, Rejected):
        found = message.refuse(message.left, message.reason)
    else:
        found = message.take(message.left, dim).faults
    return [(fault.id, fault.reason.code) for fault in found]


def nested(levels):
    return [nested(levels - 1)] if levels else 1


ENCODINGS = {
    "numbers": lambda x: x,
    "bytes": lambda x: np.array(x, "<f4").tobytes(),
    "numpy": numpy_map,
    "numpy half": lambda x: numpy_map(np.float16(x)),
    "numpy big-endian": lambda x: numpy_map(np.array(x, ">i2")),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_each_encoding_carries_vectors_and_batches(encode):
    vector = decoded({"x": encode([1, 2.0]), "id": "a", "extra": {1: 2}})
    batch = decoded({"x": encode([[1, 2], [3, 4], [5, 6]]), "ids": [7, 8.0, None]})

    assert vector.take(1, 2).x.tolist() == [[1, 2]]
    first, rest = batch.take(1, 2), batch.take(2, 2)
    assert (first.ids, first.x.tolist()) == ([7], [[1, 2]])
    assert (rest.ids, rest.x.tolist(), batch.left) == ([8.0, None], [[3, 4], [5, 6]], 0)


def test_a_large_batch_is_read_in_pieces():
    x = np.random.default_rng(0).normal(size=(30_000, 3)).astype("<f4")
    batch = decoded({"x": x.tobytes(), "ids": [str(i) for i in range(30_000)], "seq": 4})

    pieces = [batch.take(1_000, 3) for _ in range(30)]

    assert batch.seq == 4
    assert np.array_equal(np.concatenate([piece.x for piece in pieces]), x)
    assert pieces[-1].ids[-1] == "29999"


def test_the_source_is_default_without_a_topic():
    body = msgpack.packb({"x": [1, 2]})

    assert decode([body], 99).source == decode([b"", body], 99).source == "default"


def test_truths_become_class_names():
    batch = decoded({"x": [[0]] * 5, "ids": [0] * 5, "truths": ["a", 7, 7.0, False, None]})

    assert batch.take(5, 1).truths == ["a", "7", "7", False, None]


def in_each_form(**keys):
    """The keys in a lone vector by either route, for a whole batch, and for each of its rows."""
    lone, batch = msgpack.packb({"x": [1, 2], **keys}), {"x": [[1, 2]], "ids": [1]}
    per_row = {f"{key}s": [keys[key]] for key in keys.keys() & {"truth", "meta", "id"}}
    others = {key: value for key, value in keys.items() if f"{key}s" not in per_row}
    return [
        decoded(lone),
        *decode_all([[lone]], DEFAULT_MESSAGE_BYTES),
        decoded(batch | keys),
        decoded(batch | others | per_row),
    ]


@pytest.mark.parametrize(
    ("sent", "meant"),
    [(" Zoe\u0308\u00a0B\0", "Zo\u00eb B"), ("", None), (" \0", None), (UNDEFINED, None)],
)
def test_a_truth_has_one_spelling_and_a_blank_one_is_absent(sent, meant):
    assert [m.take(1, 2).truths for m in in_each_form(truth=sent)] == [[meant]] * 4
    said = getattr(decoded({"id": 1, "truth": sent}), "said", [])
    assert [truth for _, _, truth in said] == [meant] * (meant is not None)


@pytest.mark.parametrize("blank", ["", " ", UNDEFINED])
def test_a_blank_embedder_is_absent(blank):
    assert [message.embedder for message in in_each_form(embedder=blank)] == [None] * 4


@pytest.mark.parametrize("key", ["id", "seq", "ts", "meta", "truths", "metas"])
def test_undefined_is_absent(key):
    for message in in_each_form(**{key: UNDEFINED}):
        rows = message.take(1, 2)
        assert (rows.faults, rows.stamps, rows.metas, message.seq) == ([], [None], [None], None)


@pytest.mark.parametrize("key", ["meta", "ts"])
@pytest.mark.parametrize("value", [{b"k": 1}, {"a": [{b"k" * 300: 1}]}])
def test_bytes_are_refused_as_keys_of_an_echo(key, value):
    assert [faults(m)[0][1] for m in in_each_form(**{key: value})] == ["bad_message"] * 4
    assert [faults(m) for m in in_each_form(**{key: {"k": b"bytes"}})] == [[]] * 4


@pytest.mark.parametrize("sent", [b"\xca\x3d\xcc\xcc\xcd", b"\xce\0\0\0\5", b"\xd9\1a"])
def test_an_echo_keeps_the_senders_own_encoding(sent):
    body = b"\x83\xa1x\x92\1\2\xa2ts%b\xa4meta\x91%b" % (sent, sent)

    (batch,) = decode_all([[body], [body]], 999)

    rows = batch.take(2, 2)
    assert (rows.stamps, rows.metas) == ([sent] * 2, [b"\x91" + sent] * 2)


def test_a_batchs_truth_and_meta_fill_the_rows_without_their_own():
    batch = {"x": [[0]] * 3, "ids": [1, 2, 3], "truth": "a", "meta": 1}

    rows = decoded({**batch, "truths": [None, False, "b"], "metas": [2, None, None]}).take(3, 1)

    assert (rows.truths, rows.metas) == (["a", False, "b"], [b"\2", b"\1", b"\1"])
    assert faults(decoded({**batch, "meta": "m" * 400}, limit=999))[0] == (1, "too_large")


def test_a_bad_row_costs_only_that_row():
    rows = [
        ("good", [1, 2], None, None),
        ("short", [1], None, None),
        ("text", [1, "2"], None, None),
        ("true", [1, 2], True, None),
        ("deep", [1, 2], None, nested(33)),
        ("keys", [1, 2], None, {1: 2}),
        (1.5, [1, 2], None, None),
        ("last", [3, 4], "a", {"k": 1}),
    ]
    columns = dict(zip(("ids", "x", "truths", "metas"), zip(*rows, strict=True), strict=True))

    taken = decoded(columns).take(8, 2)

    assert (taken.ids, taken.x.tolist()) == (["good", "last"], [[1, 2], [3, 4]])
    assert (taken.truths, taken.metas) == ([None, "a"], [None, msgpack.packb({"k": 1})])
    assert [f.id for f in taken.faults] == ["short", "text", "true", "deep", "keys", None]


@pytest.mark.parametrize(
    "body",
    [
        {"x": b"12345"},
        {"x": [[1, 2]] * 3},
        {"x": numpy_map([[1, 2]])},
        {"x": [[1, 2]] * 2, "truths": ["a"]},
        {"x": [[1, 2]] * 2, "embedder": 5},
        {"x": [[1, 2]] * 2, "seq": -1},
        {"x": {**numpy_map([[1, 2]] * 2), b"type": "|O", b"kind": b"O"}},
        {"x": {**numpy_map([[1, 2]] * 2), b"shape": [2, 10**15]}},
        {"x": "text"},
        {},
    ],
)
def test_each_id_of_a_refused_batch_gets_its_error(body):
    assert faults(decoded({**body, "ids": ["a", 2]})) == [("a", "bad_message"), (2, "bad_message")]


@pytest.mark.parametrize(
    ("frames", "named"),
    [
        ([json.dumps({"x": [1]}).encode()], "send_json"),
        ([b"cam", b"[1, 2]"], "send_json"),
        ([pickle.dumps({"x": [1]})], "send_pyobj"),
        ([b'{"dtype": "float32", "shape": [2]}', bytes(8)], "send_array"),
        ([b"cam", b'{"dtype": "float32", "shape": [2]}', bytes(8)], "send_array"),
        ([b"cam", b"more", msgpack.packb({"x": [1]})], "too many frames"),
        ([b"\xff", msgpack.packb({"x": [1]})], "UTF-8"),
        ([b"cam"], "msgpack map"),
        ([b"cam", b""], "msgpack map"),
        ([b"cam", msgpack.packb({"x": [1]}) + b"\1"], "msgpack map"),
    ],
)
def test_common_mistakes_are_named(frames, named):
    assert named in decode(frames, 999).reason.message


def test_float64_bytes_are_recognised():
    (fault,) = decoded({"x": np.zeros(2).tobytes()}).take(1, 2).faults

    assert "float64" in fault.reason.message


LIMITS = {
    "id": (256, lambda n: {"id": "é" * (n // 2) + "a" * (n % 2)}),
    "embedder": (256, lambda n: {"embedder": "e" * n}),
    "truth": (1024, lambda n: {"truth": "t" * n}),
    "meta bytes": (65_536, lambda n: {"meta": "m" * (n - 3)}),
    "meta levels": (32, lambda n: {"meta": nested(n)}),
    "ts levels": (32, lambda n: {"ts": nested(n)}),
}


@pytest.mark.parametrize(("limit", "fields"), LIMITS.values(), ids=LIMITS)
def test_a_field_passes_at_its_limit_and_not_past_it(limit, fields):
    assert faults(decoded({"x": [1, 2], **fields(limit)})) == []
    assert faults(decoded({"x": [1, 2], **fields(limit + 1)})) == [(None, "too_large")]


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_the_limit_on_dimension(encode):
    assert faults(decoded({"x": encode([1.0] * 65_536)}), 65_536) == []
    assert faults(decoded({"x": encode([1.0] * 65_537), "id": 1})) == [(1, "too_large")]


def test_the_limits_on_source_and_message():
    body = msgpack.packb({"x": [1, 2], "id": 1})

    assert faults(decoded(body, b"s" * 256, len(body))) == []
    assert faults(decoded(body, b"s" * 257)) == [(1, "too_large")]
    assert faults(decoded(body, limit=len(body) - 1)) == [(1, "too_large")]


EMPTY_MAPS = b"\xdd" + (15_000_000).to_bytes(4) + b"\x80" * 15_000_000
BOMBS = {
    "empty maps": EMPTY_MAPS,
    "false length": b"\xdd\xff\xff\xff\xff\x01",
    "false bin": b"\xc6\xff\xff\xff\xff" + bytes(100_000),
    "deep": b"\x91" * 1_000_000 + b"\1",
}


@pytest.mark.parametrize("key", ["x", "id", "ids", "meta", "truth", "ts", "seq", "embedder"])
@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_is_refused_without_being_built(key, bomb):
    body = b"\x82" + msgpack.packb("x") + b"\x92\1\2" + msgpack.packb(key) + BOMBS[bomb]

    tracemalloc.start()
    message = decoded(body)
    refused = isinstance(message, Rejected) or message.take(1, 2).faults
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert refused
    assert peak < 5e6
