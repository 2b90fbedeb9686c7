"""The `osnnctl` commands that use the data sockets."""

import sys
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import typer

from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import brief, jsonable, progress, report, say, say_json, tell
from osnnd.client import Keys, Message, Publisher, Subscriber
from osnnd.config.endpoints import dialable
from osnnd.errors import Refused, listing
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.topics import DEFAULT_SOURCE, topic

_HEADER_KEYS = ("v", "run", "time", "seq")


@reads_data
def send(
    target: Target,
    data: Data,
    reading: Reading,
    truth: Annotated[bool, typer.Option("--truth", help="Send the labels as truth.")] = False,
    rate: Annotated[
        float | None,
        typer.Option(min=1e-3, help="Vectors a second. Default: as fast as they are answered."),
    ] = None,
    source: Annotated[str, typer.Option(metavar="NAME", help="Send as this.")] = DEFAULT_SOURCE,
    embedder: Annotated[str | None, typer.Option(metavar="NAME", help="What made them.")] = None,
    first_id: Annotated[
        int | None, typer.Option(min=0, max=2**53, metavar="N", help="The first row's id.")
    ] = None,
) -> None:
    """Stream a file's rows through the daemon, and wait until each is answered.

    The rows' ids count from 0, and a later send of the same source carries on from there.

    Example: osnnctl send test.npz --truth --rate 100
    """
    from osnnd.client.replay import replay
    from osnnd.data import Shape

    source = source or DEFAULT_SOURCE
    status, keys = _locate(target)
    places, trial = status["endpoints"], status["shadow"]
    _check_way_in(places, source)
    for_shadow = bool(trial) and embedder == trial["embedder"] not in (None, status["embedder"])
    taker = trial if for_shadow else status
    shape = taker["dim"] and Shape(taker["dim"], taker["features"], taker.get("index_base"))
    dataset = reading.read(data, shape, needs_labels=truth)
    if first_id is None:
        with target.connect() as control:
            first_id = control.reserve_ids(source, len(dataset.vectors), to_shadow=for_shadow)
    answers = [topic("batch"), topic("error", source)]
    with (
        Publisher(
            places["input"][0],
            source,
            embedder=embedder,
            socket=places["input_socket"],
            timeout=target.seconds,
            keys=keys,
        ) as publisher,
        Subscriber(places["output"][0], answers, timeout=target.seconds, keys=keys) as subscriber,
        progress() as step,
    ):
        tally = replay(
            publisher,
            None if for_shadow else subscriber,  # a shadow publishes nothing
            dataset.vectors,
            dataset.labels or None,
            first_id=first_id,
            rate=rate,
            message_bytes=status["message_bytes"],
            progress=step("Sending"),
        )
    counts = {"sent": tally.sent, "labelled": tally.labelled, "unknown": tally.unknown}
    if tally.errors:
        raise Refused(
            tally.errors[0]["code"],
            f"The daemon refused {len(tally.errors):,} of {tally.sent:,} rows. "
            f"Row {tally.errors[0]['id'] - first_id}: {tally.errors[0]['message']}",
        )
    answered = " to the shadow" if for_shadow else ": {labelled:,} labelled, {unknown:,} unknown"
    text = f"Sent {{sent:,}} vectors{answered}.".format(**counts)
    text += f" Their ids are {first_id} to {first_id + tally.sent - 1}."
    report(target.as_json, {"ok": True, **counts, "first_id": first_id}, lambda _: say(text))


def tail(
    target: Target,
    prefix: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TOPIC]...", help="Default: label/ error/ drift/ group/ model/"),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", min=1, help="Stop after so many.")
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            "--endpoint", metavar="ENDPOINT", help="The output; then control is not used."
        ),
    ] = None,
) -> None:
    """Print what the daemon publishes, until Ctrl-C.

    Example: osnnctl tail unknown/ --json
    """
    if endpoint:
        keys = target.keys()
    else:
        status, keys = _locate(target)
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


def _locate(target: Target) -> tuple[dict[str, Any], Keys | None]:
    """The daemon's status, with its data endpoints as we can reach them, and our keys for those."""
    with target.connect() as control:
        status = control.status()
    places = status["endpoints"]
    for side in ("input", "output"):
        places[side] = [dialable(bound, via=control.endpoint) for bound in places[side]]
    keys = target.keys() if places["data_curve"] else None
    if places["data_curve"] and not keys:
        raise Refused(
            "needs_key", "The data sockets use CURVE. Give --config, --key and --server-key."
        )
    return status, keys


def _check_way_in(places: dict[str, Any], source: str) -> None:
    if not places["input"]:
        raise Refused("no_input", "The daemon binds no input socket. Add one to input.bind.")
    if len(source.encode(errors="replace")) > MAX_NAME_BYTES:
        raise Refused("too_large", f"--source is over {MAX_NAME_BYTES} bytes. Shorten it.")
    if (taken := places["input_sources"]) and source not in taken:
        raise Refused(
            "no_input",
            f"The daemon ignores source {source!r}. Use --source with: {listing(taken)}.",
        )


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
    if shown.get("score") == shown.get("ratio"):  # as under the ratio rule
        shown.pop("score", None)
    say(" ".join([message.topic, *(f"{key}={brief(value)}" for key, value in shown.items())]))
