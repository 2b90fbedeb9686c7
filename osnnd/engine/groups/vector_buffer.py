"""All the vectors that outlive their results, and what becomes of them when the model changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from osnnd.config import schema
from osnnd.core.search.neighbours import Neighbours
from osnnd.engine.groups.groups import Groups
from osnnd.engine.groups.listing import listing
from osnnd.engine.groups.picking import Picked, pick, slots_of
from osnnd.engine.groups.pool import Member
from osnnd.engine.groups.recent_vectors import RecentVectors
from osnnd.engine.groups.sightings import sightings
from osnnd.engine.input.block import Part
from osnnd.model import Model
from osnnd.model.edits.classes import is_blank
from osnnd.model.edits.erasure import Erasure
from osnnd.wire.commands import Enroll
from osnnd.wire.events import Event, Results

_SAMPLING_SHOWN_SECONDS = 10.0


@dataclass(frozen=True)
class Aftermath:
    """What an edit means for the kept vectors."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    enrolled: Picked | None = None
    erased: Erasure | None = None
    report: dict[str, Any] = field(default_factory=dict)
    """What came of it, for the reply. It is filled in when the model is installed."""


class VectorBuffer:
    def __init__(self, settings: schema.Groups, model: Model, run: str) -> None:
        self.groups = Groups(settings, model, run)
        self.recent = RecentVectors(settings.keep_seconds)
        self.unsorted: list[tuple[Results, Part, Neighbours]] = []
        """Results with unknown vectors, which wait for `sort`."""
        self.sorted = 0
        self.skipped = 0
        self._skipped_at = -np.inf

    def sort(self, has_time: Callable[[], bool], now: float) -> list[Event]:
        """Group the waiting unknown vectors, and skip those that there is no time for.

        Their results get the groups' ids. Returns the news of groups that were founded.
        """
        waiting, self.unsorted = self.unsorted, []
        left = sum(results.labels.count(None) for results, _, _ in waiting)
        news: list[Event] = []
        if waiting and has_time():
            members, vectors, found, places = _unknown_rows(waiting)
            for start in range(0, len(members), self.groups.chunk_rows):
                if start and not has_time():
                    break
                rows = slice(start, start + self.groups.chunk_rows)
                ids, founded = self.groups.add(members[rows], vectors[rows], found.take(rows), now)
                for (column, row), group_id in zip(places[rows], ids, strict=True):
                    column[row] = group_id
                news += founded
                self.sorted, left = self.sorted + len(ids), left - len(ids)
        if left:
            self.skipped, self._skipped_at = self.skipped + left, now
        return news

    def expire(self, now: float) -> None:
        self.groups.expire(now)
        self.recent.expire(now)

    def pick(self, request: Enroll) -> Picked:
        return pick(request, self.groups, self.recent)

    def drop(self, group_id: str) -> None:
        self.groups.release(slots_of(group_id, self.groups.members()))

    def follow(self, model: Model, aftermath: Aftermath) -> None:
        """Call it after `sort`, when the model has changed or a class has been erased."""
        groups, pool = self.groups, self.groups.pool
        if picked := aftermath.enrolled:
            groups.dissolve(picked.groups)
            slots = pool.slots()
            groups.release(slots[np.isin(pool.facts["serial"][slots], picked.serials)])
        if aftermath.erased:
            aftermath.report.update(self._erase(aftermath.erased))
        if model is groups.model:
            return
        if model.takes_input_of(groups.model):
            groups.follow(model, aftermath.renamed)
            return
        if not is_blank(groups.model):
            self.recent.clear()
        groups.start_over(model)

    def listing(self) -> list[dict[str, Any]]:
        return listing(self.groups)

    def report(self, now: float) -> dict[str, Any]:
        return {
            "on": self.groups.at_work,
            "count": len(self.groups.by_number),
            "kept": len(self.groups.pool),
            "sorted": self.sorted,
            "skipped": self.skipped,
            "sampling": bool(now - self._skipped_at < _SAMPLING_SHOWN_SECONDS),
        }

    def _erase(self, erasure: Erasure) -> dict[str, Any]:
        """Forget the class's own vectors, and whatever may be a further sight of it."""
        self.recent.clear()
        groups = self.groups
        before, slots = groups.members(), sightings(groups, erasure)
        groups.release(slots)
        left = groups.members()
        return {
            "unknowns_removed": len(slots),
            "groups_ended": [group_id for group_id in before if group_id not in left],
        }


def _unknown_rows(
    waiting: list[tuple[Results, Part, Neighbours]],
) -> tuple[list[Member], Any, Neighbours, list[tuple[list[str | None], int]]]:
    """Who sent them, the vectors, their neighbours, and where each one's group is to be noted."""
    members: list[Member] = []
    places: list[tuple[list[str | None], int]] = []
    unknown: list[bool] = []
    for results, part, _ in waiting:
        column = results.groups = [None] * len(part)
        mask = [label is None for label in results.labels]
        rows = zip(part.sources, part.ids, part.stamps, part.metas, strict=True)
        members += map(Member._make, compress(rows, mask))
        places += [(column, row) for row in compress(range(len(part)), mask)]
        unknown += mask
    _, parts, searches = zip(*waiting, strict=True)
    if len(waiting) == 1:
        vectors, found = parts[0].x, searches[0]
    else:
        vectors, found = np.concatenate([part.x for part in parts]), Neighbours.joined(searches)
    if len(members) < len(unknown):
        at = np.flatnonzero(unknown)
        vectors, found = vectors[at], found.take(at)
    return members, vectors, found, places
