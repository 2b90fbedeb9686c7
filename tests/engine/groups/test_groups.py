import gc
import io
import weakref
from collections import Counter

import msgpack
import numpy as np
import pytest

from osnnd.config import schema
from osnnd.errors import Refused
from osnnd.model import FitOptions, edits, fit
from osnnd.model.edits.erasure import Outline, trace
from osnnd.store.snapshots import read_snapshot, write_snapshot
from osnnd.wire.codec.echo import pack_with_echoes
from osnnd.wire.commands import Enroll
from osnnd.wire.events import GroupFormed, Results
from osnnd.wire.fields import Named
from tests.engine.rig import Rig
from tests.engine.world import draw, world_model
from tests.support import small_model

EAST, WEST = np.array([500.0, -300.0]), np.array([-400.0, -420.0])


def visit(rig, centre, names, source="cam", **body):
    """Sightings of one stranger, a little apart."""
    for name in names:
        x = centre + np.random.default_rng(len(rig.events)).normal(0, 0.1, 2)
        rig.send(source, id=name, x=x.tolist(), **body)
        rig.drain()


def announced(rig):
    return [e.body() for e in rig.events if isinstance(e, GroupFormed)]


def alert_groups(rig):
    return [group for e in rig.events if isinstance(e, Results) for group in e.groups or ()]


def listed(rig):
    return {g["group"]: [m["id"] for m in g["members"]] for g in rig.buffer.listing()}


def marks(rig):
    return [(g["nearest"], g["probably_known"]) for g in rig.buffer.listing()]


def picked(rig, **keys):
    return rig.engine.pick(Enroll(**{"class": "new"}, **keys), rig.now)


def review(rig):
    groups = rig.buffer.groups
    slots = groups.stale()
    groups.pool.judge(slots, groups.model, groups.model.search(groups.pool.vectors[slots]))


def test_a_group_is_announced_once_and_later_members_carry_its_id():
    rig = Rig()
    visit(rig, EAST, range(4), meta={"photo": b"\0"}, ts=7)
    visit(rig, WEST, ["other"])
    assert announced(rig) == []

    rig.wait(60)
    visit(rig, EAST, range(4, 8), source="gate")

    (news,), (group,) = announced(rig), rig.buffer.listing()
    assert (news["size"], [member["id"] for member in news["members"]]) == (5, [0, 1, 2, 3, 4])
    first, *_, last = msgpack.unpackb(pack_with_echoes(news))["members"]
    assert first == {"source": "cam", "id": 0, "ts": 7, "meta": {"photo": b"\0"}}
    assert last == {"source": "gate", "id": 4, "ts": None, "meta": None}
    assert alert_groups(rig) == [None] * 5 + [news["group"]] * 4
    assert (group["size"], len(group["members"]), group["nearest"]) == (8, 8, "bee")
    assert (group["first_seen"], group["last_seen"]) == (1_000, 1_060)
    assert not group["probably_known"]


@pytest.mark.parametrize(
    ("metric", "unit", "offset"),
    [("euclidean", 1e-60, 0), ("euclidean", 1, 1e10), ("manhattan", 1e60, 0), ("cosine", 1, 0)],
)
def test_groups_are_pure_in_any_units(metric, unit, offset):
    random = np.random.default_rng(0)
    (rows, labels), (x, y) = draw(random, 400, 0), draw(random, 600, 0.5)
    rows, x = (vectors.astype(float) * unit + offset for vectors in (rows, x))
    rig = Rig(fit(rows, labels, FitOptions(0.8, metric))[0])

    rig.send(ids=list(range(600)), x=x.tolist())
    rig.drain()

    classes = [Counter(y[row] for row in rows) for rows in listed(rig).values()]
    leaders = {group.most_common(1)[0][0] for group in classes}
    assert leaders <= {f"c{n}" for n in range(40, 60)}
    assert len(leaders) >= 18
    assert sum(max(group.values()) for group in classes) > 0.92 * sum(map(Counter.total, classes))


def test_two_strangers_far_from_every_class_are_still_two():
    rig = Rig()
    for turn in range(6):
        visit(rig, EAST, [f"a{turn}"])
        visit(rig, EAST + 30, [f"b{turn}"])

    assert sorted({name[0] for name in names} for names in listed(rig).values()) == [{"a"}, {"b"}]


