"""Which daemon `osnnctl` talks to, and how. These options work before or after the command."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from osnnd.cli.signatures import declare
from osnnd.cli.terminal import Json, refusals_as_json, waiting
from osnnd.client import Control, Keys
from osnnd.config.endpoints import dialable
from osnnd.errors import Refused

if TYPE_CHECKING:
    from osnnd.data import Shape

_DEFAULT_TIMEOUT = 30.0
START_SECONDS = 60.0  # a first start compiles code, perhaps on a slow and busy machine


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise typer.BadParameter("give a number of seconds above 0.")
    return seconds


@dataclass(frozen=True)
class Target:
    """The options that every command shares: where the daemon is, the keys, and the output."""

    control: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="Connect to this control socket.")
    ] = None
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Find the daemon through its configuration file."),
    ] = None
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=_positive,
            help=f"Wait this long for an answer. The default is {_DEFAULT_TIMEOUT:g}.",
        ),
    ] = None
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", envvar="OSNND_KEY", help="Use your .key_secret file for CURVE."
        ),
    ] = None
    server_key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", envvar="OSNND_SERVER_KEY", help="Use the daemon's .key file for CURVE."
        ),
    ] = None
    as_json: Json = False

    @property
    def seconds(self) -> float:
        return self.timeout or _DEFAULT_TIMEOUT

    def keys(self) -> Keys | None:
        if self.key and self.server_key:
            return Keys.from_files(self.key, self.server_key)
        if self.key or self.server_key:
            raise typer.BadParameter("CURVE needs both --key and --server-key.")
        return None

    def connect(self, wait_for_start: bool = False) -> Control:
        endpoint, keys = self.control, self.keys()
        if endpoint is None and self.config:
            from osnnd.config.loading import load_config

            config = load_config(self.config)
            endpoint = config.control.bind and dialable(config.control.bind)
            keys = keys if config.security.control_keys_dir else None
        elif endpoint and "://" not in endpoint and "/" in endpoint:
            endpoint = f"ipc://{endpoint}"
        if wait_for_start:
            seconds = self.timeout or START_SECONDS
            return Control(endpoint, timeout=seconds, connect_timeout=seconds, keys=keys)
        return Control(endpoint, timeout=self.seconds, keys=keys)

    @contextmanager
    def working(self, work: str) -> Iterator[Control]:
        """A connection for a command that may take long. Print its result afterwards."""
        with self.connect() as control, waiting(work):
            yield control

    def find_data_sockets(self) -> tuple[dict[str, Any], Keys | None]:
        """The daemon's status, with data endpoints as seen from here, and their keys."""
        with self.connect() as control:
            status = control.status()
        endpoints = status["endpoints"]
        for side in ("input", "output", "request"):
            endpoints[side] = [dialable(bound, via=control.endpoint) for bound in endpoints[side]]
        keys = self.keys() if endpoints["data_curve"] else None
        if endpoints["data_curve"] and not keys:
            raise Refused(
                "needs_key", "The data sockets use CURVE. Give --config, --key and --server-key."
            )
        return status, keys


def shape_for(model: dict[str, Any], status: dict[str, Any]) -> "Shape | None":
    """What a file must look like for a model that `status` describes. A blank one takes any."""
    from osnnd.data import Shape

    if not model["dim"]:
        return None
    return Shape(model["dim"], model["features"], model.get("index_base"), set(status["classes"]))


def targeted(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `Target`'s options. It takes a `Target` first, then its own parameters."""
    shared = inspect.signature(Target).parameters

    @wraps(function)
    def command(context: typer.Context, **arguments: Any) -> None:
        given = {name: value for name in shared if (value := arguments.pop(name))}
        context.obj = {**(context.obj or {}), **given}  # Options after the command win.
        target = Target(**context.obj)
        with refusals_as_json(target.as_json):
            function(target, **arguments)

    by_name = inspect.Parameter.KEYWORD_ONLY
    _, *own = inspect.signature(function).parameters.values()
    parameters = [inspect.Parameter("context", by_name, annotation=typer.Context)]
    parameters += [parameter.replace(kind=by_name) for parameter in (*own, *shared.values())]
    declare(command, parameters)
    return command
