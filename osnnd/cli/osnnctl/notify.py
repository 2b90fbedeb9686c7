"""`osnnctl notify`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import report, say, say_table, tell
from osnnd.times import local_time


def notify(
    target: Target,
    test: Annotated[
        bool,
        typer.Option("--test", help="Send each a test event, and exit with code 1 if any fails."),
    ] = False,
) -> None:
    """Show how each webhook and the MQTT broker are doing.

    Example: osnnctl notify --test
    """
    with target.connect() as control:
        reply = control.notify(test=test)
    report(target.as_json, reply, _show_tests if test else _show)
    if failed := [one["name"] for one in _receivers(reply) if test and not one["test"]["ok"]]:
        tell(f"osnnctl: The test failed for {', '.join(failed)}.")
        raise typer.Exit(1)


def notify_rows(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """For `osnnctl status` too."""
    for one in _receivers(status):
        counts = ", ".join(f"{one[key]:,} {key}" for key in ("delivered", "queued", "dropped"))
        if one["summarised"]:
            counts += f" ({one['summarised']:,} of them in summaries)"
        yield one["name"], f"{one['url']} {one['state']}; {counts}"
        if one["error"]:
            yield "", f"Since {local_time(one['failing_since'])}: {one['error']}."
    for error in {webhook["outbox_error"] for webhook in status.get("webhooks", ())} - {None}:
        yield "outbox", error


def _receivers(reply: dict[str, Any]) -> list[dict[str, Any]]:
    return [one for one in (*reply.get("webhooks", ()), reply.get("mqtt")) if one]


def _show(reply: dict[str, Any]) -> None:
    if _receivers(reply):
        say_table(notify_rows(reply))
    else:
        say("No webhook or MQTT broker is configured.")


def _show_tests(reply: dict[str, Any]) -> None:
    say_table(
        (one["name"], one["url"], "ok" if one["test"]["ok"] else "FAILED", one["test"]["message"])
        for one in _receivers(reply)
    )
