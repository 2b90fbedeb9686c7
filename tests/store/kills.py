"""Kill a process at each step by which it changes the state folder."""

import os
import signal
import sys
from itertools import count

_STEPS = {
    *(f"BufferedWriter.{name}" for name in ("write", "flush")),
    *(f"Connection.{name}" for name in ("execute", "executemany", "close")),
    *("mkdir", "fsync", "replace", "unlink"),
}


def killed_at_step(number, action):
    """Run `action` in a child that is killed before its n-th such call, if it gets there."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps = count(1)

    def watch(frame, event, call):
        if event != "c_call" or call.__qualname__ not in _STEPS:
            return
        only_reads = frame.f_code.co_name in ("transaction", "_read", "read_history", "_dropped")
        if not (only_reads and call.__name__ == "execute") and next(steps) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    status = 1
    try:
        sys.setprofile(watch)
        action()
        status = 0
    finally:
        os._exit(status)
