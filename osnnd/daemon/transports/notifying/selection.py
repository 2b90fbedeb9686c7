"""Pick one receiver's events, on the loop. In a flood, results are counted and never encoded."""

import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from osnnd.config.notify import TOPICS
from osnnd.daemon.transports.base import Host
from osnnd.daemon.transports.notifying.flood import Flood
from osnnd.wire.codec.echo import pack
from osnnd.wire.codec.outbound import WIRE_VERSION, Encoder, Frames
from osnnd.wire.events import Event, Results
from osnnd.wire.topics import topic

_OF_RESULTS = ("label", "unknown", "batch")


class _Outline(msgspec.Struct, gc=False):
    """The keys of a body by which it is picked."""

    source: str | None = None
    kind: str | None = None
    label: str | UnsetType | None = UNSET


_outline = msgspec.msgpack.Decoder(_Outline).decode


class Selection:
    """Each topic has an allowance of its own, so a flood of results cannot crowd out an alarm."""

    def __init__(
        self,
        host: Host,
        prefixes: Sequence[str],
        per_minute: int,
        for_people: bool = False,
        only_unknown: bool = False,
        kinds: Collection[str] | None = None,
    ) -> None:
        self._host, self._for_people = host, for_people
        self._only_unknown, self._kinds = only_unknown, kinds
        self._encoder = Encoder(host.run)
        self._prefixes = {
            name.removesuffix("/"): its for name in TOPICS if (its := _within(name, prefixes))
        }
        self._floods = {name: Flood(per_minute, for_people) for name in self._prefixes}
        self._of_results = [name for name in _OF_RESULTS if name in self._prefixes]
        self._encoded = dict.fromkeys(self._prefixes, False)
        self._own_events = dict.fromkeys(("summary", "test"), 0)
        for name in self._prefixes:
            self._set_encoded(name, True)

    @property
    def summarised(self) -> int:
        return sum(flood.total for flood in self._floods.values())

    def wants(self, name: str) -> bool:
        return name in self._floods and not self._floods[name].is_on

    def covers(self, name: str, source: str) -> bool:
        """Any thread may ask."""
        return topic(name, source).startswith(self._prefixes.get(name, ()))

    def pick(self, events: list[Event], now: float) -> list[Frames]:
        picked: list[Frames] = []
        for event in events:
            if isinstance(event, Results):
                if not self._of_results:
                    continue
                for name in self._of_results:
                    self._prepare(name, event, now)
            encoded = self._encoder.encode([event], time.time())
            picked += (message for message in encoded if self._admits(message, now))
        return picked

    def summaries(self, now: float, at_once: bool = False) -> list[Frames]:
        due = {name: flood.summary(now, at_once) for name, flood in self._floods.items()}
        return [
            self.own_event("summary", topic=topic(name), **its) for name, its in due.items() if its
        ]

    def own_event(self, name: str, **keys: Any) -> Frames:
        """A summary or a test. No other output has those."""
        self._own_events[name] += 1
        header = {"v": WIRE_VERSION, "run": self._host.run, "time": time.time()}
        return topic(name).encode(), pack(header | {"seq": self._own_events[name]} | keys)

    def _prepare(self, name: str, results: Results, now: float) -> None:
        """Have the block encoded for this topic only if some of it may be sent."""
        flood, tallies = self._floods[name], self._tallies(name, results)
        if flood.is_on:
            for source, events, unknown in tallies:
                flood.count(source, events, unknown, now)
        self._set_encoded(name, not flood.is_on and any(tallies))

    def _tallies(self, name: str, results: Results) -> Iterator[tuple[str | None, int, int]]:
        if name == "batch":
            yield None, 1, 0
            return
        end = 0
        for source, size in results.runs:
            start, end = end, end + size
            unknown = results.labels[start:end].count(None)
            events = unknown if self._only_unknown or name == "unknown" else size
            if events and self.covers(name, source):
                yield source, events, unknown

    def _set_encoded(self, name: str, is_encoded: bool) -> None:
        if self._encoded[name] != is_encoded:
            self._encoded[name] = is_encoded
            for prefix in self._prefixes[name]:
                self._encoder.set_subscribed(prefix.encode(), is_encoded)

    def _admits(self, message: Frames, now: float) -> bool:
        its = _outline(message[1])
        if self._only_unknown and isinstance(its.label, str):
            return False
        if self._kinds and its.kind and its.kind not in self._kinds:
            return False
        name = message[0].partition(b"/")[0].decode()
        if name == "track" and self._host.pipeline.is_stopping and not self._for_people:
            return True  # a stop ends all open tracks at once, which is no flood
        flood = self._floods[name]
        if not (allowed := flood.allows(now)):
            flood.count(its.source, 1, its.label is None, now)
        return allowed


def _within(name: str, prefixes: Sequence[str]) -> tuple[str, ...]:
    """The prefixes that reach a topic, each made to reach no other."""
    reaching = (p for p in prefixes if p.startswith(name) or name.startswith(p))
    return tuple(max(name, prefix, key=len) for prefix in reaching)
