"""Messages on the input socket. Decoding never raises: a bad message becomes a value too.

A batch's rows are read only when they are taken. So a queued message costs about its own size,
and a huge one is worked off in blocks like any other input.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.errors import Refused
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.arrays import RowSource, read_batch, read_vector
from osnnd.wire.fields import Id, Truth, read_echo, read_id, read_seq, read_text, read_truth
from osnnd.wire.packed import NIL, Packed, split_array, split_map
from osnnd.wire.topics import DEFAULT_SOURCE


class Fault(NamedTuple):
    id: Id | None
    reason: Refused


class Rows(NamedTuple):
    """Usable rows column by column, and what was wrong with the others."""

    ids: list[Id | None]
    x: NDArray[Any]
    truths: list[Truth | None]
    metas: list[bytes | None]
    faults: list[Fault]


@dataclass(eq=False, slots=True)
class _Message:
    source: str
    size: int  # in bytes
    left: int = 1  # rows not yet taken
    seq: int | None = None
    ids: Iterator[Packed] = field(default_factory=lambda: repeat(NIL))

    def rejected(self, reason: Refused) -> "Rejected":
        """What is left to do for this message once it is refused whole."""
        brief = Refused(reason.code, reason.message)  # a traceback would pin what was unpacked
        ids = self.ids if self.left else repeat(NIL)
        return Rejected(self.source, self.size, max(1, self.left), self.seq, ids, reason=brief)

    def refuse(self, count: int, reason: Refused) -> list[Fault]:
        """Give up the next rows, each under its id if that can be read."""
        self.left -= count
        faults = []
        for _ in range(count):
            row_id = None
            with suppress(Refused):
                row_id = read_id(next(self.ids))
            faults.append(Fault(row_id, reason))
        return faults


@dataclass(eq=False, slots=True, kw_only=True)
class Rejected(_Message):
    """A message of which no row can be decoded."""

    reason: Refused


@dataclass(eq=False, slots=True, kw_only=True)
class Vectors(_Message):
    """A vector or a batch."""

    embedder: str | None
    ts: bytes | None
    x: RowSource
    truths: Iterator[Packed]
    metas: Iterator[Packed]

    def take(self, count: int, dim: int) -> Rows:
        """Read the next rows for a model of `dim` features."""
        self.left -= count
        x, misshapen = self.x.take(count, dim)
        rows, usable = Rows([], x, [], [], []), []
        columns = zip(range(count), self.ids, self.truths, self.metas, strict=False)
        for place, packed_id, packed_truth, packed_meta in columns:
            row_id = None
            try:
                row_id = read_id(packed_id)
                truth = None if packed_truth is NIL else read_truth(packed_truth)
                meta = None if packed_meta is NIL else read_echo(packed_meta, "meta")
            except Refused as reason:
                misshapen[place] = reason.with_traceback(None)
            if place in misshapen:
                rows.faults.append(Fault(row_id, misshapen[place]))
                continue
            usable.append(place)
            rows.ids.append(row_id)
            rows.truths.append(truth)
            rows.metas.append(meta)
        return rows._replace(x=x[np.array(usable, np.intp)]) if rows.faults else rows

    def skip(self, count: int, reason: Refused) -> list[Fault]:
        """Read past the next rows, refusing all of them."""
        self.x.take(count, 0)
        for _ in zip(range(count), self.truths, self.metas, strict=False):
            pass
        return self.refuse(count, reason)


Message: TypeAlias = Vectors | Rejected


def decode(frames: Sequence[bytes], max_bytes: int) -> Message:
    """Read `[topic, body]` or `[body]`."""
    body = frames[-1]
    known = _Message(DEFAULT_SOURCE, len(body))  # what has been made out, should the rest fail
    try:
        refusal = _check_frames(frames, known) or _check_size(frames, max_bytes)
        try:
            fields = split_map(body, "The body")
            _read_envelope(fields, known)
        except Refused as reason:
            raise refusal or reason from None
        if refusal:
            raise refusal
        return _vectors(fields, known)
    except Refused as reason:
        return known.rejected(reason)


def _check_frames(frames: Sequence[bytes], known: _Message) -> Refused | None:
    """Note the source. A fault is returned, not raised, so that the body's ids are still read."""
    if any(f[:1] == b"{" and b'"dtype"' in f[:1024] for f in frames[-2:-1]):
        return Refused(
            "bad_message",
            "This is a JSON header and a raw array, as from send_array. "
            "Send [source, msgpack.packb({'x': x.astype('<f4').tobytes()})].",
        )
    if len(frames) > 1:
        if len(frames[0]) > MAX_NAME_BYTES:
            return Refused(
                "too_large", f"The topic is over the limit of {MAX_NAME_BYTES} bytes. Shorten it."
            )
        try:
            known.source = frames[0].decode() or DEFAULT_SOURCE
        except UnicodeDecodeError:
            return Refused("bad_message", "The topic is not UTF-8. Send the source's name first.")
    if len(frames) > 2:
        return Refused("bad_message", "The message has too many frames. Send [topic, body].")
    return None


def _check_size(frames: Sequence[bytes], max_bytes: int) -> Refused | None:
    if len(frames[-1]) <= max_bytes:
        return None
    return Refused(
        "too_large",
        f"The body has {len(frames[-1]):,} bytes, over the limit of {max_bytes:,}. "
        "Send smaller batches, or raise limits.message_bytes.",
    )


def _read_envelope(fields: dict[Any, Packed], known: _Message) -> None:
    if "ids" in fields:
        known.left, known.ids = split_array(fields["ids"], "ids")
    elif "id" in fields:
        known.ids = iter([fields["id"]])
    if "seq" in fields:
        known.seq = read_seq(fields["seq"])


def _vectors(fields: dict[Any, Packed], known: _Message) -> Vectors:
    if "x" not in fields:
        raise Refused("bad_message", "The message has no `x`. Send the vector under that key.")
    if "ids" in fields:
        x = read_batch(fields["x"], known.left)
        truths, metas = (_column(fields, key, known.left) for key in ("truths", "metas"))
    else:
        x = read_vector(fields["x"])
        truths, metas = repeat(fields.get("truth", NIL)), repeat(fields.get("meta", NIL))
    return Vectors(
        known.source,
        known.size,
        known.left,
        known.seq,
        known.ids,
        embedder=read_text(fields["embedder"], "embedder") if "embedder" in fields else None,
        ts=read_echo(fields["ts"], "ts") if "ts" in fields else None,
        x=x,
        truths=truths,
        metas=metas,
    )


def _column(fields: dict[Any, Packed], key: str, count: int) -> Iterator[Packed]:
    if key not in fields:
        return repeat(NIL)
    found, values = split_array(fields[key], key)
    if found != count:
        raise Refused(
            "bad_message", f"{key} has {found:,} entries for {count:,} ids. Send one a row, or nil."
        )
    return values