def test_groups_that_touch_are_nearby():
    rig = Rig()
    visit(rig, EAST, range(5))
    visit(rig, EAST + 2.2, range(5))
    assert [group["nearby"] for group in rig.buffer.listing()] == [[], []]

    visit(rig, EAST + 1.1, ["between"])

    first, second = rig.buffer.listing()
    assert (first["nearby"], second["nearby"]) == ([second["group"]], [first["group"]])


def test_a_group_is_marked_as_known_only_once_the_model_accepts_it():
    rig = Rig(small_model(threshold=0.3))
    visit(rig, np.array([3.0, 0.0]), range(5))
    assert marks(rig) == [("ant", False)]

    rig.install(small_model(threshold=0.8))
    review(rig)

    assert marks(rig) == [("ant", True)]


@pytest.mark.parametrize("classes", [1, 2])
def test_small_steps_do_not_lead_a_group_from_one_thing_to_the_next(classes):
    model = edits.blank_model("euclidean", 0.8)
    for place in range(classes):
        model = edits.enrolled(model, str(place), np.array([[0, 0, place], [2, 0, place]]))
    rig, angles = Rig(model), np.linspace(0, 6, 400)

    rig.send(
        ids=list(range(400)), x=(20 * np.c_[np.cos(angles), np.sin(angles), 0 * angles]).tolist()
    )
    rig.drain()

    widths = [np.ptp(angles[rows]) for rows in listed(rig).values()]
    assert max(widths) < 2 < 5 < sum(widths)


def test_groups_expire_or_are_dropped_and_their_ids_never_return():
    rig = Rig(groups=schema.Groups(keep_seconds=100))
    visit(rig, EAST, range(5))
    rig.buffer.drop(announced(rig)[0]["group"])
    visit(rig, EAST, range(5))
    rig.wait(60)
    visit(rig, EAST, ["late"])

    rig.wait(60)
    assert list(listed(rig).values()) == [["late"]]
    rig.wait(60)
    visit(rig, EAST, range(5))

    assert len({news["group"] for news in announced(rig)}) == 3
    with pytest.raises(Refused, match="no group"):
        rig.buffer.drop(announced(rig)[0]["group"])


def test_nothing_is_kept_when_groups_are_off():
    rig = Rig(groups=schema.Groups(keep_seconds=0))
    visit(rig, EAST, range(6))

    assert (announced(rig), len(rig.buffer.groups.pool)) == ([], 0)
    with pytest.raises(Refused, match="No vector is kept"):
        picked(rig, members=[Named(None, "5")])


def test_without_time_vectors_are_skipped_and_that_is_said():
    rig = Rig()
    rig.has_time = False
    visit(rig, EAST, range(6))

    said = rig.drain()["groups"]
    assert (said["skipped"], said["sampling"], said["count"]) == (6, True, 0)
    rig.wait(60)
    assert not rig.drain()["groups"]["sampling"]


def test_a_rare_stranger_outlasts_a_flood_of_noise_and_a_stranger_who_stays():
    random = np.random.default_rng(2)
    rig = Rig(world_model(), groups=schema.Groups(max_vectors=200))
    rare, staying = 3 * random.normal(size=(2, 24))

    def send(centres):
        x = centres + 0.2 * random.normal(size=centres.shape)
        rig.send(ids=list(range(len(x))), x=x.astype("<f4").tobytes())
        return rig.drain()["groups"]

    send(np.tile(rare, (6, 1)))
    send(np.tile(staying, (2_000, 1)))
    assert send(30 * random.normal(size=(2_000, 24)))["kept"] <= 200
    send(rare[None])
    assert alert_groups(rig)[-1] == announced(rig)[0]["group"]

    many = send(np.repeat(30 * random.normal(size=(300, 24)), 5, axis=0))
    assert many["kept"] <= 200
    assert announced(rig)[-1]["group"] in listed(rig)


def test_kept_meta_is_bounded_in_bytes():
    rig = Rig()
    for _ in range(4):
        rig.send(ids=list(range(100)), x=[EAST.tolist()] * 100, metas=["m" * 60_000] * 100)

    assert 100 < rig.drain()["groups"]["kept"] <= (16 << 20) // 60_000


