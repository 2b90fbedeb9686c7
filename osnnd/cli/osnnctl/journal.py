"""`osnnctl journal`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

import typer

from osnnd.cli.answers_output import cell
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import jsonable, say, say_json, say_table, tell, write_utf8_unless_shown
from osnnd.limits import MAX_JOURNAL_ENTRIES
from osnnd.times import local_time
from osnnd.wire.journal_text import as_csv_text, details

_SHOWN = 100
_META_CHARACTERS = 60
_TIME = "such as yesterday, 2h, 14:30 or 2026-03-04"


def journal(
    target: Target,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"Begin at this time, {_TIME}.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="End at this time. A day is included.")
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Show one source.")] = None,
    name: Annotated[
        str | None, typer.Option("--class", metavar="CLASS", help="Show who was named as this.")
    ] = None,
    unknown: Annotated[bool, typer.Option("--unknown", help="Show only strangers.")] = False,
    group: Annotated[
        str | None, typer.Option("--group", metavar="GROUP", help="Show one group of strangers.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"Show at most this many. The default is {_SHOWN}; with --json it is "
            f"{MAX_JOURNAL_ENTRIES:,}, and with --csv all.",
        ),
    ] = None,
    cursor: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Go on where a reply's `cursor` says.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
) -> None:
    """Show who was seen, where and when, with groups, alarms and edits. The newest comes first.

    Example: osnnctl journal --since yesterday --unknown
    """
    if (name is not None) + unknown + (group is not None) > 1:
        raise typer.BadParameter("give only one of --class, --unknown and --group.")
    if as_csv and target.as_json:
        raise typer.BadParameter("give --csv or --json, not both.")
    most = limit or (sys.maxsize if as_csv else MAX_JOURNAL_ENTRIES if target.as_json else _SHOWN)
    with target.connect() as control:
        ask = partial(control.journal, since=since, until=until, source=source, name=name)
        pages = _pages(partial(ask, unknown=unknown, group=group), cursor, most)
        if as_csv:
            return _print_csv(pages)
        replies = list(pages)
    entries = [entry for page in replies for entry in page["entries"]]
    reply = replies[-1] | {"entries": entries}
    return say_json(reply) if target.as_json else _show(reply)


def _pages(ask: Callable[..., Any], cursor: str | None, most: int) -> Iterator[dict[str, Any]]:
    while most:
        page = jsonable(ask(cursor=cursor, limit=min(most, MAX_JOURNAL_ENTRIES)))
        yield page
        cursor = page["cursor"]
        most = most - len(page["entries"]) if cursor else 0


def _print_csv(pages: Iterator[dict[str, Any]]) -> None:
    write_utf8_unless_shown()
    for number, page in enumerate(pages):
        sys.stdout.write(as_csv_text(page["entries"], not number, cell))


def _show(reply: dict[str, Any]) -> None:
    rows = [("time", "source", "what", "track or id", "group", "details")]
    for entry in reply["entries"]:
        fields, is_sighting = entry | entry.get("best", {}), entry["kind"] in ("track", "vector")
        what = (entry["label"] or "(unknown)") if is_sighting else f"({entry['kind']})"
        told = details(fields)[: _META_CHARACTERS if is_sighting else None]
        if "frames" in entry:
            told = f"{entry['frames']:,} frame(s) {told}"
        name = str(fields.get("track", fields.get("id", "")))
        when, source, group = local_time(entry["time"]), entry["source"], entry["group"]
        rows.append((when, source or "", what, name, group or "", told))
    if reply["entries"]:
        say_table(rows)
    else:
        say(f'No entries. The journal has keep = "{reply["keep"]}".')
    if reply["cursor"]:
        tell("There are earlier entries. Show them with --limit or --until.")
