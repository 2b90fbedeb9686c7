"""Turn events into messages, encoding only those that someone has subscribed to."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import msgpack

from osnnd.limits import MAX_SOURCES
from osnnd.wire.codec.echo import pack_with_echoes
from osnnd.wire.codec.packed import NIL
from osnnd.wire.events import BadInput, Dropped, Event, Notice, Results
from osnnd.wire.topics import topic

WIRE_VERSION = 1
_TS, _META, _METAS = map(msgpack.packb, ("ts", "meta", "metas"))
_BATCH_KEYS = (
    *("model", "ids", "sources", "labels", "nearest"),
    *("ratios", "distances", "scores", "reasons", "runners_up"),
)
_ALERTS = topic("unknown").encode()

Frames: TypeAlias = tuple[bytes, bytes]


@dataclass(slots=True)
class _Topic:
    name: bytes
    seq: int = 0
    wanted: bool = False
    checked: int = -1  # the set of subscriptions that `wanted` is true of

    def count(self, events: int) -> bool:
        """Number some events, whether or not anyone wants them. Returns whether anyone does."""
        self.seq += events
        return self.wanted


class Encoder:
    def __init__(self, run: str) -> None:
        self._run = run
        self._packer = msgpack.Packer()
        self._prefixes: set[bytes] = set()
        self._alert_prefixes: set[bytes] = set()
        self._changes = 0
        self.alerts_are_wanted = False
        self._topics: dict[str, OrderedDict[str | None, _Topic]] = defaultdict(OrderedDict)

    def set_subscribed(self, prefix: bytes, subscribed: bool) -> None:
        (self._prefixes.add if subscribed else self._prefixes.discard)(prefix)
        self._changes += 1
        if _ALERTS.startswith(prefix[: len(_ALERTS)]):
            (self._alert_prefixes.add if subscribed else self._alert_prefixes.discard)(prefix)
            self.alerts_are_wanted = bool(self._alert_prefixes)

    def encode(self, events: Iterable[Event], now: float) -> list[Frames]:
        messages: list[Frames] = []
        for event in events:
            match event:
                case Results():
                    self._add_rows(event, now, messages)
                    self._add_batch(event, now, messages)
                case BadInput():
                    if (to := self._topic("error", event.source)).count(1):
                        messages.append(self._message(to, now, asdict(event)))
                case Dropped():
                    if (to := self._topic("error", event.source)).count(1):
                        messages.append(self._message(to, now, _overloaded(event)))
                case Notice():
                    if (to := self._topic(event.topic)).count(1):
                        body = {**self._header(to, now), **event.body()}
                        messages.append((to.name, pack_with_echoes(body)))
        return messages

    def _add_rows(self, results: Results, now: float, messages: list[Frames]) -> None:
        end = 0
        for source, size in results.runs:
            start, end = end, end + size
            labels, alerts = self._topic("label", source), self._topic("unknown", source)
            if labels.wanted or alerts.wanted:
                body = {**self._header(labels, now), "source": source, "model": results.model}
                self._add_run(results, slice(start, end), body, labels, alerts, messages)
            else:
                labels.count(size)
                alerts.count(results.labels[start:end].count(None))

    def _add_run(
        self,
        results: Results,
        rows: slice,
        body: dict[str, Any],
        labels: _Topic,
        alerts: _Topic,
        messages: list[Frames],
    ) -> None:
        """This runs for each vector, so it fills one map again and again."""
        ids, nearest, stamps, metas = results.ids, results.nearest, results.stamps, results.metas
        ratios, distances, scores = results.ratios, results.distances, results.scores
        pack, echoes = self._packer.pack, any(stamps[rows]) or any(metas[rows])
        for row, label in enumerate(results.labels[rows], rows.start):
            body["id"], body["label"], body["nearest"] = ids[row], label, nearest[row]
            body["ratio"], body["distance"] = ratios[row], distances[row]
            body["score"], told = scores[row], body
            if label is None:
                told = {**body, "reason": results.reasons[row]}
                told["runner_up"] = results.runners_up[row]
            labels.seq += 1
            if labels.wanted:
                told["seq"] = labels.seq
                packed = self._pack(told, stamps[row], metas[row]) if echoes else pack(told)
                messages.append((labels.name, packed))
            if label is None and alerts.count(1):
                told["seq"], told["group"] = alerts.seq, results.groups and results.groups[row]
                messages.append((alerts.name, self._pack(told, stamps[row], metas[row])))

    def _add_batch(self, results: Results, now: float, messages: list[Frames]) -> None:
        if not (to := self._topic("batch")).count(1):
            return
        name, packed = self._message(to, now, {key: getattr(results, key) for key in _BATCH_KEYS})
        if any(results.metas):
            header = self._packer.pack_array_header(len(results.metas))
            metas = b"".join([header, *(meta or NIL for meta in results.metas)])
            packed = _with_entry(packed, _METAS, metas)
        messages.append((name, packed))

    def _pack(self, body: dict[str, Any], ts: bytes | None, meta: bytes | None) -> bytes:
        packed: bytes = self._packer.pack(body)
        if ts:
            packed = _with_entry(packed, _TS, ts)
        return _with_entry(packed, _META, meta) if meta else packed

    def _message(self, to: _Topic, now: float, body: dict[str, Any]) -> Frames:
        return to.name, self._packer.pack({**self._header(to, now), **body})

    def _header(self, to: _Topic, now: float) -> dict[str, Any]:
        return {"v": WIRE_VERSION, "run": self._run, "time": now, "seq": to.seq}

    def _topic(self, kind: str, source: str | None = None) -> _Topic:
        """The longest idle topics are forgotten, and count from 1 again should they return."""
        topics = self._topics[kind]
        if (found := topics.get(source)) is None:
            found = topics[source] = _Topic(topic(kind, source).encode())
            if len(topics) > MAX_SOURCES:
                topics.popitem(last=False)
        topics.move_to_end(source)
        if found.checked != self._changes:
            found.wanted = found.name.startswith(tuple(self._prefixes))
            found.checked = self._changes
        return found


def _overloaded(dropped: Dropped) -> dict[str, Any]:
    message = (
        f"The daemon is behind, and dropped {dropped.count:,} vector(s). "
        'Send fewer, or set input.socket = "pull" so that senders wait.'
    )
    return asdict(BadInput(dropped.source, None, "overloaded", message)) | {"ids": dropped.ids()}


def _with_entry(packed_map: bytes, key: bytes, value: bytes) -> bytes:
    """Add an entry that is already packed, so that what a sender gave is echoed untouched."""
    if packed_map[0] < 0x8F:  # the one-byte header, which holds up to 15 entries
        return b"%c%b%b%b" % (packed_map[0] + 1, packed_map[1:], key, value)
    count, start = (15, 1) if packed_map[0] == 0x8F else (int.from_bytes(packed_map[1:3]), 3)
    return b"\xde%b%b%b%b" % ((count + 1).to_bytes(2), packed_map[start:], key, value)
