"""The latest tracks that have ended, so that a truth, `explain` or `enroll` can still name one."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import msgpack

from osnnd.engine.stateful import Edit
from osnnd.model import Model
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.wire.fields import Id

MOST_ENDED = 50_000

Key: TypeAlias = tuple[str, str]
"""A source, and a track's id as text."""


class Summary(NamedTuple):
    """Where a track's results are. It names no class, so no edit concerns it."""

    track: Id
    first_number: int  # of its results
    number: int  # of the result that stands for it
    id: Id  # of that result
    frames: int
    first_seen: float
    last_seen: float


class EndedTracks:
    """The latest under each key. It is `Stateful`."""

    def __init__(self, keep_seconds: float) -> None:
        self._keep_seconds = keep_seconds
        self._by_key: OrderedDict[Key, Summary] = OrderedDict()
        self._unsaved = 0  # no more than this many of the newest

    def __iter__(self) -> Iterator[Key]:
        return iter(self._by_key)

    def get(self, key: Key) -> Summary | None:
        return self._by_key.get(key)

    def add(self, key: Key, summary: Summary) -> None:
        self._by_key.pop(key, None)
        self._by_key[key] = summary
        self._unsaved += 1
        if len(self._by_key) > MOST_ENDED:
            self._by_key.popitem(last=False)

    def expire(self, now: float) -> None:
        by_key = self._by_key
        while by_key and next(iter(by_key.values())).last_seen < now - self._keep_seconds:
            by_key.popitem(last=False)

    def on_edit(self, model: Model, edit: Edit, erased: FingerprintedNames) -> dict[str, Any]:
        return {}

    def snapshot(self) -> dict[str, Any]:
        return self._newest(MOST_ENDED)

    def changes(self, now: float) -> dict[str, Any]:
        return self._newest(self._unsaved) if self._unsaved else {}

    def mark_saved(self, whole: bool) -> None:
        self._unsaved = 0

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        for step in saved:
            for key, summary in reversed(msgpack.decode(step["ended"].data)):
                self.add(tuple(key), Summary(*summary))
        self._unsaved = 0
        self.expire(now)

    def _newest(self, count: int) -> dict[str, Any]:
        packed = msgpack.encode(list(islice(reversed(self._by_key.items()), count)))
        return {"ended": np.frombuffer(packed, np.uint8)}
