"""A sample of the latest results and visits. Its cost goes by blocks, and not by vectors."""

import time
from collections import deque
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from osnnd.wire.events import BadInput, Dropped, Event, Heartbeat, Results, TrackJudged
from osnnd.wire.fields import Id

MOST_SOURCES, MOST_EACH = 32, 16
_KEEP_SECONDS, _TROUBLE_SECONDS = 3_600.0, 60.0


class Seen(NamedTuple):
    """A result, or a visit under its track's id. `meta` is still packed."""

    time: float
    source: str
    id: Id
    label: str | None
    nearest: str | None
    meta: bytes | None
    frames: int = 0
    is_open: bool = False
    group: str | None = None


class _Source:
    def __init__(self) -> None:
        self.heard = 0.0
        self.results: deque[Seen] = deque(maxlen=MOST_EACH)
        self.visits: dict[Id, Seen] = {}


class Feed:
    """It is the loop's. Each source has its own room, so a busy one hides no quiet one."""

    def __init__(self) -> None:
        self._sources: dict[str, _Source] = {}  # the latest last
        self._dropped_at = self._rate = 0.0
        self._refused: tuple[float, BadInput] | None = None
        self._count, self._counted_since = 0, time.time()

    def take(self, events: list[Event]) -> None:
        now = time.time()
        for event in events:
            if type(event) is Results:
                self._take_results(event, now)
            elif type(event) is TrackJudged:
                self._take_visit(event, now)
            elif type(event) is Dropped:
                self._dropped_at = now
            elif type(event) is BadInput:
                self._refused = now, event
            elif type(event) is Heartbeat:
                self._each_second(now)

    def clear(self) -> None:
        self._sources.clear()

    def latest(self, only: str | None) -> dict[str, Any]:
        shown = [source for name, source in self._sources.items() if only in (None, name)]
        lately = time.time() - _TROUBLE_SECONDS
        return {
            "results": _fair_share([list(source.results) for source in shown]),
            "visits": _fair_share([list(source.visits.values()) for source in shown]),
            "heard": {name: source.heard for name, source in self._sources.items()},
            "rate": self._rate,
            "is_dropping": self._dropped_at > lately,
            "refused": self._refused[1] if self._refused and self._refused[0] > lately else None,
        }

    def _take_results(self, results: Results, now: float) -> None:
        self._count += len(results.ids)
        runs = list(zip(results.runs, accumulate(map(itemgetter(1), results.runs)), strict=True))
        if len(runs) > MOST_SOURCES:  # of many, take only each source's last
            runs = list({run[0][0]: run for run in runs}.values())[-MOST_SOURCES:]
        for (name, size), end in runs:
            kept = self._heard_from(name, now).results
            for row in range(end - min(size, MOST_EACH), end):
                answer = results.labels[row], results.nearest[row]
                kept.append(Seen(now, name, results.ids[row], *answer, results.metas[row]))

    def _take_visit(self, news: TrackJudged, now: float) -> None:
        visits = self._heard_from(news.source, now).visits
        visits.pop(news.track, None)
        told = news.label, news.nearest, news.best.meta, news.frames, news.kind != "end", news.group
        visits[news.track] = Seen(news.last_seen, news.source, news.track, *told)
        if len(visits) > MOST_EACH:
            del visits[next(iter(visits))]

    def _heard_from(self, name: str, now: float) -> _Source:
        source = self._sources.pop(name, None) or _Source()
        self._sources[name], source.heard = source, now
        if len(self._sources) > MOST_SOURCES:
            del self._sources[next(iter(self._sources))]
        return source

    def _each_second(self, now: float) -> None:
        self._rate = self._count / max(1.0, now - self._counted_since)
        self._count, self._counted_since, oldest = 0, now, now - _KEEP_SECONDS
        for source in self._sources.values():
            while source.results and source.results[0].time < oldest:
                source.results.popleft()
            source.visits = {key: seen for key, seen in source.visits.items() if seen.time > oldest}


def _fair_share(by_source: list[list[Seen]]) -> list[Seen]:
    """The latest of each source, then the one before it, and so on. They come newest first."""
    ranked = [(age, seen) for its in by_source[::-1] for age, seen in enumerate(reversed(its))]
    chosen = [seen for _, seen in sorted(ranked, key=itemgetter(0))[:MOST_EACH]]
    return sorted(chosen, key=lambda seen: -seen.time)
