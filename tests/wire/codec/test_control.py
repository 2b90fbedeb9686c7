import tracemalloc
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.errors import Refused
from osnnd.wire.codec.arrays import read_rows
from osnnd.wire.codec.control import decode_request, encode_reply
from osnnd.wire.commands import COMMANDS, Reload
from osnnd.wire.events import member_map
from tests.wire.codec.strategies import ANYTHING, mangled
from tests.wire.codec.test_inbound import EMPTY_MAPS, ENCODINGS


def request(**keys):
    return decode_request(msgpack.packb(keys))


def test_a_request_becomes_a_typed_value():
    assert request(cmd="reload", path="/m", deadline=5, data=None) == Reload(path="/m", deadline=5)


def test_a_models_bytes_are_not_copied():
    body = msgpack.packb({"cmd": "reload", "data": bytes(20_000_000), "force": True})

    tracemalloc.start()
    decoded = decode_request(body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (len(decoded.data), decoded.force) == (20_000_000, True)
    assert peak < 1e6


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "no `cmd`"),
        ({"cmd": "relaod"}, "Did you mean 'reload'"),
        ({"cmd": "reload", "paht": "/m"}, "Did you mean 'path'"),
        ({"cmd": "reload", "paht": None}, "Did you mean 'path'"),
        ({"cmd": "reload", "force": "yes"}, "reload.force"),
        ({"cmd": "reload", "data": "text"}, "bytes of a model"),
        ({"cmd": "reload", "data": b"", "path": "/m"}, "not both"),
        ({"cmd": "shadow", "stop": True, "path": "/m"}, "not both"),
        ({"cmd": "feedback", "items": [{"id": 1}]}, r"items\[0\] must have"),
        ({"cmd": "feedback", "items": [{}] * 50_001}, "at most 50,000"),
        ({"cmd": "explain"}, "id or track"),
        ({"cmd": "status", "deadline": float("nan")}, "deadline"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(keys, said):
    with pytest.raises(Refused, match=said):
        request(**keys)


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({}, "bad_request"),
        ({"cmd": None}, "unknown_command"),
        ({"cmd": "status", 5: 1, b"deadline": 1}, "bad_request"),
        ({"cmd": "status", "extra": "x" * 2_000_000}, "bad_request"),
        ({"cmd": "reload", "path": "x" * 2_000_000}, "too_large"),
        ({"cmd": "explain", "id": "é" * 129}, "too_large"),
        ({"cmd": "explain", "id": 1.5}, "bad_message"),
        ({"cmd": "feedback", "items": [5]}, "bad_message"),
        ({"cmd": "feedback", "items": {"id": 1, "truth": True}}, "bad_message"),
        ({"cmd": "feedback", "items": {"id": 1, "truth": "a", "more": 1}}, "bad_request"),
        ({"cmd": "remove", "row_ids": []}, "bad_request"),
        ({"cmd": "remove", "row_ids": [-1]}, "not_found"),
        ({"cmd": "merge", "from": ["a"] * 10_001, "to": "b"}, "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_has_the_code_of_its_cause(keys, code):
    with pytest.raises(Refused) as caught:
        decode_request(msgpack.packb(keys))

    assert caught.value.code == code


@pytest.mark.parametrize("key", ["class", "group", "members", "force", "other"])
def test_a_huge_array_is_refused_without_being_built(key):
    body = b"\x82\xa3cmd\xa6enroll" + msgpack.packb(key) + EMPTY_MAPS

    tracemalloc.start()
    with pytest.raises(Refused):
        decode_request(body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 5e6


def test_a_command_takes_plain_values_as_it_takes_msgpack():
    keys = {"items": [{"id": 7, "truth": 3.0, "source": None}], "deadline": None}

    assert COMMANDS["feedback"].from_keys(keys) == request(cmd="feedback", **keys)
    assert request(cmd="feedback", **keys).items == [("default", 7, "3")]


def test_a_reply_takes_numpy_scalars_and_names_that_are_not_utf8():
    member = member_map("cam", 1, None, msgpack.packb({"k": 1}))
    plain = {"source": "cam", "id": 1, "ts": None, "meta": {"k": 1}}

    for path, shown in ("a", "a"), ("\udcff", "?"):
        reply = encode_reply({"path": path, "share": np.float64(0.5), "member": member})
        assert msgpack.unpackb(reply) == {"ok": True, "path": shown, "share": 0.5, "member": plain}


SOUND = [{"cmd": name} for name in COMMANDS] + [{"cmd": "reload", "data": b"abc", "force": True}]
SOUND += [{"cmd": "feedback", "items": [{"source": "s", "id": 1, "truth": False}]}]
KEYS = sorted({"cmd", "other"}.union(*(kind.model_fields for kind in COMMANDS.values())))


@given(mangled(SOUND, KEYS))
def test_fuzzed_requests_are_understood_or_refused(body):
    try:
        assert decode_request(body).name in COMMANDS
    except Refused as refusal:
        reply = msgpack.unpackb(encode_reply(refusal))
        assert not reply["ok"]
        assert len(reply["message"]) < 2_000


def enrolment(**keys):
    return decode_request(msgpack.packb({"cmd": "enroll", "class": 7.0, **keys}))


def test_an_enrolment_names_groups_and_members_in_any_of_their_forms():
    listed = {"source": "cam", "id": 3.0, "ts": None, "meta": {"photo": 1}}
    request = enrolment(group="g1", members=[listed, "a"], exclude=4)

    assert (request.class_name, request.group) == ("7", ["g1"])
    assert (request.members, request.exclude) == ([("cam", "3"), (None, "a")], [(None, "4")])
    for keys in ({}, {"group": "g", "x": [1]}, {"x": [1], "exclude": [1]}, {"members": [{}]}):
        with pytest.raises(Refused):
            enrolment(**keys)


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_an_enrolment_takes_vectors_in_every_encoding(encode):
    x = np.arange(6).reshape(3, 2).tolist()
    packed = enrolment(x=encode(x)).x

    assert read_rows(packed, None, 2).tolist() == read_rows(packed, 3, None).tolist() == x
    with pytest.raises(Refused, match="features"):
        read_rows(packed, None, 4)


def features(kind, rows, dim):
    x = np.random.default_rng([rows, dim]).normal(size=(rows, dim))
    return {
        "encodings": 0.1 * x,
        "widened": np.float64(np.float32(x)),
        "readings": 1e4 * np.exp(x),
        "sparse": np.maximum(x, 0),
        "pixels": np.abs(50 * x).round(),
    }[kind]


@pytest.mark.parametrize("kind", ["encodings", "widened", "readings", "sparse", "pixels"])
@pytest.mark.parametrize(("rows", "dim"), [(1, 128), (5, 128), (3, 15)])
def test_float64_bytes_are_not_enrolled_as_float32(kind, rows, dim):
    x = features(kind, rows, dim)
    narrow = msgpack.packb(np.float32(x).tobytes())

    assert np.array_equal(read_rows(narrow, None, dim), np.float32(x))
    for sent, count, known_dim in [
        (x.tobytes(), None, dim),
        (x.tobytes(), rows, None),
        (x.tobytes(), rows, dim),
        ([row.tobytes() for row in x], None, None),
    ]:
        with pytest.raises(Refused, match="float64"):
            read_rows(msgpack.packb(sent), count, known_dim)


def test_float32_bytes_that_look_like_float64_pass_with_their_shape():
    x = np.float32([[1e18, 2], [2e18, 3]])

    assert np.array_equal(read_rows(msgpack.packb(x.tobytes()), 2, 2), x)


@given(ANYTHING, st.none() | st.integers(0, 3), st.none() | st.integers(1, 3))
def test_vectors_to_enrol_are_rows_or_a_refusal(x, count, dim):
    with suppress(Refused):
        rows = read_rows(msgpack.packb(x), count, dim)
        assert rows.ndim == 2
        assert rows.size
