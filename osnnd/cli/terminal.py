"""What the commands print. Results go to stdout and all else to stderr.

Names and other text from users are escaped, so that they cannot control the terminal.
"""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from osnnd.errors import OsnndError, Refused

_LONGEST_IMAGE_TEXT = 200  # a longer one is the picture itself, and not its name

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]


def printable(text: str) -> str:
    """The text with each control character written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str = "") -> None:
    """Print a line of the result."""
    print(printable(line))


def tell(line: str) -> None:
    """Print a note, a warning or an error."""
    print(printable(line), file=sys.stderr)


def write_utf8_unless_shown() -> None:
    """What goes to a file must not depend on the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")


def say_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def say_table(rows: Iterable[tuple[str, ...]]) -> None:
    print(table(rows))


def table(rows: Iterable[tuple[str, ...]]) -> str:
    """Pad the columns by hand, since rich would take seconds over thousands of rows."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def report(as_json: bool, result: dict[str, Any], show: Callable[[dict[str, Any]], None]) -> None:
    (say_json if as_json else show)(result)


@contextmanager
def refusals_as_json(as_json: bool) -> Iterator[None]:
    """With `--json`, also print a failure as an object whose `ok` is false."""
    try:
        yield
    except OsnndError as error:
        if as_json:
            code = error.code if isinstance(error, Refused) else type(error).__name__.lower()
            say_json({"ok": False, "code": code, "message": str(error)})
        raise


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def brief(value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1e4:
        return f"{value:.4g}"
    if isinstance(value, dict) and len(str(value.get("image"))) > _LONGEST_IMAGE_TEXT:
        value = value | {"image": "..."}
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def jsonable(value: Any) -> Any:
    """`meta` may hold what JSON lacks: bytes become hex, NaN null, and a timestamp text."""
    from pydantic_core import from_json, to_json  # Few commands need it, and it is slow to import.

    # The text is not printed as it is, since it leaves some control characters unescaped.
    return from_json(to_json(value, bytes_mode="hex", inf_nan_mode="null", fallback=repr))


@contextmanager
def progress() -> Iterator[Callable[[str], Callable[[int, int], None] | None]]:
    """Gives a function that begins a named step. Nothing is shown unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task("", visible=False)

        def step(name: str) -> Callable[[int, int], None]:
            nonlocal task
            bars.remove_task(task)
            task = bars.add_task(name, total=None)
            return lambda done, total: bars.update(task, completed=done, total=total)

        yield step


@contextmanager
def waiting(work: str) -> Iterator[None]:
    """Show that work of unknown length goes on."""
    with progress() as step:
        step(work)
        yield
