"""The command that lets a browser in to the console."""

from typing import Any

from osnnd.daemon.commands.handlers import Daemon, answer
from osnnd.daemon.transports.base import ConsoleOutput, Reply
from osnnd.errors import Refused
from osnnd.wire.commands import Console


@answer.register
def console(request: Console, daemon: Daemon, reply: Reply) -> dict[str, Any]:
    for output in daemon.pipeline.outputs:
        if isinstance(output, ConsoleOutput):
            return output.login_link()
    raise Refused(
        "bad_config",
        "The daemon serves no HTTP, so it has no console. Set http.listen, or start it with "
        "`osnnd run --http`.",
    )
