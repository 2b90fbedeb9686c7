"""`osnnctl classes`."""

from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import jsonable, report, say, say_table


def classes(
    target: Target,
    search: Annotated[
        str, typer.Argument(metavar="[TEXT]", help="List only names that contain this.")
    ] = "",
    offset: Annotated[int, typer.Option(min=0, help="Skip this many classes.")] = 0,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many.")] = 1_000,
) -> None:
    """List the classes, each with its number of rows.

    Example: osnnctl classes visitor
    """
    with target.connect() as control:
        reply = control.classes(search, offset=offset, limit=limit)
    report(target.as_json, jsonable(reply), _show)


def _show(reply: dict[str, Any]) -> None:
    if listed := reply["classes"]:
        say_table([("class", "rows"), *((one["class"], f"{one['rows']:,}") for one in listed)])
    say(f"Listed {len(listed):,} of {reply['total']:,} class(es).")
