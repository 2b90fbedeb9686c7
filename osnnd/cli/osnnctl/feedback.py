"""`osnnctl feedback` and `retract`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.osnnctl.truth_file import read_truths
from osnnd.cli.terminal import report, say, say_json, tell
from osnnd.errors import listing
from osnnd.wire.fields import FEEDBACK_COUNTS, LateTruth, TrackTruth, Truth
from osnnd.wire.topics import DEFAULT_SOURCE

Source = Annotated[str, typer.Option(metavar="NAME", help="Name the source that sent the vector.")]
RowId = Annotated[str | None, typer.Argument(metavar="[ID]", help="Name the vector by its id.")]
Track = Annotated[
    str | None, typer.Option("--track", metavar="TRACK", help="Name a track in place of an ID.")
]

_UNMATCHED = "Check the id or track, and --source; results are kept for as long as [feedback] says."


def feedback(
    target: Target,
    row_id: RowId = None,
    name: Annotated[
        str | None, typer.Argument(metavar="[CLASS]", help="This is its true class.")
    ] = None,
    unknown: Annotated[
        bool, typer.Option("--unknown", help="The vector belongs to no class.")
    ] = False,
    track: Track = None,
    source: Source = DEFAULT_SOURCE,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Read truths from a table or JSON file with the columns id or track, "
            "truth and, optionally, source.",
        ),
    ] = None,
) -> None:
    """Give the truth about earlier results. In a file, the truth false means unknown.

    A later truth for an id replaces the earlier one. The exit code is 1 if no truth matches.

    Example: osnnctl feedback frame-17 heron --source cam1
    """
    if track is not None and name is None:
        row_id, name = None, row_id
    given = sum(one is not None for one in (row_id, track, file))
    if given != 1 or (name is not None) + unknown != (file is None):
        raise typer.BadParameter("give ID or --track with CLASS or --unknown, or else --file.")
    with target.connect() as control:
        classes = control.status()["classes"]
        if file:
            truths, notes = read_truths(file, source, classes)
            for note in notes:
                tell(note)
        else:
            kind, truth = (
                LateTruth if track is None else TrackTruth,
                False if name is None else name,
            )
            truths = [kind(source, row_id or track or "", cast(Truth, truth))]
        reply = control.feedback(truth._asdict() for truth in truths)
    if not (reply["matched"] or reply["waiting"]):
        counts = {key: reply[key] for key in (*FEEDBACK_COUNTS, "waiting")}
        message = f"No truth matched a result. {_UNMATCHED if truths else 'The file has none.'}"
        if target.as_json:
            say_json({"ok": False, "code": "not_found", "message": message, **counts})
        tell(f"osnnctl: {message}")
        raise typer.Exit(1)
    report(target.as_json, reply, _show_feedback)
    _tell_of_other_names([late.truth for late in truths], classes)


def retract(
    target: Target,
    row_id: Annotated[str, typer.Argument(metavar="ID", help="The result has this id.")],
    source: Source = DEFAULT_SOURCE,
) -> None:
    """Take back the truth about a result, which then waits for one again.

    Example: osnnctl retract frame-17 --source cam1
    """
    with target.connect() as control:
        reply = control.retract(row_id, source)
    report(target.as_json, reply, lambda _: say(f"{row_id} has no truth now."))


def _tell_of_other_names(truths: list[Truth], classes: list[str]) -> None:
    """Such a truth matches like any other, so a slip would go unnoticed."""
    known = set(classes)
    names = [name for name in dict.fromkeys(truths) if isinstance(name, str) and name not in known]
    if names and classes:
        tell(
            f"The model has no class {listing(map(repr, names))}. If that is a slip, give the "
            "truth again. To add a class, use `osnnctl enroll`; `osnnctl classes` lists them."
        )


def _show_feedback(reply: dict[str, Any]) -> None:
    corrected = f" ({reply['corrected']:,} corrected)" if reply["corrected"] else ""
    say(f"{reply['matched']:,} matched{corrected}, {reply['unmatched']:,} unmatched.")
    if reply["unmatched"]:
        tell(_UNMATCHED)
    if reply["waiting"]:
        tell(f"{reply['waiting']:,} more will count once the input before them has been answered.")
