"""`osnnctl tail`."""

import sys
from contextlib import suppress
from itertools import islice
from typing import Annotated

import typer

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import brief, jsonable, say, say_json, tell
from osnnd.client import Message, Subscriber
from osnnd.wire.topics import topic

_HEADER_KEYS = ("v", "run", "time", "seq")


def tail(
    target: Target,
    prefix: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TOPIC]...",
            help="Print these topics. The default is label/ error/ drift/ group/ model/.",
        ),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after this many messages.")
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            "--endpoint",
            metavar="ENDPOINT",
            help="Listen to this output socket, without using the control socket.",
        ),
    ] = None,
) -> None:
    """Print what the daemon publishes, until you press Ctrl-C.

    Example: osnnctl tail unknown/ --json
    """
    if endpoint:
        keys = target.keys()
    else:
        status, keys = target.find_data_sockets()
        endpoint = status["endpoints"]["output"][0]
    topics = prefix or [topic(kind) for kind in ("label", "error", "drift", "group", "model")]
    with (
        suppress(KeyboardInterrupt),
        Subscriber(endpoint, topics, timeout=target.seconds, keys=keys) as subscriber,
    ):
        tell(f"Listening on {endpoint}.")
        for message in islice(subscriber, count):
            _show_message(message, target.as_json)
            sys.stdout.flush()


def _show_message(message: Message, as_json: bool) -> None:
    if message.reset:
        tell("The daemon restarted.")
    if message.missed:
        tell(f"Missed {message.missed:,} on {message.topic}")
    body = jsonable(message.body)
    if as_json:
        say_json({"topic": message.topic, **body})
        return
    shown = {key: value for key, value in body.items() if key not in (*_HEADER_KEYS, "source")}
    if shown.get("score") == shown.get("ratio"):  # They are equal under the ratio rule.
        shown.pop("score", None)
    say(" ".join([message.topic, *(f"{key}={brief(value)}" for key, value in shown.items())]))
