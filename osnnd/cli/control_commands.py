"""The `osnnctl` commands that look at or change the daemon's models."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from osnnd.cli.target import Target
from osnnd.cli.terminal import figure, report, say, say_table
from osnnd.errors import listing

ModelFile = Annotated[
    Path | None, typer.Argument(metavar="[MODEL]", help="Default: the daemon's configured file.")
]
Force = Annotated[bool, typer.Option("--force", help="Accept another dimension or embedder.")]


def status(target: Target) -> None:
    """Show the model, the counts and the accuracy.

    Example: osnnctl status --json
    """
    with target.connect() as control:
        report(target.as_json, control.status(), _show_status)


def reload(target: Target, model: ModelFile = None, force: Force = False) -> None:
    """Swap in a model without losing a vector. Returns once it serves.

    Example: osnnctl reload faces-2.osnn
    """
    with target.connect() as control:
        report(target.as_json, control.reload(model, force=force), _show_swap)


def rollback(target: Target) -> None:
    """Return to the model before the active one. Each call goes one further back.

    Example: osnnctl rollback
    """
    with target.connect() as control:
        report(target.as_json, control.rollback(), _show_swap)


def history(target: Target) -> None:
    """List the swaps, newest first.

    Example: osnnctl history
    """
    with target.connect() as control:
        report(target.as_json, control.history(), _show_history)


def shadow(
    target: Target,
    model: ModelFile = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the trial.")] = False,
    force: Force = False,
) -> None:
    """Try a model on the live stream without publishing its answers; `status` compares them.

    Example: osnnctl shadow faces-2.osnn
    """
    if stop and model:
        raise typer.BadParameter("give MODEL or --stop, not both.")
    with target.connect() as control:
        reply = control.stop_shadow() if stop else control.shadow(model, force=force)
    text = f"Shadowing with {reply['model']}." if reply["model"] else "No shadow is running now."
    report(target.as_json, reply, lambda _: say(text))


def promote(target: Target, force: Force = False) -> None:
    """Make the shadow model the active one.

    Example: osnnctl promote
    """
    with target.connect() as control:
        report(target.as_json, control.promote(force=force), _show_swap)


def _show_swap(reply: dict[str, Any]) -> None:
    if reply["changed"]:
        say(f"Serving {reply['model']} in place of {reply['previous']}.")
    else:
        say(f"Already serving {reply['model']}.")


def _show_history(reply: dict[str, Any]) -> None:
    rows = [("time", "cause", "model", "rows", "classes", "threshold")]
    for entry in reply["history"]:
        sizes = f"{entry['rows']:,}", f"{entry['class_count']:,}", f"{entry['threshold']:.4f}"
        rows.append((_local(entry["time"]), entry["cause"], entry["model"], *sizes))
    say_table(rows)
    say(f"Rollback goes to: {listing(reply['rollback_to']) or 'no earlier model is kept'}")


def _show_status(status: dict[str, Any]) -> None:
    def counts(*names: str) -> str:
        return ", ".join(f"{status[name]:,} {name.replace('_', ' ')}" for name in names)

    embedder = f" from {status['embedder']}" if status["embedder"] else ""
    causes = ", ".join(f"{n:,} {code}" for code, n in status["invalid_by_code"].items())
    rows = [
        ("model", f"{status['model']}, threshold {status['threshold']:.4f}"),
        ("input", f"{status['dim']:,} features{embedder}, {status['metric']}"),
        ("classes", f"{len(status['classes']):,}: {listing(status['classes'])}"),
        ("started", f"{_local(status['started'])}. {status['startup']['message']}"),
        ("vectors", counts("received", "classified", "unknown", "queued")),
        ("losses", counts("dropped", "missed", "invalid") + (f" ({causes})" if causes else "")),
        ("accuracy", _accuracy(status["drift"])),
    ]
    if trial := status["shadow"]:
        agreement = f"agreed on {trial['agreed']:,} of {trial['compared']:,}"
        rows += [("shadow", f"{trial['model']} {agreement}"), ("", _accuracy(trial))]
    if status["blocked"]:
        rows.append(("blocked", "A subscriber is not reading, so no input is being taken."))
    say_table(rows)


def _accuracy(measures: dict[str, Any]) -> str:
    if not (measures["known_truths"] or measures["unknown_truths"]):
        return "not measured: no truth has come for this model"
    return (
        f"AKS {figure(measures['aks'])} of {measures['known_truths']:,} truths, "
        f"AUS {figure(measures['aus'])} of {measures['unknown_truths']:,}, "
        f"NA {figure(measures['na'])}"
    )


def _local(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")
