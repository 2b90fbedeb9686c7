"""The main loop. Its thread alone touches the sockets and the engine."""

import math
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import zmq

from osnnd.config.schema import Config
from osnnd.daemon import systemd
from osnnd.daemon.checkpointer import CHECKPOINT_SECONDS, Checkpointer
from osnnd.daemon.commands.dispatcher import Dispatcher
from osnnd.daemon.logs import log
from osnnd.daemon.metrics import Metrics
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.zeromq.output import STALLED_SECONDS
from osnnd.daemon.transports.zeromq.sockets import POLLIN
from osnnd.daemon.transports.zeromq.transport import Ports
from osnnd.daemon.wakeup import STOP_SIGNALS, Wakeup
from osnnd.engine import Engine

_RETRY_SECONDS = 0.005  # a full XPUB still polls as writable, so sending is retried on a timer
_GLANCE_SECONDS = 0.001
_STREAMING_SECONDS = 0.003  # the longest that the other sockets go unwatched, but for one block
_QUIET_SECONDS = 0.1  # at a stop, input counts as all received after this long without any
_LAST_CALL_SECONDS = 3.0  # or after this long in any case
_LOSS_LOG_SECONDS = 10.0


@dataclass
class _Timer:
    every: float
    action: Callable[[], None]
    due: float = 0.0


