"""All the vectors that outlive their results, and what becomes of them when the model changes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from osnnd.config import schema
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats, Ints
from osnnd.engine.groups.checkpoint import GroupChanges, with_changes
from osnnd.engine.groups.erasure import slots_to_erase
from osnnd.engine.groups.groups import Groups, Unknowns
from osnnd.engine.groups.listing import listing
from osnnd.engine.groups.picking import pick, slots_of
from osnnd.engine.groups.recent_vectors import RecentVectors
from osnnd.engine.groups.unknowns import are_lone_unknowns, unknown_rows, unknown_tracks
from osnnd.engine.input.block import Part
from osnnd.engine.stateful import Edit, Picked
from osnnd.engine.tracks.tracks import Stranger, Tracks
from osnnd.errors import Refused
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.model import Model
from osnnd.model.edits.classes import is_blank
from osnnd.model.edits.erasure import Erasure
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.model.learning import Examples
from osnnd.wire.commands import Enroll
from osnnd.wire.commands import Groups as GroupsRequest
from osnnd.wire.events import Event, Forgotten, Results

_SAMPLING_SHOWN_SECONDS = 10.0
_REJUDGING_WORK = 1e8  # multiplications a step: a few milliseconds


class Stale(NamedTuple):
    """Buffered vectors that are older than the model. Some may be gone once they are searched."""

    model: Model
    vectors: Floats
    slots: Ints
    serials: Ints


class VectorBuffer:
    """The latest vectors, and the unknown ones with their groups. It is `Stateful`."""

    def __init__(self, settings: schema.Groups, model: Model, run: str) -> None:
        self.groups = Groups(settings, model, run)
        self.recent = RecentVectors(settings.keep_seconds)
        self.ungrouped: list[tuple[Results, Part, Neighbours]] = []
        """Results with unknown vectors, which wait for `group`."""
        self.news: list[Event] = []
        """What an edit gave rise to, until it is taken."""
        self.grouped = 0
        self.skipped = 0
        self.needs_rejudging = False
        self._skipped_at = -np.inf
        self._changes = GroupChanges(self.groups, settings.keep_seconds)
        self._erasures = 0  # it differs after each erasure

    def add_recent(self, part: Part, now: float) -> None:
        self.recent.add(part, now)

    def add_unknowns(self, results: Results, part: Part, found: Neighbours) -> None:
        if self.groups.is_on and (not results.tracks or any(are_lone_unknowns(results))):
            self.ungrouped.append((results, part, found))

    def group(self, has_time: Callable[[], bool], now: float) -> list[Event]:
        """Group the waiting unknown vectors, and skip those that there is no time for.

        Their results get the groups' ids. Returns the news of groups that were founded.
        """
        waiting, self.ungrouped = self.ungrouped, []
        news: list[Event] = []
        if waiting and has_time():
            unknowns, places = unknown_rows(waiting)
            for (column, row), group_id in zip(
                places, self._add(unknowns, has_time, now, news), strict=False
            ):
                column[row] = group_id
        else:
            self._skip(sum(sum(are_lone_unknowns(results)) for results, _, _ in waiting), now)
        return news

    def group_tracks(
        self, strangers: list[Stranger], has_time: Callable[[], bool], now: float
    ) -> list[Event]:
        """Each track that has ended is one sighting. One that is open only looks for its group."""
        groups, news = self.groups, list[Event]()
        if not groups.is_on:
            return news
        ended = [one for one in strangers if one.news.kind == "end"]
        if ended and has_time():
            ids = self._add(unknown_tracks(ended, groups.model), has_time, now, news)
            for one, group_id in zip(ended, ids, strict=False):
                one.news.group = group_id
                self.needs_rejudging |= one.is_stale
        else:
            self._skip(len(ended), now)
        at_the_end = {id(one.frame): one.news.group for one in ended}
        for one in strangers:
            one.news.group = at_the_end.get(id(one.frame))
        still_open = [one for one in strangers if id(one.frame) not in at_the_end]
        for start in range(0, len(still_open), groups.chunk_rows):
            if not has_time():
                break
            some = still_open[start : start + groups.chunk_rows]
            ids = groups.probable(unknown_tracks(some, groups.model), now)
            for one, group_id in zip(some, ids, strict=True):
                one.news.group = group_id
        return news

    def to_rejudge(self) -> Stale | None:
        model, pool, stale = self.groups.model, self.groups.pool, self.groups.stale()
        affordable = _REJUDGING_WORK / max(1, model.gallery.work_a_query)
        slots = stale[: int(np.clip(affordable, 16, MAX_BLOCK_ROWS))]
        self.needs_rejudging = len(slots) < len(stale)
        if not len(slots):
            return None
        return Stale(model, pool.vectors[slots], slots, pool.facts["serial"][slots])

    def rejudge(self, stale: Stale, found: Neighbours) -> None:
        pool = self.groups.pool
        is_there = pool.facts["serial"][stale.slots] == stale.serials
        pool.judge(stale.slots[is_there], stale.model, found.take(is_there))

    def expire(self, now: float) -> None:
        self.groups.expire(now)
        self.recent.expire(now)

    def pick(self, request: Enroll, with_truth: Examples, tracks: Tracks) -> Picked:
        return pick(request, self.groups, self.recent, with_truth, tracks)

    def drop(self, group_id: str) -> None:
        self.groups.release(slots_of(group_id, self.groups.members()))

    def on_edit(self, model: Model, edit: Edit, erased: FingerprintedNames) -> dict[str, Any]:
        """Call it after `group`."""
        groups, pool = self.groups, self.groups.pool
        self._erasures, self.needs_rejudging = erased.checksum, True
        if picked := edit.enrolled:
            groups.dissolve(picked.groups)
            slots = pool.slots()
            groups.release(slots[np.isin(pool.facts["serial"][slots], picked.serials)])
        reply = self._erase(edit.erased) if edit.erased else {}
        if not model.takes_input_of(groups.model):
            if not is_blank(groups.model):
                self.recent.clear()
            groups.start_over(model)
        elif model is not groups.model:
            groups.follow(model, edit.renamed)
        return reply

    def snapshot(self) -> dict[str, Any]:
        return self.groups.snapshot() | {"erasures": self._erasures}

    def changes(self, now: float) -> dict[str, Any] | None:
        return self._changes.changes(now)

    def mark_saved(self, whole: bool) -> None:
        self._changes.mark_saved(whole)

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        if saved[0].get("erasures", self._erasures) != self._erasures:
            raise Refused(
                "storage",
                "The groups were saved before the last erasure and may hold that class, so they "
                "were dropped.",
            )
        self.groups.restore(with_changes(saved[0], saved[1:]), now)

    def listing(self, request: GroupsRequest | None = None) -> list[dict[str, Any]]:
        return listing(self.groups, request or GroupsRequest())

    def report(self, now: float) -> dict[str, Any]:
        return {
            "on": self.groups.is_on,
            "count": len(self.groups.by_number),
            "kept": len(self.groups.pool),
            "sorted": self.grouped,
            "skipped": self.skipped,
            "sampling": bool(now - self._skipped_at < _SAMPLING_SHOWN_SECONDS),
        }

    def _add(
        self, unknowns: Unknowns, has_time: Callable[[], bool], now: float, news: list[Event]
    ) -> list[str | None]:
        """The groups of the first so many. There was no time for the others."""
        ids: list[str | None] = []
        while len(ids) < len(unknowns.members) and (not ids or has_time()):
            rows = slice(len(ids), len(ids) + self.groups.chunk_rows)
            placed, founded = self.groups.add(unknowns.take(rows), now)
            self.grouped += len(placed)
            ids += placed
            news += founded
        self._skip(len(unknowns.members) - len(ids), now)
        return ids

    def _skip(self, count: int, now: float) -> None:
        if count:
            self.skipped, self._skipped_at = self.skipped + count, now

    def _erase(self, erasure: Erasure) -> dict[str, Any]:
        """Forget the class's own vectors, and whatever may be a further sight of it."""
        self.recent.clear()
        groups = self.groups
        before, (slots, plain) = groups.members(), slots_to_erase(groups, erasure)
        seen = [groups.pool.members[slot].sighting for slot in plain.tolist()]
        groups.release(slots)
        left = groups.members()
        ended = [group_id for group_id in before if group_id not in left]
        self.news.append(Forgotten([its for its in ended if before[its][0] in plain], seen))
        return {"unknowns_removed": len(slots), "groups_ended": ended}
