"""`osnnctl enroll`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.data_options import Reading, reads_data
from osnnd.cli.osnnctl.edits import ClassName, say_done
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.row_notes import IdColumn, MetaColumns, NoteColumns
from osnnd.cli.terminal import report, say, say_table, waiting
from osnnd.errors import listing

_GROUP_ID = re.compile(r"[0-9a-f]+-g\d+")


@reads_data
def enroll(
    target: Target,
    name: ClassName,
    reading: Reading,
    more: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MORE",
            help="These are further values for --ids, --track, --group or --exclude.",
        ),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="GROUP", help="Enrol the members of one or more groups."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--ids", metavar="ID", help="Enrol the recent vectors that have these ids."),
    ] = None,
    track: Annotated[
        list[str] | None,
        typer.Option("--track", metavar="TRACK", help="Enrol a few varied vectors of this track."),
    ] = None,
    from_truth: Annotated[
        bool, typer.Option("--from-truth", help="Enrol the kept vectors whose truth is CLASS.")
    ] = False,
    data: Annotated[
        Path | None,
        typer.Option(
            "--data",
            metavar="FILE",
            help="Enrol this file's rows. If it has labels, take only the rows of CLASS.",
        ),
    ] = None,
    all_rows: Annotated[
        bool, typer.Option("--all-rows", help="Enrol every row of --data, whatever its label.")
    ] = False,
    id_column: IdColumn = None,
    meta_columns: MetaColumns = None,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Look for ids and tracks in this source. The default is every source.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Leave this member out. The option can be repeated."),
    ] = None,
    serials: Annotated[
        list[int] | None,
        typer.Option(
            "--serial",
            metavar="N",
            help="Of --group, take only this member, by `groups --latest`. Repeatable.",
        ),
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Enrol the vectors even if they are mixed or would harm another class."
        ),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the effect, but change nothing.")
    ] = False,
) -> None:
    """Add vectors to a new or an existing class, without a restart.

    The daemon refuses vectors that would harm another class. Separate several ids or groups with
    spaces or commas.

    Example: osnnctl enroll dana --ids frame-17 frame-18 frame-19 --source door
    """
    if bool(group or ids or track or from_truth) == bool(data):
        raise typer.BadParameter("give --group, --ids, --track or --from-truth, or else --data.")
    others = [ids or [], track or [], exclude or []]
    group, ids, track, exclude = _lists(group or [], others, more or [])
    if data and exclude:
        raise typer.BadParameter("--exclude goes with --group or --ids, not with --data.")
    if (noted := NoteColumns(id_column, meta_columns or [])).names and not data:
        raise typer.BadParameter("--id and --meta name columns of --data. For ids, give --ids.")
    with target.connect() as control:
        rows: dict[str, Any] = {}
        if data:
            from osnnd.data import Shape

            status = control.status()
            shape = None
            if status["dim"]:
                shape = Shape(status["dim"], status["features"], status["index_base"], {name})
            only = None if all_rows else name
            dataset = reading.read(
                data,
                shape,
                needs_labels=False,
                extra_columns=noted.names,
                only_class=only,
                enrolling=True,
            )
            rows = {
                "x": dataset.vectors,
                "ids": noted.ids_in(dataset),
                "metas": noted.metas_in(dataset),
            }
        with waiting("Enrolling"):
            reply = control.enroll(
                name,
                **rows,
                group=group,
                members=[
                    *((source, i) for i in ids),
                    *({"source": source, "track": t} for t in track),
                ],
                exclude=[(source, row_id) for row_id in exclude],
                serials=serials or None,
                from_truth=from_truth,
                force=force,
                dry_run=dry_run,
            )
    report(target.as_json, reply, _show_enrolment)


def _lists(group: list[str], others: list[list[str]], more: list[str]) -> list[list[str]]:
    """An option takes one word. Further words arrive as arguments, and are put back here."""
    words = [word for word in more if not (group and _GROUP_ID.fullmatch(word))]
    group = group + [word for word in more if word not in words]
    if words and sum(map(bool, others)) != 1:
        raise typer.BadParameter(f"say which option {words[0]!r} belongs to, by repeating that.")
    lists = group, *(values and values + words for values in others)
    # Only a lone value is split at commas, so that an id with a comma can still be given.
    return [values[0].split(",") if len(values) == 1 else values for values in lists]


def _show_enrolment(reply: dict[str, Any]) -> None:
    to = f"{reply['added']:,} vector(s) to the {'new ' * reply['new']}class {reply['class']}."
    say_done(f"Would add {to}" if reply["dry_run"] else f"Added {to}", reply)
    if shown := reply["effects"] if reply["dry_run"] else reply["conflicts"]:
        header = "nearby class", "rows tested", "recognised", "afterwards", "new ones inside", ""
        rows: list[tuple[str, ...]] = [header]
        for effect in shown:
            counts = (
                str(effect[key]) for key in ("tested", "recognised_before", "recognised_after")
            )
            harm = f"CONFLICT: see {listing(map(str, effect['suspects']), 3)}" * effect["harmful"]
            rows.append((effect["class"], *counts, f"{effect['inside']:.0%}", harm))
        say_table(rows)
    if parts := reply["parts"]:
        say(f"They are several things, in {len(parts):,} parts:")
        for part in parts:
            members = listing(map(str, part["rows"]), part["size"] if reply["dry_run"] else 4)
            say(f"  {part['size']:,} vector(s): {members}")
    if reply["dry_run"] and (reply["conflicts"] or parts):
        say("It would be refused without --force.")
    if reply["needs"]:
        say(reply["needs"])
