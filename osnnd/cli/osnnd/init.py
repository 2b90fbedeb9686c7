"""`osnnd init`: write a small configuration for one kind of use, with its keys and tokens."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from osnnd.cli.terminal import say
from osnnd.errors import Refused
from osnnd.files import PRIVATE

_CONFIG = "osnnd.toml"
_TOKENS = "keys/data.token", "keys/control.token"
_DAEMON_KEY, _CLIENT_KEY = "keys/daemon", "keys/clients/client"


def init(
    case: Annotated[
        Literal["camera", "chat", "sensors"],
        typer.Argument(
            metavar="camera|chat|sensors",
            help="A camera gets the console and groups of visits. A chat bot gets HTTP and "
            "learning. Sensors get metrics and learning.",
        ),
    ],
    folder: Annotated[
        Path,
        typer.Argument(metavar="[FOLDER]", help="Write the files here, or in the current folder."),
    ] = Path(),
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Serve this model file. Without one, it starts empty."),
    ] = None,
    network: Annotated[
        bool,
        typer.Option("--network", help="Let other machines connect over ZeroMQ, with CURVE keys."),
    ] = False,
    service: Annotated[
        bool,
        typer.Option(
            "--service", help="Prepare for systemd, with a copy of the model as model.osnn."
        ),
    ] = False,
) -> None:
    """Write a small configuration for your case, with its keys and tokens.

    It never replaces a file.

    Example: osnnd init chat bot --model intents.osnn
    """
    from jinja2 import Template

    from osnnd.config import keys, tokens
    from osnnd.daemon.transports.http import require_web

    if model and not model.is_file():
        raise Refused("not_found", f"{model} is not a file. Make a model with `osnnd fit`.")
    copy = _copy_for_service(model, folder) if service and model else None
    for path in filter(None, (folder / _CONFIG, folder / "keys", copy)):
        if os.path.lexists(path):
            raise Refused("exists", f"{path} already exists. Give another folder.")
    served = copy or model
    template = Path(__file__).with_name("init.toml.jinja").read_text()
    text = Template(template, trim_blocks=True).render(
        case=case, model=served and _as_toml(served, folder), network=network, service=service
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if model and copy:
            copy.touch(mode=PRIVATE)
            shutil.copyfile(model, copy)
        (folder / _CONFIG).write_bytes(text.encode())
    except OSError as error:
        raise Refused(
            "unwritable", f"Cannot write in {folder}: {error.strerror}. Give another folder."
        ) from error
    say(f"Wrote {folder / _CONFIG}.")
    if copy:
        say(f"Copied {model} to {copy}.")
    if case != "sensors":
        for name in _TOKENS:
            tokens.generate(folder / name)
        say(f"Wrote the tokens {' and '.join(str(folder / name) for name in _TOKENS)}.")
    if network:
        public, _ = keys.generate(folder / _DAEMON_KEY)
        _, secret = keys.generate(folder / _CLIENT_KEY)
        say(f"Move {secret} to the other machine, with a copy of {public}.")
    if case != "sensors":
        try:
            require_web("This configuration")
        except Refused as lack:
            say(lack.message)
    if service:
        say(
            "Install these files with the unit from `osnnd sample unit`, or `user-unit`. "
            "The steps are in docs/guides/run-as-a-service.md."
        )
    else:
        say(f"Start it with: osnnd run --config {shlex.quote(str(folder / _CONFIG))}")


def _copy_for_service(model: Path, folder: Path) -> Path | None:
    """The install steps copy this name, and the system's unit cannot see a home folder."""
    copy = folder / "model.osnn"
    return None if copy.exists() and copy.samefile(model) and model.name == copy.name else copy


def _as_toml(model: Path, folder: Path) -> str:
    """A model inside the folder is named from there, so that the two can move together."""
    path, base = model.parent.resolve() / model.name, folder.resolve()
    name = str(path.relative_to(base) if path.is_relative_to(base) else path)
    if name.startswith("~"):  # which would mean a home folder
        name = str(path)
    return json.dumps(name, ensure_ascii=False).replace("\x7f", "\\u007f")
