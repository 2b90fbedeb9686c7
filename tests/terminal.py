"""What a command shows when its stderr is a terminal."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support import program


def on_terminal(name, *arguments):
    ours, theirs = pty.openpty()
    command, env = [program(name), *arguments], {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown
