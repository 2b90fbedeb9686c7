"""The `osnnctl` commands that rename, merge and erase classes, and set the threshold."""

from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import figure, report, say, tell
from osnnd.errors import listing

ClassName = Annotated[str, typer.Argument(metavar="CLASS", help="Use the class of this name.")]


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
    with target.working("Erasing") as control:
        reply = control.erase(name)
    report(target.as_json, reply, lambda _: _show_erasure(name, reply))
    tell_what_stays(reply)


def tell_what_stays(reply: dict[str, Any]) -> None:
    """After an erasure."""
    if reply["copies_in"]:
        tell(f"Some of the same vectors are also rows of {listing(reply['copies_in'])}, and stay.")
    if reply["not_deleted"]:
        tell(f"The daemon could not delete {listing(reply['not_deleted'])}. Delete that yourself.")


def _number_or(text: str | None, *words: str) -> float | str | None:
    try:
        return text if text is None or text in words else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number or {' or '.join(words)}.") from None


def say_done(what: str, reply: dict[str, Any]) -> None:
    say(f"{what} {'Serving' if reply['changed'] else 'Still serving'} {reply['model']}.")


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
