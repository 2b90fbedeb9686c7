"""Tracks and the journal on a real daemon."""

import csv
import io
import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from osnnd.client import Classifier, Control, Publisher
from osnnd.config.schema import Config
from osnnd.daemon.commands.journal import _page
from osnnd.daemon.journal import Journal
from osnnd.errors import Refused
from osnnd.store.backup import restore
from osnnd.store.journal import Query
from osnnd.wire.events import Alarm, AlarmRaised, Results, Sent, TrackJudged
from tests.support import CENTRES, FAR, balanced


def visits(daemon, **keys):
    entries = daemon.ask("journal", **keys)["entries"]
    return [(entry["track"], entry["label"]) for entry in entries if entry["kind"] == "track"][::-1]


def come(daemon, places, source="door"):
    ended = daemon.ask("status")["tracks"]["ended"] + len(places)
    with Publisher(daemon.input, source) as publisher:
        for track, x in places.items():
            for frame in range(5):
                publisher.send(x, f"{track}.{frame}", track=track, meta=f"photo of {track}")
            publisher.end(track)
    return daemon.status_when(lambda status: status["tracks"]["ended"] == ended)


def test_a_visit_is_told_kept_and_open_to_truth_after_a_stop(new_daemon):
    daemon = new_daemon(request__bind=["ipc://ask.sock"], tracks__idle_seconds=3600).start()
    labels, tracks = daemon.listener("label/"), daemon.listener("track/")

    assert come(daemon, {7: CENTRES["ant"]})["missed"] == 0
    verdict, end = tracks.take(2)
    assert labels.next()["track"] == 7
    assert (verdict["topic"], verdict["kind"], verdict["frames"]) == ("track/door/", "verdict", 3)
    assert end["best"] == {"id": "7.0", "ts": None, "meta": "photo of 7"}
    (entry,) = daemon.ask("journal")["entries"]
    shared = end.keys() - {"topic", "v", "run", "seq", "time", "kind"}
    assert {key: entry[key] for key in shared} == {key: end[key] for key in shared}

    with Classifier(daemon.request, "=yard") as classifier:
        assert classifier.classify_batch([FAR, FAR], tracks=["open"] * 2)[0].track == "open"
        classifier.classify(CENTRES["cat"], track="asked")
        assert classifier.end("asked") == []
    assert [(body["track"], body["label"]) for body in tracks.take(2)] == [("asked", "cat")] * 2
    assert balanced(daemon.ask("status"))
    daemon.stop()
    assert [(body["kind"], body["label"]) for body in tracks.take(2)] == [
        ("verdict", None),
        ("end", None),
    ]

    daemon.configure(tracks__idle_seconds=0.1)
    daemon.start().ctl("feedback", "--track", "7", "ant", "--source", "door")
    assert "7.0 stands for it" in daemon.ctl("explain", "--track", "7", "--source", "door").stdout
    daemon.ctl("enroll", "=1+1", "--track", "open")
    daemon.sender().send("door", x=CENTRES["bee"], track=8)
    assert daemon.status_when(lambda status: status["tracks"]["ended"])["drift"]["aks"] == 1
    rows = [*csv.DictReader(io.StringIO(daemon.ctl("journal", "--csv", "--since", "2h").stdout))]
    assert [(row["source"], row["label"]) for row in rows] == [
        *(("door", "bee"), ("", ""), ("'=yard", "cat"), ("'=yard", "'=1+1"), ("door", "ant"))
    ]
    assert "enroll =1+1" in daemon.ctl("journal").stdout
    assert (
        json.loads(daemon.ctl("journal", "--until", "2020-01-01", "--json").stdout)["entries"] == []
    )


def test_the_journal_follows_the_classes_and_forgets_an_erased_one(new_daemon):
    daemon = new_daemon(groups__min_size=3).start()
    come(daemon, {1: CENTRES["ant"], 2: CENTRES["bee"], 3: FAR, 4: FAR, 5: FAR, 6: FAR})
    come(daemon, {7: [-300, 500]}, "yard")
    group = daemon.ask("groups")["groups"][0]["group"]
    strangers = [(track, None) for track in (3, 4, 5, 6)]
    assert visits(daemon, group=group) == strangers
    assert visits(daemon, unknown=True, source="yard") == [(7, None)]

    with Control(daemon.control) as control:
        control.enroll("Wrong", group=group, exclude=[{"track": 4}])
        assert visits(daemon, **{"class": "Wrong"}) == [(track, "Wrong") for track in (3, 5, 6)]
        control.rollback()
        assert visits(daemon, unknown=True, source="door") == strangers
        control.enroll("Dana", track=[3, 5, 6], source="door")
        control.rename("Dana", "Slip")
        control.rollback()
        control.merge("bee", "ant")
        assert visits(daemon, **{"class": "ant"}) == [(1, "ant"), (2, "ant")]
        control.rollback()
        control.rename("Dana", "Zephyrine")
        assert [label for _, label in visits(daemon)][:4] == ["ant", "bee", "Zephyrine", None]
        control.backup(daemon.folder / "backup")

        daemon.sender().send("door", x=[FAR] * 3, ids=[1, 2, 3], track="open")
        daemon.status_when(lambda status: status["tracks"]["open"])
        assert b"Zephyrine" in daemon.stored_bytes()
        assert control.erase("Zephyrine")["not_deleted"] == []
    daemon.stop(signal.SIGKILL)

    assert not [
        word
        for word in (b"Zephyrine", b"photo of 3", b"photo of 4")
        if word in daemon.stored_bytes()
    ]
    assert visits(daemon.start(), since="1h") == [(1, "ant"), (2, "bee"), (7, None)]
    assert daemon.ask("journal", cursor="x")["code"] == "bad_request"
    restore(daemon.folder / "backup", daemon.folder / "restored")
    with closing(Journal(Config(state_dir=daemon.folder / "restored"))) as journal:
        assert len(read(journal, label="Zephyrine")["entries"]) == 3


