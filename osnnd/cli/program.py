"""What the two programs share: their settings, `--version`, and how a failure ends them."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from osnnd import __version__
from osnnd.cli.terminal import tell
from osnnd.errors import OsnndError, Refused, Unanswered, Unreachable

_EXIT_CODES = {Refused: 1, Unreachable: 3, Unanswered: 4}


class _ByJob(TyperGroup):
    """Lists the commands under their headings, which typer does only in its boxed help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands: Any = self.commands.values()
        for heading, own in groupby(commands, lambda command: command.rich_help_panel):
            with formatter.section(heading):
                formatter.write_dl([(one.name, one.get_short_help_str(200)) for one in own])


def new_app(jobs: dict[str, Iterable[Callable[..., None]]]) -> typer.Typer:
    """`jobs` has the commands under each heading of the help."""
    app = typer.Typer(
        cls=_ByJob,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for heading, commands in jobs.items():
        for command in commands:
            app.command(rich_help_panel=heading)(command)
    return app


def exit_code(error: OsnndError) -> int:
    """`osnnd`'s exit code. A bad configuration has its own, so that systemd does not retry."""
    is_misconfigured = isinstance(error, Refused) and error.code == "bad_config"
    return os.EX_CONFIG if is_misconfigured else _EXIT_CODES[type(error)]


def run_app(app: typer.Typer, name: str) -> None:
    atexit.register(gc.freeze)  # The last collection would take a sixth of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may not fit its encoding.
    try:
        app(prog_name=name)
    except OsnndError as error:
        tell(f"{name}: {error}")
        sys.exit(exit_code(error) if name == "osnnd" else _EXIT_CODES[type(error)])
    except UnicodeEncodeError as error:
        tell(f"{name}: {error.object[:60]!r} is not valid text. Give it in UTF-8.")
        sys.exit(1)
    except MemoryError:
        tell(f"{name}: Out of memory. Use fewer rows, or a machine with more.")
        sys.exit(1)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # The reader has closed the pipe, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
]
