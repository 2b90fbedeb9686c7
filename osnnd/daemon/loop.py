"""The main loop. Its thread alone touches the sockets and the engine."""

import math
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from osnnd.config.schema import Config
from osnnd.daemon import systemd
from osnnd.daemon.allocator import return_free_memory
from osnnd.daemon.checkpointer import CHECKPOINT_SECONDS, Checkpointer
from osnnd.daemon.commands import Dispatcher
from osnnd.daemon.logs import log
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.base import STALLED_SECONDS, Pollable, Transport
from osnnd.daemon.transports.polling import readable
from osnnd.daemon.wakeup import STOP_SIGNALS, Wakeup
from osnnd.throttle import Throttle
from osnnd.wire.events import Heartbeat

_RETRY_SECONDS = 0.005  # a full XPUB still polls as writable, so sending is retried on a timer
_INPUT_ONLY_POLL_SECONDS = 0.001
_STREAMING_SECONDS = 0.003  # the longest that the other sockets go unwatched, but for one block
_HOT_SECONDS = 1.0  # after a socket last brought vectors
_QUIET_SECONDS = 0.1  # at a stop, input counts as all received after this long without any
_LAST_INPUT_SECONDS = 3.0  # or after this long in any case
_LOSS_LOG_SECONDS = 10.0
_TRIM_SECONDS = 5.0


@dataclass
class _Timer:
    every: float
    action: Callable[[], None]
    due: float = 0.0


