"""The commands that start or check a daemon: `osnnd run`, `check` and `demo`."""

import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from osnnd.cli.program import exit_code
from osnnd.cli.terminal import Json, refusals_as_json, report, say
from osnnd.errors import Refused


def run(
    model: Annotated[
        Path | None,
        typer.Argument(
            metavar="[MODEL]", help="Serve this model file instead of the configured one."
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Read the configuration from this TOML file."),
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Accept a model with another dimension or embedder than the last run had.",
        ),
    ] = False,
    http: Annotated[
        bool,
        typer.Option("--http", help="Serve HTTP too, on 127.0.0.1:8555 unless configured."),
    ] = False,
) -> None:
    """Run the daemon until SIGTERM or Ctrl-C.

    With no model, it starts empty, and you can add classes with `osnnctl enroll`.

    Example: osnnd run faces.osnn
    """
    # Until the loop takes over the signals there is nothing to finish, or to reload.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    gc.disable()  # Imports make next to no garbage, and looking for it takes a third of their time.
    from osnnd.config.loading import load_config, with_http
    from osnnd.config.schema import Config
    from osnnd.daemon import logs, service

    gc.freeze()
    gc.enable()
    logs.configure()
    try:
        settings = load_config(config) if config else Config()
        if http:
            settings = with_http(settings)
        if model:
            settings = settings.model_copy(update={"model": model.absolute()})
        service.run(settings, strict=model is not None, force=force)
    except Refused as refusal:
        if sys.stderr.isatty():
            raise
        logs.log.error("cannot_start", code=refusal.code, message=refusal.message)
        raise typer.Exit(exit_code(refusal)) from None
    except Exception:
        logs.log.exception("crashed")
        raise typer.Exit(1) from None


def check(
    config: Annotated[
        Path, typer.Option(metavar="FILE", help="Read the configuration from this TOML file.")
    ],
    base: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Relative paths start in this folder. The default is the folder of FILE.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a configuration, its model and its keys, without starting the daemon.

    The check binds no socket, takes no lock and writes no file.

    Example: osnnd check --config /etc/osnnd/osnnd.toml
    """
    from osnnd.config.loading import load_config
    from osnnd.daemon.check import check as check_daemon

    with refusals_as_json(as_json):
        model = check_daemon(settings := load_config(config, base))
    its_model = f"its model is {model.id}" if settings.model else "it names no model"
    result = {"ok": True, "model": settings.model and model.id}
    report(as_json, result, lambda _: say(f"{config} is valid; {its_model}."))


def demo(
    console: Annotated[
        bool,
        typer.Option(
            "--console", help="Keep the digits streaming, and print a link to the console."
        ),
    ] = False,
) -> None:
    """Show a real daemon naming scikit-learn's digits, learning one, and outliving drift.

    Example: osnnd demo
    """
    from osnnd.demo.console import run_console_demo
    from osnnd.demo.story import run_demo

    if console:
        from osnnd.daemon.transports.http import require_web

        require_web("The console")
    (run_console_demo if console else run_demo)()