class Loop:
    def __init__(
        self,
        config: Config,
        engine: Engine,
        stream: Pipeline,
        dispatcher: Dispatcher,
        ports: Ports,
        wakeup: Wakeup,
        checkpointer: Checkpointer,
        metrics: Metrics,
    ) -> None:
        self._engine = engine
        self._stream = stream
        self._desk = dispatcher
        self._ports = ports
        self._wakeup = wakeup
        self._checkpointer = checkpointer
        self._metrics = metrics
        self._stopping = False
        self._next_timer = 0.0
        self._streaming_until = 0.0
        self._losses_logged = 0, 0
        self._handlers: dict[Any, Callable[[], None]] = {
            wakeup.fileno(): self._on_wakeup,
            ports.control.socket: dispatcher.serve,
        }
        self._timers = [
            _Timer(1.0, self._each_second),
            _Timer(min(1.0, max(0.02, config.drift.silence_seconds / 4)), self._tick),
            _Timer(config.drift.interval_seconds, self._report),
            _Timer(CHECKPOINT_SECONDS, checkpointer.request),
            _Timer(_LOSS_LOG_SECONDS, self._log_losses),
        ]
        if interval := systemd.watchdog_interval():
            self._timers.append(_Timer(interval, lambda: systemd.notify("WATCHDOG=1")))

    def run(self) -> None:
        while not self._stopping:
            self._turn(reading=True)
        log.info("stopping")
        systemd.notify("STOPPING=1")
        self._desk.stop_taking_changes()
        self._engine.intake.stop_shedding_for_age()
        self._take_last_input()
        self._finish()
        self._desk.feedback.work(at_once=True)
        self._stream.catch_up()
        self._report()
        status = self._engine.status(time.time())
        totals = ("received", "classified", "dropped", "invalid_rows", "shadow_only", "queued")
        log.info("stopped", unsent=self._ports.outlet.unsent, **{k: status[k] for k in totals})

    def _turn(self, reading: bool, longest_wait: float = 1.0) -> bool:
        """Wait for work and do one round of it. Returns whether any input came."""
        inputs = self._ports.inlet.sockets if reading and self._stream.can_read else []
        ready = self._poll(inputs, min(longest_wait, self._seconds_to_spare()))
        arrived = [socket for socket in ready if socket in inputs]
        if self._ports.outlet.socket in ready:  # first, so that a new subscriber misses nothing
            self._ports.outlet.read_subscriptions()
        if arrived:
            self._stream.read(arrived)
        if self._ports.outlet.unsent:
            self._ports.outlet.flush()
        if self._stream.can_classify:
            self._stream.classify()
        if not ready or len(ready) > len(arrived) or time.monotonic() >= self._next_timer:
            self._attend([self._handlers[socket] for socket in ready if socket in self._handlers])
        if self._desk.feedback:
            self._desk.feedback.work()
        self._checkpointer.work()
        return bool(arrived)

    def _poll(self, inputs: list[Any], seconds: float) -> list[Any]:
        """Each socket watched costs system calls, so between vectors only the inputs are."""
        streaming = inputs and time.monotonic() < self._streaming_until
        if streaming and (ready := _readable(inputs, min(seconds, _GLANCE_SECONDS))):
            return ready
        ready = _readable([*self._handlers, self._ports.outlet.socket, *inputs], seconds)
        only_input = ready and ready[0] in inputs
        self._streaming_until = time.monotonic() + _STREAMING_SECONDS if only_input else 0.0
        return ready

    def _attend(self, handlers: list[Callable[[], None]]) -> None:
        """Everything but the stream itself."""
        self._stream.catch_up()
        for handler in handlers:
            handler()
        now = time.monotonic()
        for timer in self._timers:
            if now >= timer.due:
                timer.due = now + timer.every
                timer.action()
        self._next_timer = min(timer.due for timer in self._timers)

    def _seconds_to_spare(self) -> float:
        if self._stream.can_classify:
            return 0
        until_timer = max(0, self._next_timer - time.monotonic())
        waiting = self._checkpointer.behind or self._desk.feedback
        retrying = waiting or self._ports.outlet.unsent or self._stream.is_behind
        return min(until_timer, _RETRY_SECONDS) if retrying else until_timer

    def _on_wakeup(self) -> None:
        signals = self._wakeup.signals()
        if signals.intersection(STOP_SIGNALS):
            self._stopping = True
        elif signal.SIGHUP in signals:
            self._desk.reload_configured()
        self._stream.land()
        self._desk.finish_change()
        self._metrics.answer_scrapes()

    def _tick(self) -> None:
        listening = not (self._ports.outlet.unsent or self._stopping)
        self._stream.emit(self._engine.tick(listening, time.time()))

    def _report(self) -> None:
        self._stream.emit(self._engine.report())

    def _each_second(self) -> None:
        if self._stopping:
            systemd.still_stopping()
        self._ports.inlet.mend_links()
        model, counts = self._engine.served.active.id, self._engine.counts
        blocked = self._ports.outlet.unsent
        if not blocked:
            self._ports.outlet.beat(model)
        systemd.notify(
            f"STATUS=Model {model}: {counts.classified:,} classified, {counts.unknown:,} unknown, "
            f"{counts.dropped:,} dropped{'; blocked by a subscriber' if blocked else ''}"
        )

    def _log_losses(self) -> None:
        dropped, missed = losses = self._engine.counts.dropped, self._engine.counts.missed
        if losses != self._losses_logged:
            self._losses_logged = losses
            log.warning("input_lost", dropped=dropped, missed=missed)

    def _take_last_input(self) -> None:
        """Read on while senders' messages are still on their way."""
        began = last_input = time.monotonic()
        while (now := time.monotonic()) - began < _LAST_CALL_SECONDS:
            if self._turn(True, _QUIET_SECONDS) or not self._stream.can_read:
                last_input = time.monotonic()
            elif now - last_input > _QUIET_SECONDS:
                return

    def _finish(self) -> None:
        """Answer all that was received, unless a subscriber stalls that for good."""
        outlet, last_progress = self._ports.outlet, time.monotonic()
        while (
            self._desk.busy
            or self._stream.has_blocks_aloft
            or (
                (self._engine.intake.backlog or outlet.unsent)
                and time.monotonic() - last_progress < STALLED_SECONDS
            )
        ):
            before = outlet.unsent
            self._turn(reading=False)
            if not before or outlet.unsent != before:
                last_progress = time.monotonic()


def _readable(sockets: list[Any], seconds: float) -> list[Any]:
    watched = [(socket, POLLIN) for socket in sockets]
    return [socket for socket, _ in zmq.zmq_poll(watched, math.ceil(seconds * 1000))]
