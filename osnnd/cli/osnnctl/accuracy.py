"""The `osnnctl` commands about truth and drift."""

from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.overview import describe_alarm
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.osnnctl.truth_file import read_truths
from osnnd.cli.terminal import figure, local_time, report, say, say_json, say_table, tell
from osnnd.wire.fields import FEEDBACK_COUNTS, LateTruth
from osnnd.wire.topics import DEFAULT_SOURCE

Source = Annotated[str, typer.Option(metavar="NAME", help="The source that sent the vector.")]

_SHOWN = 15
_ERASED = "(erased)"
_UNMATCHED = "Check the id and --source; results are kept for as long as [feedback] says."


def feedback(
    target: Target,
    row_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The vector's id.")] = None,
    name: Annotated[str | None, typer.Argument(metavar="[CLASS]", help="Its true class.")] = None,
    unknown: Annotated[bool, typer.Option("--unknown", help="It is of no class.")] = False,
    source: Source = DEFAULT_SOURCE,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file", metavar="FILE", help="CSV or JSON Lines: id, truth, and perhaps source."
        ),
    ] = None,
) -> None:
    """Give the truth about earlier results. In a file, the truth false means unknown.

    A later truth for an id replaces the earlier one. If no truth matches a result, it exits 1.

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


def explain(
    target: Target,
    row_id: Annotated[str, typer.Argument(metavar="ID", help="The vector's id.")],
    source: Source = DEFAULT_SOURCE,
) -> None:
    """Show the two training rows that decided a recent result.

    Example: osnnctl explain frame-17 --source cam1
    """
    with target.connect() as control:
        report(target.as_json, control.explain(row_id, source), _show_explanation)


def drift(
    target: Target,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw them to a .png, .svg or .pdf.")
    ] = None,
    rebaseline: Annotated[
        bool, typer.Option("--rebaseline", help="End the alarms, and learn what is normal anew.")
    ] = False,
) -> None:
    """List past drift reports and alarms.

    Example: osnnctl drift --plot drift.png
    """
    with target.connect() as control:
        if plot:
            from osnnd.cli.osnnctl.drift_plot import draw

            draw(control.drift(), plot)  # first, so that a refusal has changed nothing
            tell(f"Wrote {plot}.")
        reply = control.drift(rebaseline=rebaseline)
    if rebaseline:
        tell("The baselines will be learnt anew from the vectors and truths that follow.")
    if target.as_json or not (plot or rebaseline):
        report(target.as_json, reply, _show_drift)


def _show_feedback(reply: dict[str, Any]) -> None:
    corrected = f" ({reply['corrected']:,} corrected)" if reply["corrected"] else ""
    say(f"{reply['matched']:,} matched{corrected}, {reply['unmatched']:,} unmatched.")
    if reply["unmatched"]:
        tell(_UNMATCHED)
    if reply["waiting"]:
        tell(f"{reply['waiting']:,} more will count once the input before them has been answered.")


def _show_explanation(reply: dict[str, Any]) -> None:
    label = "Unknown" if reply["label"] is None else reply["label"] or _ERASED
    say(f"{label}, as {_because(reply)}.")
    if reply["reason"] == "ambiguous":
        say("It is ambiguous: it lies among the known classes.")
    elif reply["reason"] and reply["neighbours"]:
        say("It is far from the known classes.")
    say(f"Answered by model {reply['model']} at {local_time(reply['time'])}.")
    rows = [("", "class", "training row (from 0)", "distance")]
    for role, found in zip(("nearest", "other class"), reply["neighbours"], strict=False):
        rows.append(
            (role, found["class"] or _ERASED, str(found["row"]), f"{found['distance']:.6g}")
        )
    if reply["neighbours"]:
        say_table(rows)


def _because(reply: dict[str, Any]) -> str:
    side = "over" if reply["label"] is None else "within"
    match reply["decided_by"]:
        case "too_few_classes":
            return "the model had fewer than two classes"
        case "max_distance":
            distance = reply["neighbours"][0]["distance"]
            return f"the distance {distance:.6g} is {side} max_distance {reply['max_distance']:.6g}"
        case "typical_distance":
            return f"it is within that class's typical distance, by the {reply['rule']} rule"
        case "second_neighbour":
            return "its two nearest training rows differ in class"
    score = "ratio" if reply["score"] == reply["ratio"] else f"{reply['rule']} score"
    return f"the {score} {reply['score']:.4f} is {side} the threshold {reply['threshold']:.4f}"


def _show_drift(reply: dict[str, Any]) -> None:
    rows = [("time", "model", "AKS", "truths", "AUS", "truths", "unknown share (estimate)")]
    for window in [*reply["windows"][-_SHOWN:], reply["current"]]:
        rows.append(
            (
                local_time(window["time"]) if "time" in window else "now",
                window["model"],
                *(figure(window["aks"]), f"{window['known_truths']:,}"),
                *(figure(window["aus"]), f"{window['unknown_truths']:,}"),
                figure(window["unknown_share"]),
            )
        )
    say_table(rows)
    for alarm in reply["alarms"][-_SHOWN:]:
        ended = f"Ended at {local_time(alarm['time'])}" if alarm["kind"] == "clear" else "Alarm"
        say(f"{ended}: {describe_alarm(alarm)}")
    for kind in ("windows", "alarms"):
        if (count := len(reply[kind])) > _SHOWN:
            say(f"These are the latest {_SHOWN} of {count:,} {kind}; --json lists all of them.")
