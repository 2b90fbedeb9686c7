"""`osnnctl explain`."""

from typing import Any

import typer

from osnnd.cli.audit_output import whence
from osnnd.cli.osnnctl.feedback import RowId, Source, Track
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import jsonable, report, say, say_table
from osnnd.times import local_time
from osnnd.wire.topics import DEFAULT_SOURCE

_ERASED, _NEGATIVE = "(erased)", "(a stranger)"


def explain(
    target: Target,
    row_id: RowId = None,
    track: Track = None,
    source: Source = DEFAULT_SOURCE,
) -> None:
    """Show the training rows that decided a recent result, or the best vector of a track.

    Example: osnnctl explain frame-17 --source cam1
    """
    if (row_id is None) == (track is None):
        raise typer.BadParameter("give ID or --track.")
    with target.connect() as control:
        reply = control.explain(row_id, source, track=track)
    report(target.as_json, jsonable(reply), _show_explanation)


def _show_explanation(reply: dict[str, Any]) -> None:
    label = "Unknown" if reply["label"] is None else reply["label"] or _ERASED
    if "track" in reply:
        say(f"Of the {reply['frames']:,} vector(s) of this track, {reply['id']} stands for it.")
    say(f"{label}, as {_because(reply)}.")
    if reply["reason"] == "ambiguous":
        say("It is ambiguous: it lies among the known classes.")
    elif reply["reason"] and reply["neighbours"]:
        say("It is far from the known classes.")
    say(f"Answered by model {reply['model']} at {local_time(reply['time'])}.")
    rows = [("", "class", "row id", "distance", "id and meta")]
    for role, found in zip(("nearest", "other class"), reply["neighbours"], strict=False):
        rows.append(
            (
                role,
                _NEGATIVE if found["class"] is None else found["class"] or _ERASED,
                str(found["row_id"]),
                f"{found['distance']:.6g}",
                whence(found),
            )
        )
    if reply["neighbours"]:
        say_table(rows)
    if reply["weighed"]:
        say("These rows weighed most:")
        weighed = (
            (row.get("class") or "", str(row["row_id"]), f"{row['weight']:.2f}", whence(row))
            for row in reply["weighed"]
        )
        say_table([("class", "row id", "weight", "id and meta"), *weighed])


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
        case "negative":
            return "it is nearer to a vector that a truth has called a stranger"
        case "second_neighbour":
            return "its two nearest training rows differ in class"
    score = "ratio" if reply["score"] == reply["ratio"] else f"{reply['rule']} score"
    return f"the {score} {reply['score']:.4f} is {side} the threshold {reply['threshold']:.4f}"
