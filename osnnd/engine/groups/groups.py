"""Sort unknown vectors into groups as they arrive, in bounded memory.

Of the groups that have a member close to a newcomer, it joins the nearest that it would not make
too wide, if that member is very close or a second one agrees. If there is no such group, enough
close vectors that have none found one. Groups never merge or split, so an id keeps its meaning.
"""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import msgpack
import numpy as np

from osnnd.config import schema
from osnnd.core.types import NONE, Floats, Ints, Mask
from osnnd.engine.groups.closeness import Close, Closeness
from osnnd.engine.groups.pool import LOOSE, Member, Pool
from osnnd.model import Model
from osnnd.wire.events import Event, GroupFormed, PicturesMoved, member_map

# Some steps need vectors to be very close. These are shares of their distance to the model.
_TO_FOUND, _TO_BRING_ALONG, _TO_JOIN_ALONE = 0.84, 0.8, 0.75
_MOST_NEARBY = 16
_LOOSE_SHARE = 0.4  # of a full pool is left to vectors that may yet found a group
_LEAST_KEPT = 2  # times `min_size`: a group is thinned to this before any group is dropped


class Unknowns(NamedTuple):
    """Vectors that were rejected, column by column."""

    members: list[Member]
    vectors: Floats
    distance: Floats  # to the nearest training row
    code: Ints  # of that row's class
    is_stale: Mask  # an earlier model may have given the two above

    def take(self, rows: slice) -> "Unknowns":
        return Unknowns._make(column[rows] for column in self)


@dataclass
class Group:
    """What is known of a group apart from its members."""

    id: str
    first_seen: float
    last_seen: float
    size: int = 0  # all that ever joined, kept or not
    nearby: dict[str, int] = field(default_factory=dict)  # by id: vectors that were close to both

    def stored(self) -> list[Any]:
        return [self.id, self.first_seen, self.last_seen, self.size, dict(self.nearby)]

    def note_nearby(self, other: "Group") -> None:
        if other.id not in self.nearby and len(self.nearby) >= _MOST_NEARBY:
            del self.nearby[min(self.nearby, key=self.nearby.__getitem__)]
        self.nearby[other.id] = self.nearby.get(other.id, 0) + 1


