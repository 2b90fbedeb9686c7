"""How signals and other threads reach the loop."""

import signal
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

CallSoon: TypeAlias = Callable[[Callable[[], object]], None]


class Wakeup:
    """Signals and calls only queue up here, and the loop takes them between blocks."""

    def __init__(self) -> None:
        self._calls: deque[Callable[[], object]] = deque()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    def catch_signals(self) -> None:
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        for number in (*STOP_SIGNALS, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def fileno(self) -> int:
        return self._reader.fileno()

    def call_soon(self, call: Callable[[], object]) -> None:
        """Have the loop's thread make this call. Any thread may ask."""
        self._calls.append(call)
        with suppress(OSError):
            self._writer.send(b"\0")

    def signals(self) -> set[int]:
        """The signals that came since the last time."""
        try:
            return set(self._reader.recv(4096)) - {0}
        except BlockingIOError:
            return set()

    def make_calls(self) -> None:
        """Call it after `signals`. Calls that are asked for meanwhile wait for the next time."""
        for _ in range(len(self._calls)):
            self._calls.popleft()()

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        self._reader.close()
        self._writer.close()
