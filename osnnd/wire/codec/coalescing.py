"""Coalesce ordinary lone vectors of one source, so that all later steps handle them as one batch.

This is only a fast path. A message that is unusual in any way goes to `decode`, which has the
rules and the error messages.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import DecodeError, Meta, Raw, Struct
from msgspec.msgpack import Decoder

from osnnd.errors import Refused
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.codec.arrays import Matrix
from osnnd.wire.codec.columns import Listed, ShortText, ShortTrack
from osnnd.wire.codec.fields import read_echo
from osnnd.wire.codec.inbound import decode
from osnnd.wire.fields import named_embedder, normal_truths
from osnnd.wire.messages import ABSENT, Message, Vectors
from osnnd.wire.topics import DEFAULT_SOURCE

_SMALL_BYTES = 1 << 15  # Unpacked whole, such a body stays small, and within every size limit.
_MAX_KEYS = 16
_MAX_ROWS = 256
_ROW_OVERHEAD_BYTES = 200
_DTYPES = {name: np.dtype(name) for name in ("<f4", "<f8")}
_DEFAULT_TOPIC = DEFAULT_SOURCE.encode()
_UNUSUAL = (DecodeError, Refused, ValueError, TypeError, KeyError, OverflowError, RecursionError)

_Kind: TypeAlias = tuple[str, int, str | None]  # the type of x, its bytes, and the embedder
_Row: TypeAlias = tuple[Any, ...]  # x, id, truth, ts, meta, track, end


class _PlainVector(Struct, gc=False):
    """The types that an ordinary lone vector has."""

    x: bytes | list[float] | dict[bytes, Any]
    id: int | float | ShortText | None = None
    truth: bool | int | ShortText | None = None
    seq: Annotated[int, Meta(ge=0)] | None = None
    embedder: ShortText | None = None
    track: int | ShortTrack | None = None
    end: bool | None = None


_split_fields = Decoder(dict[str, Raw]).decode
_decode_plain = Decoder(_PlainVector).decode


def decode_all(arrivals: Iterable[Sequence[bytes]], max_bytes: int) -> Iterator[Message]:
    """Decode messages as `decode` would, keeping each source's order."""
    batches: dict[bytes, _CoalescedBatch] = {}
    small = min(max_bytes, _SMALL_BYTES)
    for frames in arrivals:
        topic, body = (frames[0] if len(frames) > 1 else b"") or _DEFAULT_TOPIC, frames[-1]
        batch = batches.get(topic)
        plain = _plain_vector(body) if len(frames) <= 2 and len(body) <= small else None
        if plain and batch:
            kind, seq, row = plain
            if batch.kind == kind and batch.next_seq == seq and len(batch.rows) < _MAX_ROWS:
                batch.rows.append(row)
                batch.size += len(body)
                if seq is not None:
                    batch.next_seq = seq + 1
                continue
        if batch:
            yield batches.pop(topic).vectors()
        if plain and (source := _plain_source(topic)):
            batches[topic] = _CoalescedBatch(source, len(body), *plain)
        else:
            yield decode(frames, max_bytes)
    for batch in batches.values():
        yield batch.vectors()


class _CoalescedBatch:
    """Lone vectors of one source and one kind, whose `seq` numbers are consecutive or absent."""

    __slots__ = ("first_seq", "kind", "next_seq", "rows", "size", "source")

    def __init__(self, source: str, size: int, kind: _Kind, seq: int | None, row: _Row) -> None:
        self.source = source
        self.size = size
        self.kind = kind
        self.first_seq = seq
        self.next_seq = None if seq is None else seq + 1
        self.rows = [row]

    def vectors(self) -> Vectors:
        type_name, row_bytes, embedder = self.kind
        count, dtype = len(self.rows), _DTYPES[type_name]
        x, ids, truths, stamps, metas, tracks, ends = map(list, zip(*self.rows, strict=True))
        is_tracked = tracks.count(None) < count
        return Vectors(
            self.source,
            self.size + count * (row_bytes + _ROW_OVERHEAD_BYTES),
            count,
            self.first_seq,
            Listed(ids),
            merged=count,
            embedder=named_embedder(embedder),
            x=Matrix(np.ndarray((count, row_bytes // dtype.itemsize), dtype, b"".join(x))),
            truths=Listed(normal_truths(truths)),
            stamps=Listed(stamps),
            metas=Listed(metas),
            tracks=Listed(tracks) if is_tracked else ABSENT,
            ends=Listed(ends) if is_tracked else ABSENT,
        )


def _plain_source(topic: bytes) -> str | None:
    """A topic in braces may be the header of `send_array`, a mistake that `decode` reports."""
    try:
        return topic.decode() if len(topic) <= MAX_NAME_BYTES and topic[:1] != b"{" else None
    except UnicodeDecodeError:
        return None


def _plain_vector(body: bytes) -> tuple[_Kind, int | None, _Row] | None:
    try:
        # The first pass checks every key, also those that the typed pass would skip unread.
        fields: dict[str, Any] = _split_fields(body)
        if "ids" in fields or len(fields) > _MAX_KEYS:
            return None
        vector = _decode_plain(body)
        x: Any = vector.x
        dtype = "<f4"
        if type(x) is list:
            x, dtype = struct.Struct(f"<{len(x)}d").pack(*x), "<f8"
        elif type(x) is dict:
            keys, dtype, (dim,), x = len(x), x[b"type"], x[b"shape"], x[b"data"]
            if keys != 5 or type(dim) is not int or len(x) != dim * _DTYPES[dtype].itemsize:
                return None
        ts = read_echo(fields["ts"], "ts") if "ts" in fields else None
        meta = read_echo(fields["meta"], "meta") if "meta" in fields else None
    except _UNUSUAL:
        return None
    if type(x) is not bytes or not x or len(x) % 4:
        return None
    row_id, truth = vector.id, vector.truth
    if truth is True or (type(row_id) is float and not row_id.is_integer()):
        return None
    if type(truth) is int:
        truth = str(truth)
    row = x, row_id, truth, ts, meta, vector.track, vector.end
    return (dtype, len(x), vector.embedder), vector.seq, row
