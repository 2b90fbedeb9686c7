"""`osnnctl learn` and `osnnctl review`."""

from typing import Annotated, Any, Literal

import typer

from osnnd.cli.audit_output import whence
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import figure, jsonable, report, say, say_table


def learn(
    target: Target,
    action: Annotated[
        Literal["now", "pause", "resume", "reset"],
        typer.Argument(
            metavar="ACTION",
            help="`now` takes a step at once. `pause` and `resume` stop and start learning. "
            "`reset` drops all that was learnt.",
        ),
    ],
) -> None:
    """Control learning from truth, which `from_truth = true` under [learn] turns on.

    Example: osnnctl learn now
    """
    with target.connect() as control:
        reply = control.learn(action)
    text = f"Serving {reply['model']}. {describe_learning(reply['learn']).capitalize()}."
    report(target.as_json, reply, lambda _: say(text))


def review(
    target: Target,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many.")] = 20,
    recent: Annotated[
        bool,
        typer.Option("--recent", help="While learning is off, choose among the latest vectors."),
    ] = False,
) -> None:
    """List the results that are most worth a truth, and the truths that were held back.

    Example: osnnctl review --limit 10
    """
    with target.connect() as control:
        report(target.as_json, jsonable(control.review(limit=limit, recent=recent)), _show_review)


def describe_learning(learning: dict[str, Any]) -> str:
    return (
        f"{learning['state']}: {learning['rows']:,} rows and {learning['negatives']:,} negatives "
        f"after {learning['steps']:,} step(s); {learning['held_back']:,} truth(s) held back"
    )


def _show_review(reply: dict[str, Any]) -> None:
    if results := [result for result in reply["results"] if "truth" not in result]:
        rows = [(result["why"], *_cells(result)) for result in results]
        say_table([("why", "answer", "nearest", "score", "source/id and meta"), *rows])
        say("Give each its truth with `osnnctl feedback ID CLASS --source SOURCE`.")
    else:
        say("No result is waiting for a truth.")
    if reply["held_back"]:
        say("These truths were held back, as their neighbours contradict them:")
        rows = [
            (str(held["row_id"] or ""), held["truth"] or "(unknown)", *_cells(held))
            for held in reply["held_back"]
        ]
        say_table([("row", "truth", "answer", "nearest", "score", "source/id and meta"), *rows])
        say("If one is wrong, correct it with `osnnctl feedback`.")
        if any(held["row_id"] for held in reply["held_back"]):
            say("If one that has a row is right, confirm it with `osnnctl move ROW CLASS`.")
        if not all(held["row_id"] for held in reply["held_back"]):
            say("One without a row names no class. Later truths near it can release it.")


def _cells(result: dict[str, Any]) -> tuple[str, ...]:
    sent = {key: value for key, value in result.items() if value is not None}
    return (
        result["label"] or "(unknown)",
        result["nearest"] or "",
        figure(result["score"]),
        whence(sent),
    )
