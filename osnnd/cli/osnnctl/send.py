"""`osnnctl send`."""

from typing import Annotated, Any

import typer

from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.osnnctl.target import Target, shape_for
from osnnd.cli.terminal import progress, report, say
from osnnd.client import Publisher, Subscriber
from osnnd.errors import Refused, listing
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.topics import DEFAULT_SOURCE, topic


@reads_data
def send(
    target: Target,
    data: Data,
    reading: Reading,
    truth: Annotated[bool, typer.Option("--truth", help="Send the labels as truth.")] = False,
    rate: Annotated[
        float | None,
        typer.Option(
            min=1e-3,
            help="Send this many vectors a second. By default, they go as fast as they are "
            "answered.",
        ),
    ] = None,
    source: Annotated[
        str, typer.Option(metavar="NAME", help="Send as this source.")
    ] = DEFAULT_SOURCE,
    embedder: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name the embedder that made the vectors.")
    ] = None,
    first_id: Annotated[
        int | None, typer.Option(min=0, max=2**53, metavar="N", help="Give the first row this id.")
    ] = None,
) -> None:
    """Stream a file's rows through the daemon. The command waits until each is answered.

    The rows' ids count from 0. A later send from the same source continues the count.

    Example: osnnctl send test.npz --truth --rate 100
    """
    from osnnd.client.replay import replay

    source = source or DEFAULT_SOURCE
    status, keys = target.find_data_sockets()
    endpoints, shadow = status["endpoints"], status["shadow"]
    _check_input(endpoints, source)
    for_shadow = bool(shadow) and embedder == shadow["embedder"] not in (None, status["embedder"])
    model = shadow if for_shadow else status
    dataset = reading.read(data, shape_for(model, status), needs_labels=truth)
    if first_id is None:
        with target.connect() as control:
            first_id = control.reserve_ids(source, len(dataset.vectors), to_shadow=for_shadow)
    answers = [topic("batch"), topic("error", source)]
    with (
        Publisher(
            endpoints["input"][0],
            source,
            embedder=embedder,
            socket=endpoints["input_socket"],
            timeout=target.seconds,
            keys=keys,
        ) as publisher,
        Subscriber(
            endpoints["output"][0], answers, timeout=target.seconds, keys=keys
        ) as subscriber,
        progress() as step,
    ):
        tally = replay(
            publisher,
            None if for_shadow else subscriber,  # A shadow publishes nothing.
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


def _check_input(endpoints: dict[str, Any], source: str) -> None:
    if not endpoints["input"]:
        raise Refused("no_input", "The daemon binds no input socket. Add one to input.bind.")
    if len(source.encode(errors="replace")) > MAX_NAME_BYTES:
        raise Refused("too_large", f"--source is over {MAX_NAME_BYTES} bytes. Shorten it.")
    if (taken := endpoints["input_sources"]) and source not in taken:
        raise Refused(
            "no_input",
            f"The daemon ignores source {source!r}. Use --source with: {listing(taken)}.",
        )
