"""Hand one receiver's events from the loop to the worker."""

import time
from collections import deque
from collections.abc import Callable

from osnnd.daemon.transports.notifying.backlog import MOST_BYTES, Backlog
from osnnd.daemon.transports.notifying.selection import Selection
from osnnd.daemon.transports.notifying.worker import Worker
from osnnd.wire.codec.outbound import Frames
from osnnd.wire.events import Event, Forgotten

_MOST_EVENT_BYTES = 4 << 20


class Feed:
    """The loop adds and the worker takes, so each has a count of its own."""

    def __init__(
        self,
        selection: Selection,
        worker: Worker,
        backlog: Backlog,
        take: Callable[[list[Frames]], None],
    ) -> None:
        self.selection = selection
        self._worker, self._backlog, self._take = worker, backlog, take
        self._untaken = deque[Frames]()
        self._added_bytes = self._taken_bytes = self._refused = 0

    @property
    def dropped(self) -> int:
        return self._refused + self.selection.summarised

    def send(self, events: list[Event]) -> None:
        self._add(self.selection.pick(events, time.monotonic()))
        if Forgotten in map(type, events):
            self._worker.call_soon_threadsafe(self._backlog.forget_strangers)

    def send_summaries(self, at_once: bool = False) -> None:
        self._add(self.selection.summaries(time.monotonic(), at_once))

    def _add(self, messages: list[Frames]) -> None:
        before = self._added_bytes
        for message in messages:
            room = MOST_BYTES - (self._added_bytes - self._taken_bytes)
            if (size := len(message[1])) > min(room, _MOST_EVENT_BYTES):
                self._refused += 1
            else:
                self._untaken.append(message)
                self._added_bytes += size
        if self._added_bytes > before:
            self._worker.call_soon_threadsafe(self._hand_over)

    def _hand_over(self) -> None:
        """All that has gathered goes at once, so that a slow disk is written less often."""
        if messages := [self._untaken.popleft() for _ in range(len(self._untaken))]:
            self._taken_bytes += sum(len(body) for _, body in messages)
            self._take(messages)
