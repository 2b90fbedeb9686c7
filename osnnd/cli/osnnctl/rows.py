"""The `osnnctl` commands that show, audit, remove and move single rows."""

from typing import Annotated, Any

import typer

from osnnd.cli.audit_output import show_audit, whence
from osnnd.cli.osnnctl.edits import ClassName, say_done, tell_what_stays
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import jsonable, report, say, say_table
from osnnd.errors import listing
from osnnd.times import local_time

RowIds = Annotated[
    list[str], typer.Argument(metavar="ROW...", help="These are row ids, as `rows` lists them.")
]


def rows(
    target: Target,
    name: ClassName,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many rows.")] = 0,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many.")] = 1_000,
) -> None:
    """List the rows of a class, with the id and meta that each came with.

    Example: osnnctl rows dana
    """
    with target.connect() as control:
        reply = control.rows(name, offset=offset, limit=limit)
        while len(reply["rows"]) < min(limit, reply["total"] - offset):
            done = len(reply["rows"])
            more = control.rows(name, offset=offset + done, limit=limit - done)
            if more["model"] != reply["model"]:
                break
            reply["rows"] += more["rows"]
    report(target.as_json, jsonable(reply), lambda shown: _show_rows(shown, offset))


def remove(
    target: Target,
    row_ids: RowIds,
    for_good: Annotated[
        bool,
        typer.Option("--for-good", help="Erase them from the state folder. This cannot be undone."),
    ] = False,
) -> None:
    """Take rows out of the model. A class ends with its last row.

    Example: osnnctl remove 17 42
    """
    with target.connect() as control:
        reply = control.remove(_split(row_ids), for_good=for_good)
    done = f"{'Erased' if for_good else 'Removed'} {reply['removed']:,} row(s).{_ended(reply)}"
    report(target.as_json, reply, lambda _: say_done(done, reply))
    if for_good:
        tell_what_stays(reply)


def move(target: Target, row_ids: RowIds, name: ClassName) -> None:
    """Put rows into another class, which may be new.

    Example: osnnctl move 17 42 dana
    """
    with target.connect() as control:
        reply = control.move(_split(row_ids), name)
    to = f"the {'new ' * reply['new']}class {reply['class']}"
    done = f"Moved {reply['moved']:,} row(s) to {to}.{_ended(reply)}"
    report(target.as_json, reply, lambda _: say_done(done, reply))


def audit(
    target: Target,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many of each.")] = 20,
) -> None:
    """List rows that look misfiled, and pairs of classes that look like one.

    Example: osnnctl audit
    """
    with target.working("Checking the rows") as control:
        reply = control.audit(limit=limit)
    report(target.as_json, jsonable(reply), show_audit)


def _split(words: list[str]) -> list[str]:
    return [row_id for word in words for row_id in word.split(",") if row_id]


def _ended(reply: dict[str, Any]) -> str:
    return f" That ended {listing(reply['classes_ended'])}." * bool(reply["classes_ended"])


def _show_rows(reply: dict[str, Any], offset: int) -> None:
    table = [
        (str(row["row_id"]), row["origin"], local_time(row["added"]), whence(row))
        for row in reply["rows"]
    ]
    say_table([("row id", "origin", "added", "id and meta"), *table])
    rest = f" --offset {offset + len(table)} lists more." * (offset + len(table) < reply["total"])
    say(f"{reply['class']} has {reply['total']:,} row(s).{rest}")