class Groups:
    """The pool of unknown vectors, and the groups among them by their numbers."""

    def __init__(self, settings: schema.Groups, model: Model, run: str) -> None:
        self._settings = settings
        self._run = run
        self._founded = 0
        self._random = np.random.default_rng(0)
        self.start_over(model)

    def start_over(self, model: Model) -> None:
        self.model = model
        self.pool = Pool(model.header.dim, self._settings.max_vectors)
        self.by_number: dict[int, Group] = {}
        self._measure_anew()

    @property
    def is_on(self) -> bool:
        return bool(self._closeness and self._settings.keep_seconds)

    @property
    def chunk_rows(self) -> int:
        """The most that `add` takes at once."""
        return min(64, self.pool.capacity // 4)

    def add(self, unknowns: Unknowns, now: float) -> tuple[list[str | None], list[Event]]:
        """Returns the group of each, and the news of groups just founded."""
        news: list[Event] = []
        if metas := self.pool.give_up_pictures(unknowns.members):
            news.append(PicturesMoved(metas))
        while not self.pool.has_room(unknowns.members):
            self._shed()
        return [self._place(*pair, now, news) for pair in self._enter(unknowns, now)], news

    def probable(self, unknowns: Unknowns, now: float) -> list[str | None]:
        """The group that each would join. None of them is kept."""
        if not self.by_number:
            return [None] * len(unknowns.members)
        bare = unknowns._replace(members=[Member("", "", None, None)] * len(unknowns.members))
        while not self.pool.has_room(bare.members):
            self._shed()
        entered = self._enter(bare, now)
        joined = [self._to_join(slot, close) for slot, close in entered]
        ids = [self.by_number[number].id if number else None for number in joined]
        self.release(np.array([slot for slot, _ in entered]))
        return ids

    def members(self) -> dict[str, Ints]:
        """Each group's kept members by its id, oldest first."""
        slots = self.pool.slots()
        slots = slots[np.argsort(self.pool.facts["group"][slots], kind="stable")]
        numbers, starts = np.unique(self.pool.facts["group"][slots], return_index=True)
        parts = zip(numbers.tolist(), np.split(slots, starts)[1:], strict=True)
        return {self.by_number[number].id: part for number, part in parts if number != LOOSE}

    def dissolve(self, group_ids: Container[str]) -> None:
        """End groups, but keep their members."""
        numbers = self.pool.facts["group"]
        for number in [n for n, group in self.by_number.items() if group.id in group_ids]:
            numbers[numbers == number] = LOOSE
            del self.by_number[number]

    def release(self, slots: Ints) -> None:
        """Forget vectors, and the groups that this leaves empty."""
        if len(slots):
            self.pool.release(slots)
            if self._closeness:
                self._closeness.wipe(slots)
            left = set(np.unique(self.pool.facts["group"]).tolist())
            self.by_number = {n: group for n, group in self.by_number.items() if n in left}

    def expire(self, now: float) -> None:
        facts = self.pool.facts[: self.pool.end]
        overdue = facts["time"] <= now - self._settings.keep_seconds
        self.release(np.flatnonzero(overdue & (facts["serial"] > 0)))

    def follow(self, model: Model, renamed: Mapping[str, str]) -> None:
        """Another model of the same input. Until it has judged a vector, that is `stale`."""
        names = [renamed.get(name, name) for name in self.model.header.classes]
        codes = np.array([*(model.code_of.get(name, NONE) for name in names), NONE])
        facts, slots, self.model = self.pool.facts, self.pool.slots(), model
        facts["nearest"][slots], facts["stale"][slots] = codes[facts["nearest"][slots]], True
        if self._closeness and model.header.classes and self._closeness.suits(model):
            self._closeness.follow(model)
        else:
            self._measure_anew()

    def stale(self) -> Ints:
        """The slots that the model has yet to judge, members of groups first."""
        facts = self.pool.facts[: self.pool.end]
        slots = np.flatnonzero(facts["stale"])
        return slots[np.argsort(facts["group"][slots] == LOOSE, kind="stable")]

    def snapshot(self) -> dict[str, Any]:
        slots = self.pool.slots()
        return {
            "input": [self.model.header.dim, self.model.header.embedder],
            "groups": [[number, *group.stored()] for number, group in self.by_number.items()],
            "members": np.frombuffer(msgpack.packb(list(self.pool.members.values())), np.uint8),
            "vectors": self.pool.vectors[slots],
            "facts": self.pool.facts[slots],
            "classes": self.model.header.classes,
        }

    def restore(self, snapshot: dict[str, Any], now: float) -> None:
        """Call it before anything is added. The model and the limits may have changed."""
        header, pool = self.model.header, self.pool
        newest = slice(-pool.capacity, None)
        members = [Member(*member) for member in msgpack.unpackb(snapshot["members"].data)[newest]]
        if snapshot["input"] != [header.dim, header.embedder] or not members:
            return
        facts = snapshot["facts"][newest]
        slots = pool.add(members, snapshot["vectors"][newest], facts["time"])
        codes = np.array([*(self.model.code_of.get(n, NONE) for n in snapshot["classes"]), NONE])
        for name in ("group", "reach", "accepted"):
            pool.facts[name][slots] = facts[name]
        pool.facts["nearest"][slots], pool.facts["stale"][slots] = codes[facts["nearest"]], True
        numbers = set(facts["group"].tolist())
        self.by_number = {n: Group(*group) for n, *group in snapshot["groups"] if n in numbers}
        self._measure_anew()
        self.expire(now)

    def _measure_anew(self) -> None:
        self._closeness: Closeness | None = None  # it takes a class to give the scale
        if self.model.header.classes:
            self._closeness = Closeness(self.model, self.pool.capacity)
            if len(slots := self.pool.slots()):
                self._closeness.put(slots, self.pool.vectors[slots])

    def _enter(self, unknowns: Unknowns, now: float) -> list[tuple[int, Close]]:
        """Put them in the pool. Returns each one's slot, with the earlier ones close to it."""
        assert self._closeness
        pool = self.pool
        slots = pool.add(unknowns.members, unknowns.vectors, now)
        pool.facts["reach"][slots], pool.facts["nearest"][slots] = unknowns.distance, unknowns.code
        pool.facts["stale"][slots] = unknowns.is_stale
        self._closeness.put(slots, unknowns.vectors)
        earlier = pool.facts["serial"][: pool.end] > 0
        earlier[slots] = False
        most = 2 * self._settings.min_size
        close = self._closeness.close_to(slots, earlier, pool.facts["reach"], most)
        return list(zip(slots.tolist(), close, strict=True))

    def _to_join(self, slot: int, close: Close) -> int | None:
        """A group's number. `LOOSE` if none fits, and None if one does, but only just."""
        numbers, to_model = self.pool.facts["group"], self.pool.facts["reach"]
        theirs = numbers[close.slots].tolist() if close.slots else []
        for number in dict.fromkeys(theirs):
            if number != LOOSE and close.fits(slot, number, numbers, to_model):
                is_alone = theirs.count(number) < 2
                is_far = close.of_to_model[theirs.index(number)] > _TO_JOIN_ALONE
                return None if is_alone and is_far else int(number)
        return LOOSE

    def _place(self, slot: int, close: Close, now: float, news: list[Event]) -> str | None:
        numbers = self.pool.facts["group"]
        theirs = numbers[close.slots].tolist() if close.slots else []
        loose = list(compress(close.slots, [number == LOOSE for number in theirs]))
        near = [number for number in dict.fromkeys(theirs) if number != LOOSE]
        for other in near[1:]:
            self._note_nearby(near[0], other)
        if (number := self._to_join(slot, close) if near else LOOSE) is None:
            return None
        if number != LOOSE:
            joining = [slot]
            if loose and len(near) == 1:  # no other group is near, so loose ones join too
                along = close.within(
                    math.inf if len(loose) < theirs.count(number) else _TO_BRING_ALONG
                )
                joining += [other for other in along if other in loose]
        else:
            joining = [slot, *close.founders(loose, _TO_FOUND, self._settings.min_size - 1)]
            if len(joining) < self._settings.min_size:
                return None
            number = self._found(joining, now, news)
            for other in near:
                self._note_nearby(number, other)
        numbers[joining], group = number, self.by_number[number]
        group.size, group.last_seen = group.size + len(joining), now
        if len(joining) > 1:
            group.first_seen = min(group.first_seen, *self.pool.facts["time"][joining].tolist())
        return group.id

    def _note_nearby(self, number: int, other: int) -> None:
        self.by_number[number].note_nearby(self.by_number[other])
        self.by_number[other].note_nearby(self.by_number[number])

    def _found(self, slots: list[int], now: float, news: list[Event]) -> int:
        self._founded += 1
        number = next(reversed(self.by_number), LOOSE) + 1
        group = self.by_number[number] = Group(f"{self._run}-g{self._founded}", now, now)
        order = np.argsort(self.pool.facts["serial"][slots])
        members = [member_map(*self.pool.members[slots[place]]) for place in order]
        news.append(GroupFormed(group.id, len(slots), members))
        return number

    def _shed(self) -> None:
        """Make some room, at the least cost to strangers who may return."""
        slots = self.pool.slots()
        numbers, batch = self.pool.facts["group"][slots], len(slots) // 32 + 1
        if len(loose := slots[numbers == LOOSE]) > _LOOSE_SHARE * len(slots):
            return self.release(loose[:batch])
        kept, sizes = np.unique(numbers[numbers != LOOSE], return_counts=True)
        floor, spare = _LEAST_KEPT * self._settings.min_size, list[int]()
        for place in np.argsort(-sizes)[:batch].tolist():
            if sizes[place] > floor and 2 * sizes[place] > sizes.max() and len(spare) < batch:
                older = slots[numbers == kept[place]][:-1]
                spare += self._random.permutation(older)[: (sizes[place] - floor + 3) // 4].tolist()
        if spare:  # at random, so that a long visit does not wipe out the earlier ones
            return self.release(np.array(spare))
        by_age = sorted(self.by_number, key=lambda number: self.by_number[number].last_seen)
        return self.release(slots[np.isin(numbers, by_age[: batch // floor + 1])])
