"""Pictures have room of their own, and go when their vectors do."""

import base64
import time
from contextlib import closing

import msgpack
import numpy as np
import pytest

from osnnd.client import Control
from osnnd.config.schema import Config
from osnnd.daemon.journal import Journal
from osnnd.daemon.pictures import Pictures
from osnnd.store.backup import restore
from osnnd.store.journal import Query
from osnnd.wire.events import PicturesMoved, Sent, TrackJudged
from osnnd.wire.pictures import key_of
from tests.support import FAR

PNG = b"\x89PNG\r\n\x1a\n"


def photo(number, size=60_000):
    return {"image": b"\xff\xd8\xff" + np.random.default_rng(number).bytes(size), "n": number}


def test_more_pictures_than_memory_holds_cost_no_vector_and_come_back_when_enrolled(new_daemon):
    daemon = new_daemon(input__socket="pull").start()
    sender = daemon.sender()
    for number in range(400):
        sender.send(x=FAR if number % 2 else [-300, 500], id=number, meta=photo(number))
    status = daemon.status_when(lambda s: s["classified"] == 400 and s["pictures"]["bytes"])
    assert status["groups"]["kept"] == 400 - status["groups"]["skipped"] > 300
    daemon.stop()

    with Control(daemon.start().control) as control:
        groups = {group["members"][0]["id"] % 2: group for group in control.groups()["groups"]}
        first = groups[1]["members"][0]
        stored = daemon.state_dir / "pictures" / first["meta"]["image"]["stored"]
        assert first["meta"]["n"] == first["id"]
        control.backup(daemon.folder / "backup")
        control.enroll("dana", group=groups[1]["group"])
        assert control.rows("dana", limit=1)["rows"][0]["meta"] == photo(first["id"])
        control.erase("dana")

    assert not stored.exists()
    assert (stored.parent / groups[0]["members"][0]["meta"]["image"]["stored"]).exists()
    restore(daemon.folder / "backup", daemon.folder / "restored")
    with closing(Pictures(daemon.folder / "restored", set)) as pictures:
        assert pictures.read(stored.name) == ("image/jpeg", photo(first["id"])["image"])


@pytest.mark.parametrize(
    ("image", "media_type"),
    [
        (PNG, "image/png"),
        (b"RIFF\n\0\0\0WEBPVP8", "image/webp"),
        ("data:image/svg+xml;base64," + base64.b64encode(PNG).decode(), "image/png"),
        ("data:image/png;base64," + base64.b64encode(b"<svg/>").decode(), None),
        ("data:image/png;base64,é", None),
        (b"GIF89a", None),
        ({"stored": "../state.sqlite"}, None),
        (7, None),
    ],
)
def test_only_three_raster_types_are_pictures_and_only_until_an_erasure(folder, image, media_type):
    with closing(Pictures(folder, set)) as pictures:
        key = pictures.key_for({"image": image})
        assert (key and pictures.read(key).media_type) == media_type

        pictures.erase(bool).result()
        assert pictures.read(key or "../state.sqlite") is None


def test_the_store_is_bounded(folder, monkeypatch):
    monkeypatch.setattr("osnnd.daemon.pictures.MOST_STORED_BYTES", 200_000)
    metas = [msgpack.packb(photo(number)) for number in range(5)]
    with closing(Pictures(folder, lambda: set(map(key_of, metas)))) as pictures:
        pictures.send([PicturesMoved(metas)])

    assert len([*(folder / "pictures").iterdir()]) == 3
    assert pictures.dropped() == {"pictures": 2}


def test_a_full_journal_drops_old_pictures_before_it_drops_entries(folder):
    now = time.time()
    with closing(Journal(Config(state_dir=folder, journal={"max_bytes": 1_000_000}))) as journal:
        for track in range(200):
            best, at = Sent(track, None, msgpack.packb(photo(track, 20_000))), now + track
            journal.send([TrackJudged("end", "door", track, None, None, 1, 9, at, at, "m", best)])
        query = Query(0, (np.inf, 0), None, None, None, 1_000)
        found = journal.writer.submit(lambda file: [*file.find(query)]).result()

    has_picture = [bool(entry.pictured) for _, entry in found]
    assert len(found) == 200
    assert has_picture == sorted(has_picture, reverse=True)
    assert 25 < sum(has_picture) < 50
    assert msgpack.unpackb(found[-1][1].body)[-1] == {"n": 0}
