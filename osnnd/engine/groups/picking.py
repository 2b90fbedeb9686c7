"""Find the kept vectors that an enrolment names."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from osnnd.core.types import Floats, Ints
from osnnd.engine.groups.groups import Groups
from osnnd.engine.groups.recent_vectors import MOST_ROWS, RecentVectors
from osnnd.engine.stateful import Picked
from osnnd.errors import Refused, listing
from osnnd.model.learning import Examples
from osnnd.model.segment import Note
from osnnd.names import normal_name
from osnnd.wire.commands import Enroll
from osnnd.wire.fields import Named, as_text


class _Row(NamedTuple):
    name: Named
    vector: Floats
    note: Note
    serial: int = 0


def pick(request: Enroll, groups: Groups, recent: RecentVectors, with_truth: Examples) -> Picked:
    members = groups.members()
    rows = [
        row
        for group_id in dict.fromkeys(request.group)
        for row in _pool_rows(groups, slots_of(group_id, members))
    ]
    grouped = {row.serial for row in rows}
    wanted = [
        *request.members,
        *(_named_by_truth(request, with_truth) if request.from_truth else ()),
    ]
    rows += [row for row in _by_id(wanted, groups, recent, with_truth) if row.serial not in grouped]
    rows = _without(request.exclude, rows)
    if len({len(row.vector) for row in rows}) > 1:  # as is possible before the first enrolment
        raise Refused("bad_dimension", "Those vectors differ in length. Name ones of one length.")
    names, vectors, notes, serials = zip(*rows, strict=True)
    return Picked(np.array(vectors), list(names), list(serials), request.group, list(notes))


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
        yield _Row(Named(member.source, as_text(member.id)), pool.vectors[slot], note, serial)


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


def _without(excluded: list[Named], rows: list[_Row]) -> list[_Row]:
    """An exclusion that matches nothing is a mistake, and would let in what it was to keep out."""
    places = defaultdict(set)
    for place, row in enumerate(rows):
        for name in (row.name, Named(None, row.name.id)):
            places[name].add(place)
    if strays := [name.id for name in excluded if name not in places]:
        raise Refused(
            "not_found",
            f"Cannot exclude {listing(map(repr, strays))}: no vector to enrol has such an id. "
            "`osnnctl groups` lists the members.",
        )
    if len(out := set().union(*(places[name] for name in excluded))) == len(rows):
        raise Refused("bad_request", "That excludes every vector. Leave at least one.")
    return [row for place, row in enumerate(rows) if place not in out]
