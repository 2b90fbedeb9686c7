"""Gather ordinary lone vectors of one source, so that all later steps handle them as one batch.

This is only a short cut. Whatever is unusual in any way is left to `decode`, which has the rules.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgpack
import numpy as np

from osnnd.errors import Refused
from osnnd.limits import MAX_NAME_BYTES
from osnnd.wire.codec.arrays import Matrix
from osnnd.wire.codec.columns import Listed
from osnnd.wire.codec.inbound import decode
from osnnd.wire.codec.packed import split_map
from osnnd.wire.fields import check_echo, named_embedder, normal_truths
from osnnd.wire.messages import Message, Vectors
from osnnd.wire.topics import DEFAULT_SOURCE

_SMALL_BYTES = 1 << 15  # unpacked whole, this stays small, and within every limit on a size
_SHORT_NAME = MAX_NAME_BYTES // 4  # in characters, of at most 4 bytes each
_MOST_ROWS = 256
_ROW_OVERHEAD_BYTES = 200
_DTYPES = {name: np.dtype(name) for name in ("<f4", "<f8")}
_pack = msgpack.Packer().pack
_TS, _META = _pack("ts"), _pack("meta")
_PLAIN_STAMPS = frozenset({float, int, str, bytes, bool, msgpack.Timestamp})
_DEFAULT_TOPIC = DEFAULT_SOURCE.encode()


def decode_all(arrivals: Iterable[Sequence[bytes]], max_bytes: int) -> Iterator[Message]:
    """Decode messages as `decode` would, keeping each source's order."""
    bursts: dict[bytes, _Burst] = {}
    small = min(max_bytes, _SMALL_BYTES)
    for frames in arrivals:
        topic, body = (frames[0] if len(frames) > 1 else b"") or _DEFAULT_TOPIC, frames[-1]
        burst = bursts.get(topic)
        plain = _plain_vector(body) if len(frames) <= 2 and len(body) <= small else None
        if plain:
            kind, seq, row = plain
            if (
                burst
                and burst.kind == kind
                and burst.next_seq == seq
                and len(burst.rows) < _MOST_ROWS
            ):
                burst.rows.append(row)
                burst.size += len(body)
                if seq is not None:
                    burst.next_seq = seq + 1
                continue
        if burst:
            yield bursts.pop(topic).vectors()
        if plain and (source := _plain_source(topic)):
            bursts[topic] = _Burst(source, len(body), *plain)
        else:
            yield decode(frames, max_bytes)
    for burst in bursts.values():
        yield burst.vectors()


_Kind = tuple[str, int, str | None]  # the type of x, its bytes, and the embedder
_Row = tuple[bytes, Any, Any, bytes | None, bytes | None]  # x, id, truth, ts, meta


class _Burst:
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
        x, ids, truths, stamps, metas = map(list, zip(*self.rows, strict=True))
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
        )


def _plain_source(topic: bytes) -> str | None:
    """A topic in braces may be the header of `send_array`, which `decode` tells the sender of."""
    try:
        return topic.decode() if len(topic) <= MAX_NAME_BYTES and topic[:1] != b"{" else None
    except UnicodeDecodeError:
        return None


def _plain_vector(body: bytes) -> tuple[_Kind, int | None, _Row] | None:
    try:
        fields = msgpack.unpackb(body)
        x, dtype = fields["x"], "<f4"
        if type(x) is list:
            x, dtype = struct.pack(f"<{len(x)}d", *x), "<f8"
        elif type(x) is dict and len(x) == 5 and (dtype := x[b"type"]) in _DTYPES:
            (dim,), x = x[b"shape"], x[b"data"]
            if type(dim) is not int or len(x) != dim * _DTYPES[dtype].itemsize:
                return None
    except (ValueError, TypeError, KeyError, struct.error, msgpack.UnpackException):
        return None
    if type(x) is not bytes or not x or len(x) % 4 or len(fields) > 16 or "ids" in fields:
        return None

    get = fields.get
    row_id, truth, seq, embedder = get("id"), get("truth"), get("seq"), get("embedder")
    if not (
        (
            type(row_id) is int
            or row_id is None
            or (type(row_id) is str and len(row_id) <= _SHORT_NAME)
        )
        and (truth is None or truth is False or (type(truth) is str and len(truth) <= _SHORT_NAME))
        and (seq is None or (type(seq) is int and seq >= 0))
        and (embedder is None or (type(embedder) is str and len(embedder) <= _SHORT_NAME))
    ):
        return None
    ts, meta = get("ts"), get("meta")
    try:
        # Packing a value again is quicker than finding it, but gives other bytes for a float32.
        if ts is not None:
            if type(ts) not in _PLAIN_STAMPS:
                return None
            if body.rfind(_TS + (ts := _pack(ts))) < 0:
                ts = bytes(split_map(body, "The body")["ts"])
        if (content := meta) is not None:
            if type(content) is msgpack.ExtType:
                return None
            if body.rfind(_META + (meta := _pack(content))) < 0:
                meta = bytes(split_map(body, "The body")["meta"])
            check_echo(content, meta, "meta")
    except Refused:
        return None
    return (dtype, len(x), embedder), seq, (x, row_id, truth, ts, meta)