def test_groups_come_back_from_a_snapshot():
    rig, later = Rig(), Rig(small_model("ant bee cat dog"))
    visit(rig, EAST, range(5), meta=b"\0\0")
    write_snapshot(rig.buffer.groups.snapshot(), file := io.BytesIO())

    later.buffer.groups.restore(read_snapshot(io.BytesIO(file.getvalue()), "It"), later.now)

    assert later.buffer.listing() == rig.buffer.listing()
    visit(later, EAST, ["back"])
    assert (alert_groups(later), announced(later)) == ([announced(rig)[0]["group"]], [])


def test_an_enrolment_picks_groups_and_the_latest_vector_of_each_id():
    rig = Rig()
    visit(rig, EAST, range(5))
    for source, x in (("cam", [0, 1]), ("cam", [0, 2]), ("gate", [0, 3])):
        rig.send(source, id=7.0, x=x)
    rig.drain()
    group = list(listed(rig))

    both = picked(rig, group=group, members=[Named("cam", "7"), Named(None, "0")])
    assert [name.id for name in both.names] == ["0", "1", "2", "3", "4", "7"]
    assert both.vectors[-1].tolist() == [0, 2]
    assert len(picked(rig, group=group, exclude=[Named(None, "1")]).vectors) == 4
    for keys, said in (
        ({"members": [Named(None, "7")]}, "Name the source"),
        ({"members": [Named("gate", "0")]}, "No vector is kept"),
        ({"group": group, "exclude": [Named(None, "typo")]}, "Cannot exclude 'typo'"),
        ({"members": [Named(None, "0")], "exclude": [Named("cam", "0")]}, "every vector"),
    ):
        with pytest.raises(Refused, match=said):
            picked(rig, **keys)


def test_an_id_that_the_default_source_used_too_is_ambiguous():
    rig = Rig()
    for source, x in (("default", [0, 1]), ("gate", [0, 2])):
        rig.send(source, id=7, x=x)
    rig.drain()

    assert picked(rig, members=[Named("default", "7")]).vectors.tolist() == [[0, 1]]
    with pytest.raises(Refused, match="'default', 'gate'"):
        picked(rig, members=[Named(None, "7")])


def test_erasing_a_class_that_only_an_earlier_model_has_takes_its_later_sights():
    rig = Rig()
    active = rig.engine.served.active
    earlier = edits.enrolled(active, "eve", EAST + np.eye(2))
    visit(rig, np.array([-1e300, 0]), ["absurd"])
    visit(rig, EAST, range(5))
    visit(rig, EAST + 20, ["poor"])
    visit(rig, WEST, range(5))
    east, west = listed(rig)

    went = rig.edit(active, erased=trace("eve", Outline.of(active), [Outline.of(earlier, "eve")]))

    assert (list(listed(rig)), went) == ([west], {"unknowns_removed": 6, "groups_ended": [east]})


def test_recent_vectors_are_bounded_but_an_unknown_one_stays_longer():
    rig = Rig()
    visit(rig, EAST, ["stranger"])
    rig.send(ids=list(range(15_000)), x=np.zeros((15_000, 2), "<f4").tobytes())
    rig.drain()

    assert len(picked(rig, members=[Named(None, "stranger"), Named(None, "5000")]).vectors) == 2
    with pytest.raises(Refused, match="'0'"):
        picked(rig, members=[Named(None, "0")])


def test_groups_follow_enrolment_renaming_erasure_and_another_dimension():
    rig = Rig(small_model("ant bee cat dog"))
    for centre in (EAST, EAST + 30, WEST):
        visit(rig, centre, [f"{centre[0]:g}-{n}" for n in range(5)])
    first, twin, west = listed(rig)

    chosen = picked(rig, group=[first])
    rig.edit(
        model := edits.enrolled(rig.engine.served.active, "eve", chosen.vectors), enrolled=chosen
    )
    review(rig)
    assert marks(rig) == [("eve", True), ("ant", False)]

    rig.edit(model := edits.renamed(model, "eve", "ada"), renamed={"eve": "ada"})
    assert marks(rig)[0] == ("ada", True)

    went = rig.edit(edits.without_class(model, "ada"), erased=trace("ada", Outline.of(model), []))
    assert (list(listed(rig)), went) == ([west], {"unknowns_removed": 5, "groups_ended": [twin]})
    held, model = weakref.ref(model.rows), None
    gc.collect()
    assert held() is None
    assert rig.buffer.groups.pool.vectors.max() <= 0  # only the west is left
    assert not len(rig.buffer.recent)

    rig.install(small_model(dim=3))
    assert rig.drain()["groups"]["kept"] == 0
