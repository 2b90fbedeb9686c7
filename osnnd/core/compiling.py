"""Have a child process compile code into numba's cache, so that this one need not wait for it."""

import subprocess
import sys
from contextlib import suppress

_MOST_SECONDS = 120
# The lock makes children take turns, so that many short programs cause one compile between them.
_PREAMBLE = f"""
import contextlib, sys
sys.path[:] = sys.argv[1:]
with contextlib.suppress(ImportError, OSError):
    import fcntl
    fcntl.flock(lock := open({__file__!r}), fcntl.LOCK_EX)
"""
KERNEL = "from osnnd.core.search import kernel; kernel.can_be_cached() and kernel.warm_up()"


class Compilation:
    """Runs the program. If that fails, the code is compiled in this process when it is needed.

    The child may outlive this process, and then serves the next.
    """

    def __init__(self, program: str) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        if sys.executable and not hasattr(sys, "frozen"):  # a frozen program is not Python
            command, nowhere = [sys.executable, "-P", "-c", _PREAMBLE + program], subprocess.DEVNULL
            with suppress(OSError):
                self._child = subprocess.Popen(
                    [*command, *map(str, sys.path)], stdin=nowhere, stdout=nowhere, stderr=nowhere
                )

    def is_over(self) -> bool:
        return self._child is None or self._child.poll() is not None

    def wait(self) -> None:
        if self._child:
            try:
                self._child.wait(_MOST_SECONDS)
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait()
