"""The `osnnctl` commands that change the daemon's models, and the list of those changes."""

from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import figure, report, say, say_table
from osnnd.errors import listing
from osnnd.times import local_time

ModelFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="[MODEL]", help="Load this model file. The default is the daemon's configured one."
    ),
]
Force = Annotated[
    bool,
    typer.Option(
        "--force",
        help="Accept a model with another dimension or embedder, or with an erased class.",
    ),
]
Discard = Annotated[
    bool, typer.Option("--discard-edits", help="Give up live edits that were not exported.")
]


def reload(
    target: Target, model: ModelFile = None, force: Force = False, discard: Discard = False
) -> None:
    """Swap in a model without losing a vector. The command ends once the model is serving.

    Example: osnnctl reload faces-2.osnn
    """
    with target.working("Loading") as control:
        reply = control.reload(model, force=force, discard_edits=discard)
    report(target.as_json, reply, _show_swap)


def rollback(
    target: Target,
    discard: Discard = False,
    undo: Annotated[
        str | None, typer.Option(metavar="ID", help="Refuse unless this model is the active one.")
    ] = None,
) -> None:
    """Return to the model before the active one. Each call goes one further back.

    Example: osnnctl rollback
    """
    with target.working("Loading") as control:
        reply = control.rollback(discard_edits=discard, undo=undo)
    report(target.as_json, reply, _show_swap)


def history(target: Target) -> None:
    """List the swaps, newest first. Each shows its model's overall accuracy.

    Example: osnnctl history
    """
    with target.connect() as control:
        report(target.as_json, control.history(), _show_history)


def shadow(
    target: Target,
    model: ModelFile = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the shadow model.")] = False,
    force: Force = False,
) -> None:
    """Try a model on the live stream without publishing its answers.

    `osnnctl status` then compares it with the active model.

    Example: osnnctl shadow faces-2.osnn
    """
    if stop and model:
        raise typer.BadParameter("give MODEL or --stop, not both.")
    with target.working("Loading") as control:
        reply = control.stop_shadow() if stop else control.shadow(model, force=force)
    text = f"Shadowing with {reply['model']}." if reply["model"] else "No shadow is running now."
    report(target.as_json, reply, lambda _: say(text))


def promote(target: Target, force: Force = False, discard: Discard = False) -> None:
    """Make the shadow model the active one.

    Example: osnnctl promote
    """
    with target.connect() as control:
        report(target.as_json, control.promote(force=force, discard_edits=discard), _show_swap)


def _show_swap(reply: dict[str, Any]) -> None:
    if reply["changed"]:
        say(f"Serving {reply['model']} in place of {reply['previous']}.")
    else:
        say(f"Already serving {reply['model']}.")
    if dropped := reply.get("learnt_dropped"):
        say(f"{dropped:,} vectors that were learnt from truth have left with their model.")


def _cause(entry: dict[str, Any]) -> str:
    origin = f"{listing(entry['from'], 3)} to" if "from" in entry else None
    return " ".join(filter(None, [entry["cause"], origin, entry.get("class")]))


def _show_history(reply: dict[str, Any]) -> None:
    rows = [("time", "cause", "model", "rows", "classes", "threshold", "vectors", "AKS", "AUS")]
    for entry in reply["history"]:
        sizes = f"{entry['rows']:,}", f"{entry['class_count']:,}", f"{entry['threshold']:.4f}"
        totals = f"{entry['classified']:,}", figure(entry["aks"]), figure(entry["aus"])
        rows.append((local_time(entry["time"]), _cause(entry), entry["model"], *sizes, *totals))
    say_table(rows)
    say(f"Rollback goes to: {listing(reply['rollback_to']) or 'no earlier model is kept'}")
