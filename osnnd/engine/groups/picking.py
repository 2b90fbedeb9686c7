"""Find the kept vectors that an enrolment names."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from osnnd.core.sampling import evenly
from osnnd.core.types import Floats, Ints
from osnnd.engine.groups.groups import Groups
from osnnd.engine.groups.recent_vectors import MOST_ROWS, RecentVectors
from osnnd.engine.stateful import Picked
from osnnd.engine.tracks.tracks import Tracks
from osnnd.errors import Refused, listing
from osnnd.model import Model
from osnnd.model.learning import Examples
from osnnd.model.segment import Note
from osnnd.model.space import distance_table
from osnnd.names import normal_name
from osnnd.wire.commands import Enroll
from osnnd.wire.fields import Named, NamedTrack, Sighting, as_text

_TRACK_FRAMES = 4  # that an enrolment takes
_MOST_TRACKS, _MOST_COMPARED = 100, 256
_USUAL_SHARE = 2 / 3  # of a track's frames; the others may be blurred, or show someone else


class _Row(NamedTuple):
    name: Named
    vector: Floats
    note: Note
    serial: int = 0
    sighting: Sighting | None = None  # unless it is just this vector
    episode: int = 0  # of a track that was named

    @property
    def seen_as(self) -> Sighting:
        return self.sighting or Sighting(self.name.source or "", self.name.id, None)


def pick(
    request: Enroll, groups: Groups, recent: RecentVectors, with_truth: Examples, tracks: Tracks
) -> Picked:
    members = groups.members()
    rows = [
        row
        for group_id in dict.fromkeys(request.group)
        for row in _pool_rows(groups, slots_of(group_id, members))
    ]
    grouped = {row.serial for row in rows}
    wanted = [
        *(member for member in request.members if isinstance(member, Named)),
        *(_named_by_truth(request, with_truth) if request.from_truth else ()),
    ]
    named = _by_id(wanted, groups, recent, with_truth)
    named += _by_track(request.tracks, groups, recent, tracks)
    rows += [row for row in named if row.serial not in grouped]
    kept = _without(request.exclude, rows)
    if request.serials is not None:
        kept = _without_serials(grouped - set(request.serials), kept)
    if len({len(row.vector) for row in kept}) > 1:  # as is possible before the first enrolment
        raise Refused("bad_dimension", "Those vectors differ in length. Name ones of one length.")
    names, vectors, notes, serials, _, episodes = zip(*kept, strict=True)
    seen = {row.seen_as for row in kept}
    left_out = {row.seen_as for row in rows} - seen
    return Picked(
        np.array(vectors),
        list(names),
        list(serials),
        request.group,
        list(notes),
        seen,
        left_out,
        set(episodes),
    )


def slots_of(group_id: str, members: dict[str, Ints]) -> Ints:
    if group_id not in members:
        raise Refused(
            "not_found",
            f"There is no group {group_id!r}; it may have been enrolled, dropped or too old. "
            "`osnnctl groups` lists those that there are.",
        )
    return members[group_id]


def _pool_rows(groups: Groups, slots: Ints) -> Iterable[_Row]:
    pool = groups.pool
    for slot, serial in zip(slots.tolist(), pool.facts["serial"][slots].tolist(), strict=True):
        member = pool.members[slot]
        note = Note(member.source, member.id, member.meta)
        name, sighting = Named(member.source, as_text(member.id)), member.sighting
        yield _Row(name, pool.vectors[slot], note, serial, sighting)


def _by_track(
    wanted: list[NamedTrack], groups: Groups, recent: RecentVectors, tracks: Tracks
) -> list[_Row]:
    if len(wanted) > _MOST_TRACKS:
        raise Refused("too_large", f"Name at most {_MOST_TRACKS} tracks a request.")
    pooled = (
        {row.sighting: row for row in _pool_rows(groups, groups.pool.slots())} if wanted else {}
    )
    return [
        row
        for name in dict.fromkeys(wanted)
        for row in _of_track(name, pooled, recent, tracks, groups.model)
    ]


def _of_track(
    name: NamedTrack,
    pooled: dict[Sighting | None, _Row],
    recent: RecentVectors,
    tracks: Tracks,
    model: Model,
) -> list[_Row]:
    """A few of its latest vectors. Once those have gone, the one that was kept for its group."""
    found = tracks.find(*name)
    if len(found) > 1:
        raise Refused(
            "bad_request",
            f"The track {name.track!r} was used by {listing(map(repr, found))}. Name the source.",
        )
    for source, summary in found.items():
        sighting = Sighting(source, as_text(summary.id), name.track)
        first = summary.first_number
        serial = kept.serial if (kept := pooled.get(sighting)) else 0
        rows = [
            _Row(
                Named(source, as_text(row_id)),
                x,
                Note(source, row_id, meta),
                serial,
                sighting,
                first,
            )
            for row_id, x, meta in recent.of_track(first)
        ]
        if rows:
            return _varied(rows, model)
        if kept:
            return [kept]
    raise Refused(
        "not_found",
        f"No vector is kept for the track {name.track!r}. Check the source. The latest "
        f"{MOST_ROWS:,} or so are kept, and one of an unknown track longer, as [groups] says.",
    )


def _varied(rows: list[_Row], model: Model) -> list[_Row]:
    """The most typical frame, and then each time the usual one that is least like those taken."""
    if len({len(row.vector) for row in rows}) > 1:
        return rows  # to be refused
    rows = [rows[place] for place in np.arange(len(rows))[evenly(len(rows), _MOST_COMPARED)]]
    vectors = np.array([row.vector for row in rows])
    table = distance_table(model, vectors, vectors)
    taken = [int(table.sum(axis=1).argmin())]
    usual = np.argsort(table[taken[0]], kind="stable")[: math.ceil(_USUAL_SHARE * len(rows))]
    for _ in range(_TRACK_FRAMES - 1):
        place = int(usual[table[taken][:, usual].min(axis=0).argmax()])
        if not (vectors[taken] == vectors[place]).all(axis=1).any():
            taken.append(place)
    return [rows[place] for place in sorted(taken)]


def _named_by_truth(request: Enroll, examples: Examples) -> list[Named]:
    wanted = normal_name(request.class_name)
    pairs = zip(examples.names, examples.notes, strict=True)
    named = [
        Named(note[0], as_text(note[1])) for name, note in pairs if normal_name(name) == wanted
    ]
    if not named:
        raise Refused(
            "not_found",
            f"No vector is kept whose truth is {request.class_name!r}. Only the latest are, "
            "while the daemon learns from truth, and until they are enrolled or it is reset. "
            "Check the name against `osnnctl status`, or send the truths again.",
        )
    return named


def _by_id(
    wanted: list[Named], groups: Groups, recent: RecentVectors, with_truth: Examples
) -> list[_Row]:
    """The latest vector under each name."""
    if not wanted:
        return []
    latest: dict[str, dict[str | None, _Row]] = {name.id: {} for name in wanted}
    for note, vector in zip(with_truth.notes, with_truth.vectors.astype(float), strict=True):
        if (text := as_text(note[1])) in latest:
            latest[text][note[0]] = _Row(Named(note[0], text), vector, Note(*note))
    for row in _pool_rows(groups, groups.pool.slots()):
        if row.name.id in latest:
            latest[row.name.id][row.name.source] = row
    pooled = {row.name: row for rows in latest.values() for row in rows.values()}
    for source, row_id, vector, meta in recent.oldest_first():
        if (text := as_text(row_id)) in latest:
            twin = pooled.get(name := Named(source, text))
            same = twin and np.array_equal(twin.vector, vector)
            own = _Row(name, vector, Note(source, row_id, meta))
            latest[text][source] = twin if twin and same else own
    found = [latest[name.id].get(name.source or _only_source(name, latest)) for name in wanted]
    if missing := [name.id for name, row in zip(wanted, found, strict=True) if not row]:
        raise Refused(
            "not_found",
            f"No vector is kept for the id(s) {listing(map(repr, missing))}. Check the source. "
            f"The latest {MOST_ROWS:,} or so are kept once they are answered, and unknown ones "
            "longer, as [groups] says.",
        )
    return list({row.name: row for row in found if row}.values())


def _only_source(name: Named, latest: dict[str, dict[str | None, _Row]]) -> str | None:
    sources = latest[name.id]
    if len(sources) > 1:
        raise Refused(
            "bad_request",
            f"The id {name.id!r} was used by {listing(map(repr, sources))}. Name the source.",
        )
    return next(iter(sources), None)


def _without_serials(unwanted: set[int], rows: list[_Row]) -> list[_Row]:
    if kept := [row for row in rows if row.serial not in unwanted]:
        return kept
    raise Refused("not_found", "None of those members is kept any more. List the group again.")


def _without(excluded: list[Named | NamedTrack], rows: list[_Row]) -> list[_Row]:
    """An exclusion that matches nothing is a mistake, and would let in what it was to keep out."""
    places: dict[tuple[object, ...], set[int]] = defaultdict(set)
    for place, row in enumerate(rows):
        for source in (row.name.source, None):
            places[Named, source, row.name.id].add(place)
            places[NamedTrack, source, row.seen_as.track].add(place)
    # What is no id may be a track.
    keys = [(type(n) if (type(n), *n) in places else NamedTrack, *n) for n in excluded]
    if strays := [key[-1] for key in keys if key not in places]:
        raise Refused(
            "not_found",
            f"Cannot exclude {listing(map(repr, strays))}: no vector to enrol has such an id. "
            "`osnnctl groups` lists the members.",
        )
    if len(out := set().union(*(places[key] for key in keys))) == len(rows):
        raise Refused("bad_request", "That excludes every vector. Leave at least one.")
    return [row for place, row in enumerate(rows) if place not in out]
