"""`osnnctl retract`."""

from typing import Annotated

import typer

from osnnd.cli.osnnctl.feedback import Source
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import report, say
from osnnd.wire.topics import DEFAULT_SOURCE


def retract(
    target: Target,
    row_id: Annotated[str, typer.Argument(metavar="ID", help="The result has this id.")],
    source: Source = DEFAULT_SOURCE,
) -> None:
    """Take back the truth about a result, which then waits for one again.

    Example: osnnctl retract frame-17 --source cam1
    """
    with target.connect() as control:
        reply = control.retract(row_id, source)
    report(target.as_json, reply, lambda _: say(f"{row_id} has no truth now."))
