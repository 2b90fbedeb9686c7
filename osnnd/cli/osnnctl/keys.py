"""`osnnctl keygen` and `token`."""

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


def token(
    target: Target,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Write the token to this file.")],
) -> None:
    """Make a secret token for HTTP, in a file that only you can read.

    Example: osnnctl token keys/data.token
    """
    from osnnd.config.tokens import generate

    generate(file)
    reply = {"ok": True, "token_file": str(file)}
    report(target.as_json, reply, lambda _: say(f"Wrote {file}. Name it under [http]."))
