"""Which events a receiver gets, and what becomes of a flood."""

import msgpack
import pytest

from osnnd.daemon.transports.notifying.backlog import Backlog
from osnnd.daemon.transports.notifying.health import Health
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.notifying.selection import Selection
from osnnd.wire.events import DriftReported, ModelSwapped
from tests.daemon.transports.notifying.rig import host, results, track


def bodies(messages, *keys):
    return [tuple(msgpack.unpackb(body).get(key) for key in keys) for _, body in messages]


def notification(event, prefix):
    return Notification.of(*Selection(host(), [prefix], 10).pick([event], 0))


def test_events_are_picked_by_prefix_label_and_kind():
    prefixes = ["track/door/", "lab", "model/"]
    selection = Selection(host(), prefixes, 99, only_unknown=True, kinds=["verdict"])
    tracks = [track(), track("ant"), track(kind="end"), track(source="door2")]
    blocks = [results(["ant", "bee"]), results(["ant", None])]

    picked = selection.pick([*tracks, *blocks, ModelSwapped("b", "a", "reload")], 0)

    assert [topic for topic, _ in picked] == [b"track/door/", b"label/door/", b"model/"]
    assert bodies(picked, "seq") == [(1,), (4,), (1,)]


def test_a_flood_is_counted_without_being_encoded_and_crowds_out_no_other_topic(monkeypatch):
    selection = Selection(host(), ["label/", "track/"], per_minute=60)
    assert len(selection.pick([results(["ant"] * 100)], now=0)) == 60

    monkeypatch.delattr("osnnd.wire.codec.outbound.result_body")
    later = selection.pick([results(["ant", None] * 500, "yard"), track()], now=0.5)

    assert [topic for topic, _ in later] == [b"track/door/"]
    assert selection.summaries(now=1) == []
    assert bodies(selection.summaries(now=2), "topic", "count", "unknown", "sources") == [
        ("label/", 1_040, 500, {"yard": 1_000, "door": 40})
    ]


@pytest.mark.parametrize(("for_people", "singly"), [(True, 60), (False, 60 + 99)])
def test_a_lasting_flood_gives_people_only_summaries_and_programs_their_rate(for_people, singly):
    selection, sent, summaries = Selection(host(), ["unknown/"], 60, for_people), [], []

    for second in range(100):
        sent += selection.pick([results([None] * 100)], second)
        summaries += selection.summaries(second + 0.5)
    summaries += selection.summaries(102)

    assert (len(sent), len(summaries)) == (singly, 4)
    assert sum(count for (count,) in bodies(summaries, "count")) == 10_000 - singly
    assert len(selection.pick([results([None])], 110)) == 1


@pytest.mark.parametrize(("for_people", "sent"), [(True, 20), (False, 1_000)])
def test_programs_get_every_track_that_a_stop_ends(for_people, sent):
    selection = Selection(host(is_stopping=True), ["track/"], 20, for_people)

    assert len(selection.pick([track(kind="end", track=n) for n in range(1_000)], 0)) == sent


def test_a_backlog_drops_its_oldest_by_number_bytes_and_age():
    backlog = Backlog(keep_seconds=10)

    backlog.add(Notification(str(n), "track", n, b"{}") for n in range(10_002))
    assert (next(iter(backlog)).id, backlog.dropped) == ("2", 2)
    backlog.expire(now=10_009)
    assert [one.id for one in backlog] == ["9999", "10000", "10001"]
    backlog.add(Notification(name, "track", 10_009, bytes(30 << 20)) for name in "abc")
    assert ([one.id for one in backlog], backlog.dropped) == (["b", "c"], 10_003)


@pytest.mark.parametrize(
    ("event", "prefix", "is_kept"),
    [
        (track("cat"), "track/", False),
        (results([None, "cat"]), "batch/", False),
        (track(nearest="cat"), "track/", True),
        (track("ant", "change", previous="cat"), "track/", True),
        (DriftReported({"worst_classes": [{"class": "cat"}]}), "drift/", True),
    ],
)
def test_an_erased_name_leaves_an_event_or_takes_the_event_with_it(event, prefix, is_kept):
    before = notification(event, prefix)

    after = before.without("cat".__eq__)

    assert b"cat" in before.data
    assert after == (
        before._replace(data=before.data.replace(b'"cat"', b"null")) if is_kept else None
    )


def test_pauses_start_at_a_second_and_double_up_to_a_bound():
    health = Health("webhook-1", "http://127.0.0.1")

    for least in (1, 2, 4, 8, 16, 32, *[60] * 2_000):
        health.failed("it answered 500")
        assert least <= health.pause(60) <= 1.25 * least
