"""Turn events into messages, encoding only those that someone has subscribed to."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import msgpack

from osnnd.limits import MAX_SOURCES
from osnnd.wire.events import BadInput, Event, Notice, Results
from osnnd.wire.packed import NIL
from osnnd.wire.topics import topic

WIRE_VERSION = 1

Frames: TypeAlias = tuple[bytes, bytes]


@dataclass(slots=True)
class _Topic:
    name: bytes
    seq: int = 0
    wanted: bool = False
    checked: int = -1  # the set of subscriptions that `wanted` is true of


class Encoder:
    def __init__(self, run: str) -> None:
        self._run = run
        self._packer = msgpack.Packer()
        self._prefixes: set[bytes] = set()
        self._changes = 0
        self._topics: dict[str, OrderedDict[str | None, _Topic]] = defaultdict(OrderedDict)

    def set_subscribed(self, prefix: bytes, subscribed: bool) -> None:
        (self._prefixes.add if subscribed else self._prefixes.discard)(prefix)
        self._changes += 1

    def encode(self, events: Iterable[Event], now: float) -> Iterator[Frames]:
        for event in events:
            match event:
                case Results():
                    yield from self._rows(event, now)
                    yield from self._batch(event, now)
                case BadInput():
                    if (to := self._count("error", event.source)).wanted:
                        yield self._message(to, now, asdict(event))
                case Notice():
                    if (to := self._count(event.kind)).wanted:
                        yield self._message(to, now, event.body)

    def _rows(self, results: Results, now: float) -> Iterator[Frames]:
        for row, (source, label) in enumerate(zip(results.sources, results.labels, strict=True)):
            if (to := self._count("label", source)).wanted:
                yield self._row(to, now, results, row)
            if label is None and (to := self._count("unknown", source)).wanted:
                yield self._row(to, now, results, row, group=None)

    def _row(self, to: _Topic, now: float, results: Results, row: int, **more: Any) -> Frames:
        body = {
            "id": results.ids[row],
            "source": results.sources[row],
            "label": results.labels[row],
            "nearest": results.nearest[row],
            "ratio": results.ratios[row],
            "distance": results.distances[row],
            "model": results.model,
            **more,
        }
        return self._message(to, now, body, ts=results.stamps[row], meta=results.metas[row])

    def _batch(self, results: Results, now: float) -> Iterator[Frames]:
        if not (to := self._count("batch")).wanted:
            return
        columns = ("model", "ids", "sources", "labels", "nearest", "ratios", "distances")
        metas = None
        if any(results.metas):
            header = self._packer.pack_array_header(len(results.metas))
            metas = b"".join([header, *(meta or NIL for meta in results.metas)])
        yield self._message(to, now, {key: getattr(results, key) for key in columns}, metas=metas)

    def _message(
        self, to: _Topic, now: float, body: dict[str, Any], **echoes: bytes | None
    ) -> Frames:
        """`echoes` are values that are already packed; they join the map as they are."""
        fields = {"v": WIRE_VERSION, "run": self._run, "time": now, "seq": to.seq, **body}
        packed = self._packer.pack(fields)
        if more := [self._packer.pack(key) + value for key, value in echoes.items() if value]:
            entries = packed[len(self._packer.pack_map_header(len(fields))) :]
            header = self._packer.pack_map_header(len(fields) + len(more))
            packed = b"".join([header, entries, *more])
        return to.name, packed

    def _count(self, kind: str, source: str | None = None) -> _Topic:
        """Count an event on its topic. The longest idle topics are forgotten, and start again."""
        topics = self._topics[kind]
        if (counted := topics.get(source)) is None:
            counted = topics[source] = _Topic(topic(kind, source).encode())
            if len(topics) > MAX_SOURCES:
                topics.popitem(last=False)
        topics.move_to_end(source)
        counted.seq += 1
        if counted.checked != self._changes:
            counted.wanted = counted.name.startswith(tuple(self._prefixes))
            counted.checked = self._changes
        return counted