class Loop:
    """Polls the transports and runs the timers until a signal, and then finishes what was taken."""

    def __init__(
        self,
        config: Config,
        pipeline: Pipeline,
        dispatcher: Dispatcher,
        checkpointer: Checkpointer,
        transports: Sequence[Transport],
        wakeup: Wakeup,
    ) -> None:
        self._pipeline = pipeline
        self._dispatcher = dispatcher
        self._transports = transports
        self._wakeup = wakeup
        self._next_timer = 0.0
        self._streaming_until = 0.0
        self._losses_logged = 0, 0
        self._skips_logged, self._skip_logs = 0, Throttle(per_second=1 / 60, burst=1)
        self._inputs = [transport.input for transport in transports if transport.input]
        self._input_sockets = [socket for source in self._inputs for socket in source.sockets]
        self._askers = {s: h for one in transports for s, h in one.askers.items()}
        self._hot_until: dict[Pollable, float] = {}
        self._before_input = {s: h for out in pipeline.outputs for s, h in out.handlers.items()}
        self._after_input = {s: h for one in transports for s, h in one.handlers.items()}
        self._after_input[wakeup.fileno()] = self._on_wakeup
        shortest_silence = min(config.drift.silence_seconds, config.tracks.idle_seconds)
        self._timers = [
            _Timer(1.0, self._each_second),
            _Timer(min(1.0, max(0.02, shortest_silence / 4)), self._tick),
            _Timer(config.drift.interval_seconds, self._report),
            _Timer(CHECKPOINT_SECONDS, checkpointer.request),
            _Timer(_LOSS_LOG_SECONDS, self._log_losses),
            _Timer(_TRIM_SECONDS, return_free_memory),
        ]
        if config.learn.from_truth:
            every = config.learn.interval_seconds
            self._timers.append(_Timer(every, dispatcher.learn_if_due, time.monotonic() + every))
        if interval := systemd.watchdog_interval():
            self._timers.append(_Timer(interval, lambda: systemd.notify("WATCHDOG=1")))

    def run(self) -> None:
        while not self._pipeline.is_stopping:
            self._turn(reading=True)
        log.info("stopping")
        systemd.notify("STOPPING=1")
        self._dispatcher.stop_taking_changes()
        self._pipeline.engine.stop_dropping_for_age()
        self._take_last_input()
        self._pipeline.takes_questions = False
        self._finish()
        self._pipeline.engine.end_tracks()
        self._pipeline.catch_up()
        self._finish()
        self._pipeline.refuse_overdue_questions(math.inf)
        self._dispatcher.feedback.work(at_once=True)
        self._report()
        status = self._pipeline.engine.status(time.time())
        totals = ("received", "classified", "dropped", "invalid_rows", "shadow_only", "queued")
        log.info("stopped", unsent=self._pipeline.unsent, **{key: status[key] for key in totals})

    def _turn(self, reading: bool, longest_wait: float = 1.0) -> bool:
        """Wait for work and do one round of it. Returns whether any input or request came."""
        pipeline = self._pipeline
        inputs = self._input_sockets if reading and pipeline.can_read else []
        ready = self._poll(inputs, min(longest_wait, self._seconds_to_spare()))
        arrived = [socket for socket in ready if socket in inputs]
        asking = self._askers.keys() & ready
        if others := len(ready) - len(arrived) - len(asking):
            for socket in self._before_input.keys() & ready:
                self._before_input[socket]()
        for source in self._inputs if arrived else ():
            if its := [socket for socket in arrived if socket in source.sockets]:
                pipeline.read(source, its)
        for socket in asking:
            self._askers[socket]()
        if pipeline.unsent:
            pipeline.flush()
        if pipeline.can_classify:
            pipeline.classify()
        if others or not ready or time.monotonic() >= self._next_timer:
            self._attend(ready)
        if self._dispatcher.feedback:
            self._dispatcher.feedback.work()
        return bool(arrived or asking)

    def _poll(self, inputs: list[Pollable], seconds: float) -> list[Pollable]:
        """Each socket watched costs system calls, so between vectors only the busy ones are."""
        now, bringing = time.monotonic(), [*inputs, *self._askers]
        if now < self._streaming_until:
            hot = [socket for socket in bringing if self._hot_until.get(socket, 0) > now]
            if hot and (ready := readable(hot, min(seconds, _INPUT_ONLY_POLL_SECONDS))):
                return ready
        ready = readable([*self._after_input, *self._before_input, *bringing], seconds)
        only_vectors, now = ready and ready[0] in bringing, time.monotonic()
        self._streaming_until = now + _STREAMING_SECONDS if only_vectors else 0.0
        self._hot_until |= dict.fromkeys(ready, now + _HOT_SECONDS)
        return ready

    def _attend(self, ready: list[Pollable]) -> None:
        """Everything but the stream itself."""
        self._pipeline.catch_up()
        for socket in self._after_input.keys() & ready:
            self._after_input[socket]()
        now = time.monotonic()
        for timer in self._timers:
            if now >= timer.due:
                timer.due = now + timer.every
                timer.action()
        self._next_timer = min(timer.due for timer in self._timers)

    def _seconds_to_spare(self) -> float:
        if self._pipeline.can_classify:
            return 0
        until_timer = max(0, self._next_timer - time.monotonic())
        retrying = self._pipeline.is_behind or self._dispatcher.feedback
        return min(until_timer, _RETRY_SECONDS) if retrying else until_timer

    def _on_wakeup(self) -> None:
        signals = self._wakeup.signals()
        if signals.intersection(STOP_SIGNALS):
            self._pipeline.is_stopping = True
        elif signal.SIGHUP in signals:
            self._dispatcher.reload_configured()
        self._wakeup.make_calls()

    def _tick(self) -> None:
        listening = not (self._pipeline.unsent or self._pipeline.is_stopping)
        self._pipeline.refuse_overdue_questions(time.time())
        self._pipeline.send(self._pipeline.engine.tick(listening, time.time()))

    def _report(self) -> None:
        self._pipeline.send(self._pipeline.engine.report(time.time()))

    def _each_second(self) -> None:
        if self._pipeline.is_stopping:
            systemd.still_stopping()
        pipeline = self._pipeline
        model, counts, blocked = pipeline.model_id, pipeline.engine.counts, pipeline.unsent
        if not blocked:
            pipeline.send([Heartbeat(model)])
        for transport in self._transports:
            transport.each_second()
        systemd.notify(
            f"STATUS=Model {model}: {counts.classified:,} classified, {counts.unknown:,} unknown, "
            f"{counts.dropped:,} dropped{'; blocked by a subscriber' if blocked else ''}"
        )
        grouped, skipped = pipeline.engine.grouping_counts
        if skipped > self._skips_logged and self._skip_logs.allows(time.time()):
            self._skips_logged = skipped
            log.warning("groups_sampling", sorted=grouped, skipped=skipped)

    def _log_losses(self) -> None:
        counts = self._pipeline.engine.counts
        if (counts.dropped, counts.missed) != self._losses_logged:
            self._losses_logged = counts.dropped, counts.missed
            log.warning("input_lost", dropped=counts.dropped, missed=counts.missed)

    def _take_last_input(self) -> None:
        """Read on while senders' messages are still on their way."""
        began = last_input = time.monotonic()
        while (now := time.monotonic()) - began < _LAST_INPUT_SECONDS:
            came = self._turn(True, _QUIET_SECONDS) or not self._pipeline.can_read
            if came or any(transport.is_receiving for transport in self._transports):
                last_input = time.monotonic()
            elif now - last_input > _QUIET_SECONDS:
                return

    def _finish(self) -> None:
        """Answer all that was received, unless a subscriber stalls that for good."""
        pipeline, last_progress = self._pipeline, time.monotonic()
        while (
            self._dispatcher.busy
            or pipeline.has_blocks_in_flight
            or (
                (pipeline.has_input or pipeline.unsent)
                and time.monotonic() - last_progress < STALLED_SECONDS
            )
        ):
            before = pipeline.unsent
            self._turn(reading=False)
            if not before or pipeline.unsent != before:
                last_progress = time.monotonic()
