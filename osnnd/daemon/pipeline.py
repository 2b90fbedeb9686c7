"""The way of a vector: admit, search, record, send."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from osnnd.backends import Backend, RemoteBackend
from osnnd.core.search.neighbours import Neighbours
from osnnd.daemon.in_flight import BlocksInFlight
from osnnd.daemon.latency import Latency
from osnnd.daemon.search_thread import FEWEST_THREADED_ROWS, SearchThread
from osnnd.daemon.time_budget import TimeBudget
from osnnd.daemon.transports.base import Input, Output, Pollable
from osnnd.daemon.wakeup import CallSoon
from osnnd.engine import Block, Edit, Engine, Measurements, ServedModels
from osnnd.errors import Refused
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.wire.events import Event
from osnnd.wire.questions import Question

_BLOCK_SECONDS = 0.06  # commands are polled between blocks, so this bounds how long one waits
_REMOTE_BLOCK_SECONDS = 1.0  # a remote block holds up only a swap, and a large one wastes less
_FEWEST_ROWS = 16
_MOST_UNFOLLOWED_ROWS = 256  # fewer are followed for drift once the input pauses
_MOST_UNGROUPED_BLOCKS = 16  # more at once would hold up the next vector


class Pipeline:
    """Drives the engine: it has the clock, the back end and the outputs. It is the loop's alone."""

    def __init__(self, engine: Engine, backend: Backend, call_soon: CallSoon) -> None:
        self.outputs: list[Output] = []
        self.latency = Latency()
        self.unsent = 0
        """How much the outputs hold back. While there is any, no input is taken."""
        self.is_stopping = False
        self.takes_questions = True
        self._engine = engine
        self._backend = backend
        self._call_soon = call_soon
        self._grouping_time = TimeBudget()
        self._block_rows = _FEWEST_ROWS
        self._once_idle: Callable[[], None] | None = None
        self._is_rejudging = False
        self._remote = remote = backend if isinstance(backend, RemoteBackend) else None
        self._block_seconds = _REMOTE_BLOCK_SECONDS if remote else _BLOCK_SECONDS
        self._in_flight = BlocksInFlight(
            remote or SearchThread(backend, self._grouping_time.count_other_work),
            partial(call_soon, self._record_completed),
        )

    @property
    def engine(self) -> Engine:
        """For commands. All that it has to tell has been sent, so an answer is never ahead."""
        self.catch_up()
        return self._engine

    @property
    def model_id(self) -> str:
        return self._engine.served.active.id

    @property
    def can_read(self) -> bool:
        return not self.unsent and self._engine.room > 0

    @property
    def can_classify(self) -> bool:
        if self._in_flight and (self._once_idle or not self._in_flight.has_room):
            return False
        return not self.unsent and self._engine.has_input

    @property
    def has_input(self) -> bool:
        return self._engine.has_input

    @property
    def has_blocks_in_flight(self) -> bool:
        return bool(self._in_flight)

    @property
    def is_behind(self) -> bool:
        """Whether `catch_up` or `flush` has work to do."""
        engine = self._engine
        return bool(
            self.unsent
            or engine.unfollowed_rows
            or engine.ungrouped_blocks
            or engine.needs_rejudging
        )

    def measurements(self) -> Measurements:
        return self._engine.measurements(time.time())

    def read(self, source: Input, ready: list[Pollable]) -> None:
        """Take what has already arrived; never wait to fill a block."""
        engine, now = self._engine, time.time()
        for message in source.read(ready, engine.room, busy=engine.has_input):
            if dropped := engine.admit(message, now):
                self.send(dropped)

    def ask(self, question: Question) -> None:
        """It gets one reply, at once if it is refused."""
        try:
            if not self.takes_questions:
                raise Refused("stopping", "The daemon is stopping. Ask again once it is back.")
            self._engine.ask(question, time.time())
        except Refused as refusal:
            question.reply(refusal)

    def count_dropped(self, reason: str) -> None:
        """A request, a reply or an event that a transport had no room for."""
        self._engine.counts.requests_dropped[reason] += 1

    def refuse_overdue_questions(self, now: float) -> None:
        for question, refusal in self._engine.overdue_questions(now):
            question.reply(refusal)

    def classify(self) -> None:
        began, now = time.monotonic(), time.time()
        self.refuse_overdue_questions(now)
        block = self._engine.next_block(self._block_rows, now)
        has_backlog = block.rows >= FEWEST_THREADED_ROWS and self._engine.has_input
        if has_backlog or self._in_flight or self._remote:
            return self._in_flight.submit(block, began)
        active, shadow = block.searches()
        search = self._backend.search
        return self._record(block, active and search(*active), shadow and search(*shadow), began)

    def catch_up(self) -> None:
        """Do the work that the engine has put off."""
        engine = self._engine
        self._grouping_time.earn(engine.has_input)
        if engine.ungrouped_blocks:
            self.send(self._group())
        if engine.unfollowed_rows:
            self.send(engine.catch_up(time.time()))
        if engine.needs_rejudging and not (self._is_rejudging or self._once_idle):
            self._grouping_time.earn(engine.has_input)
            if self._grouping_time.has_plenty:  # new vectors get the time first
                self._rejudge()
                self._grouping_time.charge()

    def between_blocks(self, call: Callable[[], None]) -> None:
        """Make the call once no block is being searched. None is begun until then."""
        self._once_idle = call
        self._call_if_idle()

    def install(self, served: ServedModels, edit: Edit, cause: str, epoch: int) -> dict[str, Any]:
        """Call it between blocks. Returns what the engine adds to the reply."""
        if served != self._engine.served:
            self._block_rows = _FEWEST_ROWS  # the new model may be far slower
        if edit.erased and edit.erased.name:  # or their ends would bring the name back
            self._engine.end_tracks(edit.erased.name)
        reply, events = self.engine.install(served, edit, cause, epoch, time.time())
        self.send(events)
        self.catch_up()
        return reply

    def erase_from_outputs(self) -> list[Future[list[str]]]:
        """Each future gives the files that should have changed and did not."""
        is_erased = self._engine.erased_names()
        erasing = (output.erase(is_erased) for output in self.outputs if is_erased)
        return [future for future in erasing if future]

    def release_models(self) -> None:
        """Call it when no change is being made, or the model that it prepares would be dropped."""
        self._backend.keep_only(self._engine.served.models)

    def send(self, events: list[Event]) -> None:
        if events:
            unsent = 0
            for output in self.outputs:
                output.send(events)
                unsent += output.unsent
            self.unsent = unsent

    def flush(self) -> None:
        for output in self.outputs:
            output.flush()
        self.unsent = sum(output.unsent for output in self.outputs)

    def _record(
        self, block: Block, found: Neighbours | None, shadow_found: Neighbours | None, began: float
    ) -> None:
        engine = self._engine
        answered = engine.answer(block, found, shadow_found)
        for question in block.finished:
            question.reply(question.outcome())
        events = engine.record(answered, time.time())
        # An alert names its group, so grouping cannot be put off while anyone listens for alerts.
        if engine.ungrouped_blocks and any(output.wants("unknown") for output in self.outputs):
            events[:0] = self._group()
        self.send(events)
        now = time.time()
        for arrived, vectors in block.arrivals:
            self.latency.add(now - arrived, vectors)
        if found or shadow_found or self._block_rows == _FEWEST_ROWS:
            self._size_next_block(block.rows, time.monotonic() - began)
        if engine.unfollowed_rows >= _MOST_UNFOLLOWED_ROWS:
            self.catch_up()
        elif engine.ungrouped_blocks >= _MOST_UNGROUPED_BLOCKS:
            self.send(self._group())

    def _record_completed(self) -> None:
        for completed in self._in_flight.completed():
            self._record(*completed)
        self.catch_up()
        self._call_if_idle()

    def _call_if_idle(self) -> None:
        if self._once_idle and not (self._in_flight or self._is_rejudging):
            self._once_idle()  # which is still set, so that the call begins no search
            self._once_idle = None

    def _rejudge(self) -> None:
        """A remote search may take seconds, so the loop does not wait for it."""
        engine, remote = self._engine, self._remote
        if not (stale := engine.to_rejudge()):
            return
        if not remote:
            engine.rejudge(stale, self._backend.search(stale.model, stale.vectors))
            return

        def finish() -> None:
            self._is_rejudging = False
            engine.rejudge(stale, search.result())
            self._call_if_idle()

        self._is_rejudging, search = True, remote.submit(stale.model, stale.vectors)
        search.add_done_callback(lambda _: self._call_soon(finish))

    def _group(self) -> list[Event]:
        self._grouping_time.earn(self._engine.has_input)
        events = self._engine.group_unknowns(self._grouping_time.charge, time.time())
        self._grouping_time.charge()
        return events

    def _size_next_block(self, rows: int, seconds: float) -> None:
        fitting = int(rows * self._block_seconds / max(seconds, 1e-9))
        if rows == self._block_rows or seconds > self._block_seconds:
            self._block_rows = max(_FEWEST_ROWS, min(fitting, 4 * self._block_rows, MAX_BLOCK_ROWS))
