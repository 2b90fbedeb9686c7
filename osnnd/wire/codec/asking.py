"""Requests to classify from bytes, and their replies to bytes."""

from typing import Any

import msgpack

from osnnd.errors import Refused
from osnnd.limits import MAX_ASKED_ROWS
from osnnd.wire.codec.control import encode_reply
from osnnd.wire.codec.echo import pack
from osnnd.wire.codec.fields import read_text
from osnnd.wire.codec.inbound import check_size, read_fields
from osnnd.wire.codec.outbound import result_body
from osnnd.wire.codec.packed import Packed, count_nested, split_map
from osnnd.wire.events import BadInput
from osnnd.wire.messages import Feedback, Vectors
from osnnd.wire.questions import Answer, row_error
from osnnd.wire.topics import DEFAULT_SOURCE

_BOOLEANS = {b"\xc2": False, b"\xc3": True}


def decode_question(body: Packed, max_bytes: int) -> tuple[Vectors | Feedback, bool]:
    """The vectors, and whether they are to be observed. Raises `Refused`."""
    if refusal := check_size(len(body), max_bytes):
        raise refusal
    fields = split_map(body, "The request")
    if "x" not in fields and "end" not in fields:
        raise Refused("bad_message", "The request has no `x`. Send a vector under that key.")
    fields.pop("seq", None)  # a request that is lost shows by itself
    source = read_text(fields["source"], "source") if "source" in fields else None
    if (observe := _BOOLEANS.get(bytes(fields.get("observe", b"\xc3")[:2]))) is None:
        raise Refused("bad_message", "observe must be true or false.")
    if "x" in fields and "ids" not in fields and (rows := count_nested(fields["x"])):
        if "id" in fields:
            raise Refused("bad_message", "x is an array of rows, so send `ids` in place of `id`.")
        fields["ids"] = msgpack.packb([None] * _checked_count(rows))
    message = read_fields(fields, source or DEFAULT_SOURCE, len(body), max_bytes)
    echoed = _checked_count(message.left) * sum(len(fields.get(key, b"")) for key in ("ts", "meta"))
    if echoed > max_bytes:
        raise Refused(
            "too_large", "ts and meta are too long to repeat for each row. Send smaller batches."
        )
    return message, observe


def encode_answer(outcome: Answer | Refused, run: str, now: float) -> bytes:
    if isinstance(outcome, Refused):
        return encode_reply(outcome)
    results: list[Any] = [
        row_error(row)
        if isinstance(row, BadInput)
        else result_body(*row, run, now, seq, outcome.source)
        for seq, row in enumerate(outcome.rows, 1)
    ]
    return pack({"ok": True, "model": outcome.model, "results": results})


def _checked_count(rows: int) -> int:
    if not rows:
        raise Refused("bad_message", "The request has no rows. Send at least one vector.")
    if rows > MAX_ASKED_ROWS:
        raise Refused(
            "too_large",
            f"The request has {rows:,} rows, over the limit of {MAX_ASKED_ROWS:,}. Send fewer.",
        )
    return rows
