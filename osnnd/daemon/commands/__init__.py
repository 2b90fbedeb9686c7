"""What the daemon does on a control request.

A command is declared in `wire.commands`. Its handler is a function in one of the modules here,
which `handlers` finds by the type of its first argument.
"""

from osnnd.daemon.commands import (  # noqa: F401
    backups,
    console,
    edits,
    erasing,
    journal,
    learning,
    notify,
    reads,
    rows,
    swaps,
)
from osnnd.daemon.commands.dispatcher import Dispatcher

__all__ = ["Dispatcher"]
