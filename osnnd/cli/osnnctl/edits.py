"""The `osnnctl` commands that edit the active model, and `export`, which saves the edits."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.data_options import Reading, reads_data
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.row_notes import IdColumn, MetaColumns, NoteColumns
from osnnd.cli.terminal import figure, report, say, say_table, tell
from osnnd.errors import listing

ClassName = Annotated[str, typer.Argument(metavar="CLASS", help="Use the class of this name.")]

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
        reply = control.enroll(
            name,
            **rows,
            group=group,
            members=[*((source, i) for i in ids), *({"source": source, "track": t} for t in track)],
            exclude=[(source, row_id) for row_id in exclude],
            serials=serials or None,
            from_truth=from_truth,
            force=force,
            dry_run=dry_run,
        )
    report(target.as_json, reply, _show_enrolment)


def rename(
    target: Target,
    old: Annotated[str, typer.Argument(metavar="FROM", help="Rename this class.")],
    new: Annotated[str, typer.Argument(metavar="TO", help="Give it this name.")],
) -> None:
    """Give a class another name.

    Example: osnnctl rename visitor-3 dana
    """
    with target.connect() as control:
        reply = control.rename(old, new)
    report(target.as_json, reply, lambda _: say_done(f"{old} is now {new}.", reply))


def merge(
    target: Target,
    names: Annotated[
        list[str], typer.Argument(metavar="FROM...", help="These classes are removed.")
    ],
    into: Annotated[str, typer.Argument(metavar="TO", help="This class gets their rows.")],
) -> None:
    """Move the rows of one or more classes into another class.

    Example: osnnctl merge dana-with-glasses dana
    """
    with target.connect() as control:
        reply = control.merge(names, into)
    report(
        target.as_json, reply, lambda _: say_done(f"Merged {listing(names)} into {into}.", reply)
    )


def threshold(
    target: Target,
    value: Annotated[
        str | None,
        typer.Argument(
            metavar="[T]",
            help="A lower threshold rejects more. auto works it out from the model's rows.",
        ),
    ] = None,
    max_distance: Annotated[
        str | None,
        typer.Option(
            metavar="D|auto|none", help="Reject a vector that is farther than D from every row."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the effect, but change nothing.")
    ] = False,
) -> None:
    """Set the threshold, the distance limit or both.

    Example: osnnctl threshold 0.75
    """
    if value is None and max_distance is None:
        raise typer.BadParameter("give T, --max-distance or both.")
    limits = _number_or(value, "auto"), _number_or(max_distance, "auto", "none")
    with target.connect() as control:
        reply = control.threshold(limits[0], max_distance=limits[1], dry_run=dry_run)
    report(target.as_json, reply, _show_preview if dry_run else _show_threshold)


def erase(target: Target, name: ClassName) -> None:
    """Remove a class from memory and from the state folder. This cannot be undone.

    Example: osnnctl erase dana
    """
    with target.connect() as control:
        reply = control.erase(name)
    report(target.as_json, reply, lambda _: _show_erasure(name, reply))
    tell_what_stays(reply)


def tell_what_stays(reply: dict[str, Any]) -> None:
    """After an erasure."""
    if reply["copies_in"]:
        tell(f"Some of the same vectors are also rows of {listing(reply['copies_in'])}, and stay.")
    if reply["not_deleted"]:
        tell(f"The daemon could not delete {listing(reply['not_deleted'])}. Delete that yourself.")


def export(
    target: Target,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Write to this file.")],
) -> None:
    """Save the active model to a model file. The file includes the live edits.

    Example: osnnctl export faces-2.osnn
    """
    with target.connect() as control:
        reply = {**control.export(file), "path": str(file)}
    report(target.as_json, reply, lambda _: say(f"Wrote model {reply['model']} to {file}."))
    if reason := reply.get("not_recorded"):
        tell(f"The copy is whole, but the daemon still counts its edits as not exported: {reason}")


def _number_or(text: str | None, *words: str) -> float | str | None:
    try:
        return text if text is None or text in words else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number or {' or '.join(words)}.") from None


def _lists(group: list[str], others: list[list[str]], more: list[str]) -> list[list[str]]:
    """An option takes one word. Further words arrive as arguments, and are put back here."""
    words = [word for word in more if not (group and _GROUP_ID.fullmatch(word))]
    group = group + [word for word in more if word not in words]
    if words and sum(map(bool, others)) != 1:
        raise typer.BadParameter(f"say which option {words[0]!r} belongs to, by repeating that.")
    lists = group, *(values and values + words for values in others)
    # Only a lone value is split at commas, so that an id with a comma can still be given.
    return [values[0].split(",") if len(values) == 1 else values for values in lists]


def say_done(what: str, reply: dict[str, Any]) -> None:
    say(f"{what} {'Serving' if reply['changed'] else 'Still serving'} {reply['model']}.")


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


def _show_threshold(reply: dict[str, Any]) -> None:
    aks, aus = (figure(reply["expected"][key]) for key in ("aks", "aus"))
    limits = f"The threshold is {reply['threshold']:g}"
    if reply["max_distance"] is not None:
        limits += f" and the maximum distance {reply['max_distance']:g}"
    say_done(f"{limits}; expect AKS {aks} and AUS {aus}.", reply)


def _show_preview(reply: dict[str, Any]) -> None:
    preview, recent = reply["preview"], reply["preview"]["recent"]
    aks, aus = (figure(preview["expected"][key]) for key in ("aks", "aus"))
    say(f"At a threshold of {preview['threshold']:g}, expect AKS {aks} and AUS {aus}.")
    say(
        f"Of the latest {recent['vectors']:,} vector(s), {recent['unknown_after']:,} would be "
        f"unknown in place of {recent['unknown_before']:,}. Nothing was changed."
    )


def _show_erasure(name: str, reply: dict[str, Any]) -> None:
    shadow = " The shadow held it, and was stopped." * reply["shadow_stopped"]
    say_done(
        f"Erased {name}: {reply['removed']:,} row(s), and {reply['models_deleted']} stored "
        f"model(s) that held it.{shadow}",
        reply,
    )
    ended = f" These groups ended: {listing(reply['groups_ended'])}." * bool(reply["groups_ended"])
    say(f"Forgot {reply['unknowns_removed']:,} kept unknown vector(s) that may be {name}.{ended}")
    say(reply["message"])
