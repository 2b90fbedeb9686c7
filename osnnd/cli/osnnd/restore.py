"""`osnnd restore`."""

from pathlib import Path
from typing import Annotated

import typer

from osnnd.cli.terminal import Json, refusals_as_json, report, say, waiting


def restore(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Read this file, made by `osnnctl backup`.")
    ],
    state_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Fill this folder, which must be empty or absent.")
    ],
    as_json: Json = False,
) -> None:
    """Fill a new state folder from a backup.

    Example: osnnd restore door.backup --state-dir /var/lib/osnnd
    """
    from osnnd.store import backup

    with refusals_as_json(as_json), waiting("Restoring"):
        model = backup.restore(file, state_dir)
    result = {"ok": True, "model": model, "state_dir": str(state_dir)}
    text = (
        f"Restored {state_dir}. A backup holds no configuration or keys. Copy yours, point "
        "state_dir at this folder, and start the daemon."
    )
    report(as_json, result, lambda _: say(text))
