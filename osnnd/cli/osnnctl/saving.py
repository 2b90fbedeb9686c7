"""`osnnctl export` and `backup`."""

from pathlib import Path
from typing import Annotated

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import report, say, tell


def export(
    target: Target,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Write to this file.")],
) -> None:
    """Save the active model to a model file. The file includes the live edits.

    Example: osnnctl export faces-2.osnn
    """
    with target.working("Exporting") as control:
        reply = {**control.export(file), "path": str(file)}
    report(target.as_json, reply, lambda _: say(f"Wrote model {reply['model']} to {file}."))
    if reason := reply.get("not_recorded"):
        tell(f"The copy is whole, but the daemon still counts its edits as not exported: {reason}")


def backup(
    target: Target,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Write to this file.")],
) -> None:
    """Save all of the daemon's state to one file. The daemon keeps serving meanwhile.

    Example: osnnctl backup door.backup
    """
    with target.working("Backing up") as control:
        reply = {**control.backup(file), "path": str(file)}
    text = f"Wrote {reply['bytes']:,} bytes to {file}; the active model is {reply['model']}."
    report(target.as_json, reply, lambda _: say(text))
