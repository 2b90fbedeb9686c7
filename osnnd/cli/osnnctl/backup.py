"""`osnnctl backup`."""

from pathlib import Path
from typing import Annotated

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import report, say


def backup(
    target: Target,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Write to this file.")],
) -> None:
    """Save all of the daemon's state to one file. The daemon keeps serving meanwhile.

    Example: osnnctl backup door.backup
    """
    with target.connect() as control:
        reply = {**control.backup(file), "path": str(file)}
    text = f"Wrote {reply['bytes']:,} bytes to {file}; the active model is {reply['model']}."
    report(target.as_json, reply, lambda _: say(text))
