"""The way of a vector: receive, decode, search, record, publish."""

import time
from collections.abc import Sequence

from osnnd.backends import LocalBackend
from osnnd.daemon.inlet import waiting_messages
from osnnd.daemon.logs import log
from osnnd.daemon.outlet import Outlet
from osnnd.daemon.sockets import Socket
from osnnd.engine import Engine, Lineup
from osnnd.engine.throttle import Throttle
from osnnd.wire.events import BadInput, Event, Notice
from osnnd.wire.inbound import decode

# Control is polled between these steps, so together they bound how long a request waits.
_READ_SECONDS = 0.02
_BLOCK_SECONDS = 0.04

_FEWEST_ROWS, _MOST_ROWS = 16, 1_024


class Stream:
    def __init__(
        self, engine: Engine, backend: LocalBackend, outlet: Outlet, message_bytes: int
    ) -> None:
        self._engine = engine
        self._backend = backend
        self._outlet = outlet
        self._message_bytes = message_bytes
        self._block_rows = _FEWEST_ROWS
        self._error_logs = Throttle(per_second=1, burst=20)

    @property
    def can_read(self) -> bool:
        return self._engine.intake.has_room and not self._outlet.unsent

    @property
    def can_classify(self) -> bool:
        return bool(self._engine.intake.backlog) and not self._outlet.unsent

    def read(self, sockets: Sequence[Socket]) -> None:
        """Take what has already arrived; never wait to fill a block."""
        intake, now = self._engine.intake, time.time()
        for socket in sockets:
            for frames in waiting_messages(socket, _READ_SECONDS / len(sockets)):
                intake.admit(decode(frames, self._message_bytes), now)
                if not intake.has_room:
                    break

    def classify(self) -> None:
        began = time.monotonic()
        block = self._engine.next_block(self._block_rows, time.time())
        found = shadow_found = None
        if block.live:
            found = self._backend.search(block.lineup.active, block.live.x)
        if block.lineup.shadow and block.for_shadow:
            shadow_found = self._backend.search(block.lineup.shadow, block.for_shadow.x)
        self.emit(self._engine.record(block, found, shadow_found, time.time()))
        if found or shadow_found or self._block_rows == _FEWEST_ROWS:
            self._pace(block.rows, time.monotonic() - began)

    def install(self, lineup: Lineup, cause: str) -> None:
        if lineup != self._engine.lineup:
            self._block_rows = _FEWEST_ROWS  # the new model may be far slower
        self.emit(self._engine.install(lineup, cause))

    def emit(self, events: list[Event]) -> None:
        self._outlet.publish(events)
        for event in events:
            if isinstance(event, Notice):
                log.info(event.kind, **event.body)
            elif isinstance(event, BadInput) and self._error_logs.allows(time.monotonic()):
                log.warning(
                    "bad_input",
                    source=event.source,
                    id=event.id,
                    code=event.code,
                    message=event.message,
                )

    def _pace(self, rows: int, seconds: float) -> None:
        """Size the next block to the time budget."""
        fitting = int(rows * _BLOCK_SECONDS / max(seconds, 1e-9))
        if rows == self._block_rows or seconds > _BLOCK_SECONDS:
            self._block_rows = max(_FEWEST_ROWS, min(fitting, 4 * self._block_rows, _MOST_ROWS))
