"""The way of a vector: receive, decode, search, record, publish."""

import time
from collections.abc import Callable, Sequence

from osnnd.backends import Backend, RemoteBackend
from osnnd.core.search.neighbours import Neighbours
from osnnd.daemon.checkpointer import Checkpointer
from osnnd.daemon.commands.committer import Change
from osnnd.daemon.grouper import Grouper
from osnnd.daemon.in_flight import BlocksInFlight
from osnnd.daemon.logs import log
from osnnd.daemon.metrics import Latency
from osnnd.daemon.transports.zeromq.input import Drain
from osnnd.daemon.transports.zeromq.output import Outlet
from osnnd.daemon.transports.zeromq.sockets import Socket
from osnnd.engine import Engine
from osnnd.engine.input.block import Block
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.throttle import Throttle
from osnnd.wire.codec.coalescing import decode_all
from osnnd.wire.events import BadInput, Event, Notice

# Control is polled between these steps, so together they bound how long a request waits.
_READ_SECONDS = 0.02
_BLOCK_SECONDS = 0.06
_FLIGHT_SECONDS = 1.0  # a remote block holds up only a swap, and a large one wastes less

_FEWEST_ROWS = 16
_MOST_UNWATCHED = 256  # rows; fewer are followed for drift once the input pauses
_MOST_UNSORTED = 16  # blocks with an unknown; more at once would hold up the next vector
_MOST_SOURCES_LOGGED = 20  # the journal splits longer lines


class Pipeline:
    def __init__(
        self,
        engine: Engine,
        backend: Backend,
        outlet: Outlet,
        checkpointer: Checkpointer,
        message_bytes: int,
        wake: Callable[[], None],
    ) -> None:
        self.latency = Latency()
        self._engine = engine
        self._checkpointer = checkpointer
        self._backend = backend
        self._outlet = outlet
        self._grouper = Grouper(engine, backend)
        self._drain = Drain()
        self._message_bytes = message_bytes
        self._flights = (
            BlocksInFlight(backend, wake) if isinstance(backend, RemoteBackend) else None
        )
        self._block_seconds = _FLIGHT_SECONDS if self._flights else _BLOCK_SECONDS
        self._block_rows = _FEWEST_ROWS
        self._error_logs = Throttle(per_second=1, burst=20)
        self._group_logs = Throttle(per_second=1, burst=20)

    @property
    def can_read(self) -> bool:
        return self._engine.intake.room > 0 and not self._outlet.unsent

    @property
    def can_classify(self) -> bool:
        has_room = not self._flights or self._flights.has_room
        return has_room and bool(self._engine.intake.backlog) and not self._outlet.unsent

    @property
    def has_blocks_aloft(self) -> bool:
        return bool(self._flights and self._flights.aloft)

    @property
    def is_behind(self) -> bool:
        """Whether `catch_up` has work to do."""
        return bool(self._engine.unwatched_rows) or self._grouper.is_reviewing

    def read(self, sockets: Sequence[Socket]) -> None:
        """Take what has already arrived; never wait to fill a block."""
        intake, now = self._engine.intake, time.time()
        if intake.backlog:  # reads are then far apart, and ZeroMQ's queue could overflow
            self._drain.take_all_next_time()
        for socket in sockets:
            arrivals = self._drain.messages(socket, _READ_SECONDS / len(sockets), intake.room)
            for message in decode_all(arrivals, self._message_bytes):
                if dropped := intake.admit(message, now):
                    self.emit(dropped)

    def classify(self) -> None:
        began = time.monotonic()
        block = self._engine.next_block(self._block_rows, time.time())
        if self._flights:
            self._flights.launch(block)
            return
        found = shadow_found = None
        if block.live:
            found = self._backend.search(block.served.active, block.live.x)
        if block.served.shadow and block.for_shadow:
            shadow_found = self._backend.search(block.served.shadow, block.for_shadow.x)
        self._record(block, found, shadow_found, began)

    def land(self) -> None:
        """Record the blocks that a remote back end has answered."""
        if self._flights:
            for landed in self._flights.landed():
                self._record(*landed)
            self.catch_up()

    def hold(self, held: bool) -> None:
        """Keep new blocks from a remote back end, or let them go again."""
        if self._flights:
            self._flights.held = held

    def release_models(self) -> None:
        """Call it when no change is being made, or the one that it prepares would be dropped."""
        self._backend.keep_only(self._engine.served.models)

    def catch_up(self) -> None:
        self._grouper.earn()
        if self._engine.kept.unsorted:
            self.emit(self._grouper.sort())
        if self._engine.unwatched_rows and (alarms := self._engine.catch_up(time.time())):
            self.emit(alarms)
        if self._grouper.is_reviewing:
            self._grouper.review()

    def install(self, change: Change, cause: str, era: int) -> None:
        if change.served != self._engine.served:
            self._block_rows = _FEWEST_ROWS  # the new model may be far slower
        self.emit(self._engine.install(change.served, cause, era, time.time(), change.aftermath))
        self._grouper.is_reviewing = True
        self.catch_up()

    def emit(self, events: list[Event]) -> None:
        self._outlet.publish(events)
        for event in events:
            if isinstance(event, Notice):
                self._note(event)
            elif isinstance(event, BadInput) and self._error_logs.allows(time.monotonic()):
                log.warning(
                    "bad_input",
                    source=event.source,
                    id=event.id,
                    code=event.code,
                    message=event.message,
                )

    def _record(
        self, block: Block, found: Neighbours | None, shadow_found: Neighbours | None, began: float
    ) -> None:
        events = self._engine.record(block, found, shadow_found, time.time())
        if self._engine.kept.unsorted and self._outlet.alerts_are_wanted:  # they name the group
            events[:0] = self._grouper.sort()
        self.emit(events)
        now = time.time()
        for arrived, vectors in block.arrivals:
            self.latency.add(now - arrived, vectors)
        if found or shadow_found or self._block_rows == _FEWEST_ROWS:
            self._pace(block.rows, time.monotonic() - began)
        if self._engine.unwatched_rows >= _MOST_UNWATCHED:
            self.catch_up()
        elif len(self._engine.kept.unsorted) >= _MOST_UNSORTED:
            self.emit(self._grouper.sort())

    def _note(self, notice: Notice) -> None:
        body = notice.body()
        if notice.topic == "drift":
            self._checkpointer.note(body)
        match body:
            case {"kind": "alarm"}:
                log.warning("alarm", **body)
            case {"kind": "clear"}:
                log.info("clear", **body)
            case {"group": group, "size": size}:  # its members have `meta`, which is never logged
                if self._group_logs.allows(time.monotonic()):
                    log.info("group", group=group, size=size)
            case {"sources": sources} if len(sources) > _MOST_SOURCES_LOGGED:
                log.info(notice.topic, **body | {"sources": None})
            case _:
                log.info(notice.topic, **body)

    def _pace(self, rows: int, seconds: float) -> None:
        """Size the next block to the time budget."""
        fitting = int(rows * self._block_seconds / max(seconds, 1e-9))
        if rows == self._block_rows or seconds > self._block_seconds:
            self._block_rows = max(_FEWEST_ROWS, min(fitting, 4 * self._block_rows, MAX_BLOCK_ROWS))
