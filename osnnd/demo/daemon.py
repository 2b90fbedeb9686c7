"""The daemon of a demo, which lives in one folder."""

import json
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

from osnnd.errors import Refused

MODEL_FILE = "first.osnn"
_PLACES = f"""
model = "{MODEL_FILE}"
state_dir = "state"
input.bind = ["ipc://in.sock"]
output.bind = ["ipc://out.sock"]
control.bind = "ipc://control.sock"
"""


@contextmanager
def running_daemon(folder: Path, settings: str) -> Iterator[dict[str, Any]]:
    """Run `osnnd run` for as long as the block lasts, and give its "ready" log line."""
    (folder / "osnnd.toml").write_text(_PLACES + settings)
    command = [sys.executable, "-m", "osnnd", "run", "--config", str(folder / "osnnd.toml")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log, lines = process.stderr or (), []
        # A log that nobody reads would fill its pipe, and stop the daemon.
        discarding = Thread(target=deque, args=(log, 0))
        try:
            for line in log:
                lines.append(line)
                if '"event": "ready"' in line:
                    discarding.start()
                    yield json.loads(line)
                    return
            raise Refused("demo", f"The daemon did not start: {''.join(lines)}")
        finally:
            process.terminate()
            if discarding.is_alive():
                discarding.join()
