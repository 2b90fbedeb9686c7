"""`osnnctl status`: once, as a check for scripts, or as a live view."""

import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from difflib import get_close_matches
from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.learning import describe_learning
from osnnd.cli.osnnctl.notify import notify_rows
from osnnd.cli.osnnctl.target import START_SECONDS, Target
from osnnd.cli.terminal import figure, printable, report, say_json, table, tell, waiting
from osnnd.client import Control, Unanswered, Unreachable
from osnnd.errors import listing
from osnnd.times import local_time
from osnnd.wire.advice import advice_for, describe_alarm

_WATCH_SECONDS = 1.0
_SOURCES_SHOWN = 8
_HOW_ALARMS_END = (
    "An alarm shows the figures that raised it. It ends `drift.clear_seconds` after its cause."
)


def status(
    target: Target,
    watch: Annotated[bool, typer.Option("--watch", help="Update the status each second.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with code 1 if an alarm is on.")
    ] = False,
    wait: Annotated[
        bool,
        typer.Option(
            "--wait",
            help=f"Wait for a daemon that is starting, up to --timeout or {START_SECONDS:g} s.",
        ),
    ] = False,
) -> None:
    """Show the model, the counts, the accuracy and any alarm.

    Example: osnnctl status --watch
    """
    with target.connect(wait_for_start=wait) as control:
        with waiting("Waiting for the daemon to start") if wait else nullcontext():
            reply = control.status()
        if watch:
            with suppress(KeyboardInterrupt):
                _watch(control, reply, target.as_json)
            return
    report(target.as_json, reply, lambda _: print(_describe(reply)))
    if check and (alarms := reply["drift"]["alarms"]):
        tell(f"osnnctl: {len(alarms)} alarm(s) on. {describe_alarm(alarms[0])}")
        raise typer.Exit(1)


def _watch(control: Control, first: dict[str, Any], as_json: bool) -> None:
    if as_json or not sys.stdout.isatty():
        for reply, text in _updates(control, first):
            if not as_json:
                print(text, end="\n\n")
            elif reply:
                say_json(reply)
            else:
                tell(text)
            sys.stdout.flush()
        return
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        for _, text in _updates(control, first):
            shown = Text(text)
            shown.highlight_regex(r"(?m)^(ALARM|blocked) .*", "bold red")
            live.update(shown, refresh=True)


def _updates(control: Control, last: dict[str, Any]) -> Iterator[tuple[dict[str, Any] | None, str]]:
    """Each second's status and its text, also through a restart of the daemon."""
    asked = time.monotonic()
    yield last, _describe(last)
    while True:
        time.sleep(_WATCH_SECONDS)
        try:
            reply = control.status()
        except (Unreachable, Unanswered) as error:
            yield None, printable(str(error))
            continue
        earlier = last["classified"] if reply["run"] == last["run"] else 0
        rate = (reply["classified"] - earlier) / (time.monotonic() - asked)
        last, asked = reply, time.monotonic()
        yield reply, _describe(reply, f"; {rate:,.0f} a second")


def _describe(status: dict[str, Any], rate: str = "") -> str:
    def counts(of: dict[str, int], *names: str) -> str:
        return ", ".join(f"{of[name]:,} {name}" for name in names or of)

    embedder = f" from {status['embedder']}" if status["embedder"] else ""
    causes = f" ({counts(status['invalid_by_code'])})" if status["invalid"] else ""
    rule = f"{status['rule']} threshold {status['threshold']:.4f} ({status['threshold_source']})"
    if (max_distance := status["max_distance"]) is not None:
        rule = f"{rule}, " * (len(status["classes"]) != 1) + f"maximum distance {max_distance:.6g}"
    edits = "; its live edits are not exported" if status["unsaved_edits"] else ""
    dim = f"{status['dim']:,}" if status["dim"] else "any number of"
    dropped = counts(status["requests_dropped"])
    asked = f"{status['requests']:,}" + (f"; dropped: {dropped}" if dropped else "")
    endpoints = status["endpoints"]
    listening = (
        f"{name} {', '.join(its if isinstance(its, list) else [its])}"
        for name in ("input", "output", "request", "http", "metrics")
        if (its := endpoints[name])
    )
    rows = [
        ("model", f"{status['model']}, {rule}{edits}"),
        ("input", f"{dim} features{embedder}, {status['metric']}"),
        ("classes", f"{len(status['classes']):,}: {listing(status['classes']) or 'none'}"),
        *([("", status["needs"])] if status["needs"] else []),
        ("started", f"{local_time(status['started'])}. {status['startup']['message']}"),
        *_unclean_rows(status["startup"]),
        ("listens", "; ".join(listening)),
        ("vectors", counts(status, "received", "classified", "unknown", "queued") + rate),
        ("losses", counts(status, "dropped", "missed", "invalid") + causes),
        *([("requests", asked)] if status["requests"] or dropped else []),
        ("feedback", counts(status["feedback"])),
        *_drift_rows(status["drift"]),
        *_learning_rows(status["learn"]),
    ]
    if any(status["tracks"].values()):
        rows.append(("tracks", counts(status["tracks"]).replace("_", " ")))
    if (journal := status["journal"])["dropped"] or journal["error"]:
        rows.append(
            ("journal", f"{counts(journal, 'written', 'dropped')}. {journal['error'] or ''}")
        )
    if (groups := status["groups"])["on"]:
        sampling = f"; sampling, {groups['skipped']:,} skipped" if groups["sampling"] else ""
        rows.append(
            ("groups", f"{groups['count']:,}, of {groups['kept']:,} kept unknowns{sampling}")
        )
    if (compute := status["compute"])["backend"] == "ray":
        workers = f"{compute['workers']} of {compute['shards'] * compute['replicas']} workers"
        workers += f", which hold {compute['held_rows']:,} rows"
        blocks = f"{compute['remote_blocks']:,} blocks there, {compute['local_blocks']:,} here"
        rows.append(("cluster", f"{workers}; {blocks}, {compute['retried']:,} retried"))
    if names := status["unseen_truths"]:
        rows.append(("not known", _unseen(names, status["classes"])))
    if shadow := status["shadow"]:
        rows += _shadow_rows(shadow)
    rows += notify_rows(status)
    if status["blocked"]:
        rows.append(("blocked", "A subscriber is not reading, so no input is being taken."))
    alarms, is_off = status["drift"]["alarms"], status["learn"]["state"] == "off"
    rows += [("ALARM", describe_alarm(alarm)) for alarm in alarms]
    advice = dict.fromkeys(advice_for(alarm["measure"], not is_off) for alarm in alarms)
    if any(alarm["measure"] not in ("silence", "learning") for alarm in alarms):
        rows.append(("", _HOW_ALARMS_END))
    return table([*rows, *(("", text) for text in advice if text)])


