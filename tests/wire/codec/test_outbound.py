import msgpack
from msgspec.structs import replace

from osnnd.wire.codec.outbound import Encoder
from osnnd.wire.events import BadInput, Results

META = {"photo": b"\0", "box": [1, 2.5]}
RESULTS = Results(
    model="m",
    ids=["a", 2.0],
    runs=[("a/b%", 1), ("cam", 1)],
    labels=["ant", None],
    nearest=["ant", "bee"],
    ratios=[0.1, 0.9],
    distances=[1.0, 9.0],
    scores=[0.2, 1.8],
    reasons=[None, "ambiguous"],
    runners_up=[None, "cat"],
    groups=[None, "g1"],
    stamps=[msgpack.packb(17), None],
    metas=[None, msgpack.packb(META)],
)


def published(encoder, *events):
    return {topic.decode(): msgpack.unpackb(body) for topic, body in encoder.encode(events, 5.0)}


def test_a_block_becomes_labels_alerts_and_a_batch():
    encoder = Encoder("run")
    encoder.set_subscribed(b"", True)
    header = {"v": 1, "run": "run", "time": 5.0, "seq": 1, "model": "m"}
    known = {"id": "a", "source": "a/b%", "label": "ant", "nearest": "ant", "ts": 17}
    unknown = {"id": 2.0, "source": "cam", "label": None, "nearest": "bee", "meta": META}
    unknown |= {"ratio": 0.9, "distance": 9.0, "score": 1.8}
    unknown |= {"reason": "ambiguous", "runner_up": "cat"}

    assert published(encoder, RESULTS) == {
        "label/a%2Fb%25/": {**header, **known, "ratio": 0.1, "distance": 1.0, "score": 0.2},
        "label/cam/": {**header, **unknown},
        "unknown/cam/": {**header, **unknown, "group": "g1"},
        "batch/": {
            **header,
            "ids": ["a", 2.0],
            "sources": ["a/b%", "cam"],
            "labels": ["ant", None],
            "nearest": ["ant", "bee"],
            "ratios": [0.1, 0.9],
            "distances": [1.0, 9.0],
            "scores": [0.2, 1.8],
            "reasons": [None, "ambiguous"],
            "runners_up": [None, "cat"],
            "metas": [None, META],
        },
    }


def test_events_are_counted_but_not_encoded_while_nobody_subscribes():
    encoder = Encoder("run")
    assert published(encoder, RESULTS, RESULTS) == {}

    encoder.set_subscribed(b"label/cam/", True)
    assert {topic: body["seq"] for topic, body in published(encoder, RESULTS).items()} == {
        "label/cam/": 3
    }

    encoder.set_subscribed(b"label/cam/", False)
    assert published(encoder, RESULTS) == {}


def test_endless_sources_of_errors_neither_pile_up_nor_reset_other_topics():
    encoder = Encoder("run")
    errors = [BadInput(str(source), None, "bad_message", "") for source in range(10_001)]
    published(encoder, RESULTS, *errors)
    encoder.set_subscribed(b"", True)

    again = published(encoder, RESULTS, errors[-1], errors[0])

    assert [again[topic]["seq"] for topic in ("label/cam/", "error/10000/", "error/0/")] == [
        2,
        2,
        1,
    ]


def test_an_echo_keeps_the_senders_own_encoding():
    float32 = b"\xca\x3d\xcc\xcc\xcd"
    encoder = Encoder("run")
    encoder.set_subscribed(b"", True)

    messages = encoder.encode([replace(RESULTS, stamps=[float32] * 2, metas=[float32] * 2)], 5.0)

    assert [body.count(float32) for _, body in messages] == [2, 2, 2, 2]


def test_alerts_are_numbered_and_sent_without_a_subscriber_to_labels():
    encoder = Encoder("run")
    published(encoder, RESULTS)
    encoder.set_subscribed(b"unknown/", True)

    (alert,) = published(encoder, replace(RESULTS, groups=None)).values()

    assert (alert["id"], alert["seq"], alert["group"]) == (2.0, 2, None)
