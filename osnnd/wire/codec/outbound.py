"""Turn events into messages, encoding only those that someone has subscribed to."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

from msgspec import UNSET, Raw, Struct, UnsetType

from osnnd.limits import MAX_SOURCES
from osnnd.wire.codec.echo import pack, pack_with_echoes
from osnnd.wire.events import BadInput, Dropped, Event, Notice, Results, TrackJudged
from osnnd.wire.fields import Id
from osnnd.wire.topics import topic

WIRE_VERSION = 1
_BATCH_KEYS = (
    *("model", "ids", "sources", "labels", "nearest"),
    *("ratios", "distances", "scores", "reasons", "runners_up"),
)
_ALERTS = topic("unknown").encode()

Frames: TypeAlias = tuple[bytes, bytes]


class ResultBody(Struct, gc=False):
    """The body of a `label/` or `unknown/` message. A field that is UNSET is left out."""

    v: int
    run: str
    time: float
    seq: int
    source: str
    model: str
    id: Id
    label: str | None
    nearest: str | None
    ratio: float | None
    distance: float | None
    score: float | None
    reason: str | UnsetType | None = UNSET
    runner_up: str | UnsetType | None = UNSET
    group: str | UnsetType | None = UNSET
    track: Id | UnsetType = UNSET
    ts: Raw | UnsetType = UNSET
    meta: Raw | UnsetType = UNSET


@dataclass(slots=True)
class _Topic:
    """A topic's count of events, and whether anyone subscribes to it."""

    name: bytes
    seq: int = 0
    wanted: bool = False
    checked: int = -1  # how often the subscriptions had changed when `wanted` was worked out

    def count(self, events: int) -> bool:
        """Number some events, whether or not anyone wants them. Returns whether anyone does."""
        self.seq += events
        return self.wanted


class Encoder:
    """Numbers every event on its topic, and encodes the ones that have a subscriber."""

    def __init__(self, run: str) -> None:
        self._run = run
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
                case TrackJudged():
                    if (to := self._topic("track", event.source)).count(1):
                        messages.append(self._message(to, now, event.body()))
                case Notice():
                    if (to := self._topic(event.topic)).count(1):
                        messages.append(self._message(to, now, event.body()))
        return messages

    def _add_rows(self, results: Results, now: float, messages: list[Frames]) -> None:
        end = 0
        for source, size in results.runs:
            start, end = end, end + size
            labels, alerts = self._topic("label", source), self._topic("unknown", source)
            if labels.wanted or alerts.wanted:
                self._add_run(results, range(start, end), source, labels, alerts, now, messages)
            else:
                labels.count(size)
                alerts.count(results.labels[start:end].count(None))

    def _add_run(
        self,
        results: Results,
        rows: range,
        source: str,
        labels: _Topic,
        alerts: _Topic,
        now: float,
        messages: list[Frames],
    ) -> None:
        """Add the label and any alert for each of some consecutive rows of one source."""
        for row in rows:
            labels.seq += 1
            is_alert = results.labels[row] is None and alerts.count(1)
            if not (labels.wanted or is_alert):
                continue
            body = result_body(results, row, self._run, now, labels.seq, source)
            if labels.wanted:
                messages.append((labels.name, pack(body)))
            if is_alert:
                body.seq, body.group = alerts.seq, results.groups[row] if results.groups else None
                messages.append((alerts.name, pack(body)))

    def _add_batch(self, results: Results, now: float, messages: list[Frames]) -> None:
        if (to := self._topic("batch")).count(1):
            body = {key: getattr(results, key) for key in _BATCH_KEYS}
            if results.tracks:
                body["tracks"] = results.tracks
            if any(results.metas):
                body["metas"] = [meta and Raw(meta) for meta in results.metas]
            messages.append(self._message(to, now, body))

    def _message(self, to: _Topic, now: float, body: dict[str, Any]) -> Frames:
        header = {"v": WIRE_VERSION, "run": self._run, "time": now, "seq": to.seq}
        return to.name, pack_with_echoes(header | body)

    def _topic(self, kind: str, source: str | None = None) -> _Topic:
        """The topics that were idle longest are forgotten, and count from 1 if they return."""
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


def result_body(
    results: Results, row: int, run: str, now: float, seq: int, source: str
) -> ResultBody:
    body = ResultBody(
        WIRE_VERSION,
        run,
        now,
        seq,
        source,
        results.model,
        results.ids[row],
        label := results.labels[row],
        results.nearest[row],
        results.ratios[row],
        results.distances[row],
        results.scores[row],
    )
    if results.tracks and (track := results.tracks[row]) is not None:
        body.track = track
    if ts := results.stamps[row]:
        body.ts = Raw(ts)
    if meta := results.metas[row]:
        body.meta = Raw(meta)
    if label is None:
        body.reason, body.runner_up = results.reasons[row], results.runners_up[row]
    return body


def _overloaded(dropped: Dropped) -> dict[str, Any]:
    message = (
        f"The daemon is behind, and dropped {dropped.count:,} vector(s). "
        'Send fewer, or set input.socket = "pull" so that senders wait.'
    )
    return asdict(BadInput(dropped.source, None, "overloaded", message)) | {"ids": dropped.ids()}
