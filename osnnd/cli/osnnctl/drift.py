"""`osnnctl drift`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import figure, report, say, say_table, tell
from osnnd.times import local_time
from osnnd.wire.advice import describe_alarm

_SHOWN = 15


def drift(
    target: Target,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Draw the reports and alarms to a .png, .svg or .pdf file."
        ),
    ] = None,
    rebaseline: Annotated[
        bool, typer.Option("--rebaseline", help="End the alarms, and learn the baselines again.")
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Begin at this time, such as 2h or yesterday."),
    ] = None,
    points: Annotated[
        int | None,
        typer.Option(min=2, help="Give at most this many reports, with intervals in --json."),
    ] = None,
) -> None:
    """List past drift reports and alarms.

    Example: osnnctl drift --plot drift.png
    """
    with target.connect() as control:
        if plot:
            from osnnd.cli.osnnctl.drift_plot import draw

            # This comes first, so that a failure changes nothing.
            draw(control.drift(since=since, points=points), plot)
            tell(f"Wrote {plot}.")
        reply = control.drift(rebaseline=rebaseline, since=since, points=points)
    if rebaseline:
        tell("The baselines will be learnt anew from the vectors and truths that follow.")
    if target.as_json or not (plot or rebaseline):
        report(target.as_json, reply, _show_drift)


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
