"""Keep Ray's driver in a child process.

Ray ends a driver whose node or head has gone, takes over its signals, and writes to its stderr.
The daemon must be spared all three.
"""

import os
import subprocess
import sys
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from osnnd.backends.cluster.status import cause_of

_CHILD = f"from {__name__} import serve; serve()"


class DriverLost(Exception):
    """The driver has failed, and its actors have ended with it."""


class DriverProcess:
    """The daemon's handle on that child. Up to `callers` threads can call it at once."""

    def __init__(self, callers: int) -> None:
        ours, theirs = zip(*(Pipe() for _ in range(callers)), strict=True)
        numbers = [end.fileno() for end in theirs]
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD, *map(str, numbers)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=numbers,
            env={"RAY_USAGE_STATS_ENABLED": "0", **os.environ},
            start_new_session=True,  # Ctrl-C is for the daemon, which has vectors to finish
        )
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        for our_end, their_end in zip(ours, theirs, strict=True):
            self._idle.put(our_end)
            their_end.close()

    def call(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        """Call a method of `Driver`. One that fails, or outlasts `timeout`, ends the driver."""
        pipe, timer = self._idle.get(), threading.Timer(timeout or 0, self.close)
        try:
            if timeout:
                timer.start()
            pipe.send((method, arguments))
            result = pipe.recv()
        except (OSError, EOFError):
            result = DriverLost("Ray's driver ended, or stopped answering")
        finally:
            timer.cancel()
            self._idle.put(pipe)
        if isinstance(result, DriverLost):
            self.close()
            raise result
        return result

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        if self._child.stdin:
            self._child.stdin.close()


def serve() -> None:
    """The child's side. It ends as soon as the daemon does, however that ends."""
    from osnnd.backends.cluster.driver import Driver

    driver = Driver()
    for number in sys.argv[1:]:
        threading.Thread(target=_answer, args=(driver, Connection(int(number)))).start()
    sys.stdin.read()
    os._exit(0)


def _answer(driver: object, pipe: Connection) -> None:
    while True:
        method, arguments = pipe.recv()
        try:
            result = getattr(driver, method)(*arguments)
        except Exception as error:
            result = DriverLost(cause_of(error))
        pipe.send(result)
        del arguments, result  # an idle thread would keep some rows