def _shadow_rows(shadow: dict[str, Any]) -> Iterator[tuple[str, str]]:
    agreement = f"{shadow['model']} agreed on {shadow['agreed']:,} of {shadow['compared']:,}."
    sides = shadow["same_rows"]
    if not any(its["known_truths"] + its["unknown_truths"] for its in sides.values()):
        yield "shadow", f"{agreement} Send vectors with their truths to compare its accuracy."
        return
    yield "shadow", f"{agreement} On the same rows:"
    yield from (("", f"{side}: {_accuracy(its)}") for side, its in sides.items())
    if len({(its["known_truths"], its["unknown_truths"]) for its in sides.values()}) > 1:
        yield "", "Their classes differ, so some rows count in the AKS of one and the other's AUS."


def _learning_rows(learning: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if learning["state"] != "off" or learning["rows"] or learning["negatives"]:
        yield "learn", describe_learning(learning)
    if truths := learning["known_truths"] + learning["unknown_truths"]:
        sides = (
            f"{side} learning " + ", ".join(f"{m.upper()} {figure(v)}" for m, v in its.items())
            for side in ("with", "without")
            if (its := learning[f"{side}_learning"])
        )
        yield "", f"On {truths:,} truths, up to the last step: {'; '.join(sides)}"


def _unclean_rows(startup: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if startup["unclean"]:
        saved = startup["last_checkpoint"]
        lost = f"after {local_time(saved)} were lost" if saved else "may have been lost"
        yield "", f"The run before did not stop cleanly. Any results and groups {lost}."


def _drift_rows(drift: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "accuracy", _accuracy(drift)
    if worst := drift["worst_classes"]:
        lost = (f"{c['class']} {c['misnamed'] + c['rejected']} of {c['truths']}" for c in worst)
        yield (
            "most lost",
            f"{', '.join(lost)} (FU {figure(drift['fu'])}, MIS {figure(drift['mis'])})",
        )
    if (share := drift["unknown_share"]) is not None:
        of = f"{share:.0%} of the last {drift['vectors']:,} vectors"
        yield "estimate", f"{of} are strangers, or have drifted from their class"
    measured = {
        name: s for name, s in drift["sources"].items() if s["known_truths"] + s["unknown_truths"]
    }
    if len(drift["sources"]) > 1:
        for name in sorted(measured, key=lambda n: measured[n]["aks"] or 0)[:_SOURCES_SHOWN]:
            yield "source", f"{name}: {_accuracy(measured[name])}"


def _accuracy(measures: dict[str, Any]) -> str:
    def one(key: str, truths: str) -> str:
        if not measures[truths]:
            return f"{key.upper()} n/a"
        low, high = measures["intervals"][key]
        return f"{key.upper()} {measures[key]:.3f} ({low:.2f}-{high:.2f}) of {measures[truths]:,}"

    if not (measures["known_truths"] or measures["unknown_truths"]):
        return "not measured: no truth has come for this model"
    return (
        f"{one('aks', 'known_truths')}, {one('aus', 'unknown_truths')}, NA {figure(measures['na'])}"
    )


def _unseen(names: dict[str, int], classes: list[str]) -> str:
    """Truths that named no class, each with the class that it may be a misspelling of."""
    folded = {name.casefold(): name for name in classes}
    shown = []
    for name, count in list(names.items())[:5]:
        like = get_close_matches(name.strip().casefold(), folded, n=1, cutoff=0.9)
        shown.append(f"{name} {count:,}" + (f" (is it {folded[like[0]]}?)" if like else ""))
    return f"truths named {', '.join(shown)}{', ...' if len(names) > len(shown) else ''}"