def test_a_visit_with_the_wrong_name_follows_its_enrolment_and_goes_with_that_class(new_daemon):
    daemon = new_daemon().start()
    beside_ant = [x + 0.01 for x in CENTRES["ant"]]
    come(daemon, {1: CENTRES["ant"], 2: beside_ant})
    come(daemon, {2: CENTRES["ant"]}, "yard")

    with Control(daemon.control) as control:
        control.enroll("Dana", track=2, source="door", force=True)
        assert visits(daemon) == [(1, "ant"), (2, "Dana"), (2, "ant")]
        control.rollback()
        assert visits(daemon) == [(1, "ant"), (2, "ant"), (2, "ant")]
        control.enroll("Dana", track=2, source="door", force=True)
        control.erase("Dana")

    assert visits(daemon, source="door") == [(1, "ant")]


def ended(track, at, meta=None):
    best = Sent(track, None, meta)
    return TrackJudged("end", "door", track, "ant", "ant", 0.5, 9, at, at, "m", best)


def read(journal, label=None, before=(float("inf"), 0), limit=10_000):
    query = Query(0, before, None, label, None, limit + 1)
    return journal.writer.submit(lambda file: _page(file, query)).result()


def opened(folder, **settings):
    return closing(Journal(Config(state_dir=folder, journal=settings)))


@pytest.mark.parametrize(
    ("keep", "kept"),
    [
        ("nothing", []),
        ("tracks", ["alarm", "track"]),
        ("unknown", ["alarm", "vector", "track"]),
        ("all", ["alarm", "vector", "vector", "track"]),
    ],
)
def test_keep_chooses_the_entries(folder, keep, kept):
    none = [None] * 3
    results = Results(
        "m", [1, 2, 3], [("door", 3)], ["ant", None, None], *[none] * 8, [None, None, 9]
    )
    alarm = AlarmRaised(Alarm("aks", None, 0.5, 0.9, "baseline", 1.0, False), "m")
    with opened(folder, keep=keep) as journal:
        journal.send([ended(9, time.time() - 1), results, alarm])

        assert [entry["kind"] for entry in read(journal)["entries"]] == kept
    assert (folder / "journal.sqlite").exists() == bool(kept)


def test_pages_miss_nothing_and_repeat_nothing_among_entries_of_one_moment(folder):
    now, tracks, before = time.time(), [], (float("inf"), 0)
    with opened(folder) as journal:
        journal.send([ended(track, now + track // 7) for track in range(20)])
        while before:
            page = read(journal, before=before, limit=5)
            tracks += [bytes(entry["track"])[0] for entry in page["entries"]]
            before = page["cursor"] and tuple(map(float, page["cursor"].split("/")))

    assert tracks == [*range(20)][::-1]


def test_the_journal_is_bounded_in_size_and_in_age(folder):
    now, picture = time.time(), b"\xc5\x03\xe8" + bytes(1_000)
    with opened(folder, max_bytes=100_000, keep_seconds=1_000.0) as journal:
        journal.send([ended("old", now - 2_000), ended("new", now - 900)])
        assert len(read(journal)["entries"]) == 1
        for track in range(300):
            journal.send([ended(track, now + track, picture)])
        kept = read(journal)["entries"]

    assert 50_000 < (folder / "journal.sqlite").stat().st_size <= 100_000
    assert kept[0]["time"] == now + 299
    assert journal.status()["journal"]["pushed_out"] == 301 - len(kept)


def test_a_damaged_file_costs_only_the_journal_and_a_newer_one_is_refused(folder):
    (path := folder / "journal.sqlite").write_bytes(b"not a database" * 100)
    with opened(folder) as journal:
        journal.send([ended(1, time.time())])
        assert journal.erase(bool).result() == [str(path)]
        assert journal.dropped()["journal"] == 1
        assert "move the file away" in journal.status()["journal"]["error"]
        path.unlink()
        journal.send([ended(2, time.time())])
        assert len(read(journal)["entries"]) == 1
        assert journal.status()["journal"]["error"] is None

    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(Refused, match="journal format version 2"):
        opened(folder)
