"""`osnnctl keygen`."""

from pathlib import Path
from typing import Annotated

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import report, say


def keygen(
    target: Target,
    name: Annotated[
        Path,
        typer.Argument(
            metavar="NAME", help="Write the files to this path, with their endings added."
        ),
    ],
) -> None:
    """Make a CURVE key pair. Hand out NAME.key, and keep NAME.key_secret private.

    Example: osnnctl keygen keys/camera-1
    """
    from osnnd.config.keys import generate

    public, secret = generate(name)
    reply = {"ok": True, "public_key_file": str(public), "secret_key_file": str(secret)}
    report(target.as_json, reply, lambda _: say(f"Wrote {public}, and {secret} to keep private."))
