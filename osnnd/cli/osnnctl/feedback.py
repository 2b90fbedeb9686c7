"""`osnnctl feedback`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.osnnctl.truth_file import read_truths
from osnnd.cli.terminal import report, say, say_json, tell
from osnnd.wire.fields import FEEDBACK_COUNTS, LateTruth
from osnnd.wire.topics import DEFAULT_SOURCE

Source = Annotated[str, typer.Option(metavar="NAME", help="Name the source that sent the vector.")]

_UNMATCHED = "Check the id and --source; results are kept for as long as [feedback] says."


def feedback(
    target: Target,
    row_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Name the vector by its id.")
    ] = None,
    name: Annotated[
        str | None, typer.Argument(metavar="[CLASS]", help="This is its true class.")
    ] = None,
    unknown: Annotated[
        bool, typer.Option("--unknown", help="The vector belongs to no class.")
    ] = False,
    source: Source = DEFAULT_SOURCE,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Read truths from a table or JSON file with the columns id, truth and, "
            "optionally, source.",
        ),
    ] = None,
) -> None:
    """Give the truth about earlier results. In a file, the truth false means unknown.

    A later truth for an id replaces the earlier one. The exit code is 1 if no truth matches.

    Example: osnnctl feedback frame-17 heron --source cam1
    """
    if (row_id is None) == (file is None) or (name is not None) + unknown != (file is None):
        raise typer.BadParameter("give ID and CLASS, or ID and --unknown, or --file.")
    with target.connect() as control:
        if file:
            truths, notes = read_truths(file, source, control.status()["classes"])
            for note in notes:
                tell(note)
        else:
            truths = [LateTruth(source, row_id or "", False if name is None else name)]
        reply = control.feedback(truths)
    if not (reply["matched"] or reply["waiting"]):
        counts = {key: reply[key] for key in (*FEEDBACK_COUNTS, "waiting")}
        message = f"No truth matched a result. {_UNMATCHED if truths else 'The file has none.'}"
        if target.as_json:
            say_json({"ok": False, "code": "not_found", "message": message, **counts})
        tell(f"osnnctl: {message}")
        raise typer.Exit(1)
    report(target.as_json, reply, _show_feedback)


def _show_feedback(reply: dict[str, Any]) -> None:
    corrected = f" ({reply['corrected']:,} corrected)" if reply["corrected"] else ""
    say(f"{reply['matched']:,} matched{corrected}, {reply['unmatched']:,} unmatched.")
    if reply["unmatched"]:
        tell(_UNMATCHED)
    if reply["waiting"]:
        tell(f"{reply['waiting']:,} more will count once the input before them has been answered.")
