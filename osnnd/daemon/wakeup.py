"""Wake the loop from its poll, for a signal or a finished job."""

import signal
import socket
from contextlib import suppress

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Wakeup:
    """While it is open, signals only queue up here; the loop acts on them between blocks."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno(), warn_on_full_buffer=False)
        for number in (*STOP_SIGNALS, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def fileno(self) -> int:
        return self._reader.fileno()

    def wake(self) -> None:
        """Any thread may call this."""
        with suppress(OSError):
            self._writer.send(b"\0")

    def signals(self) -> set[int]:
        """The signals that came since the last call."""
        try:
            return set(self._reader.recv(4096)) - {0}
        except BlockingIOError:
            return set()

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        self._reader.close()
        self._writer.close()
