"""Put senders' own values into a message while they are still packed.

They come back byte for byte, and are never built: unpacked, they can take 70 times the room.
"""

import secrets
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgpack

from osnnd.wire.fields import Id

_STAND_IN = secrets.token_bytes(16)  # never sent, so no sender's value can hold it


@dataclass(frozen=True, slots=True)
class Echo:
    packed: bytes


def member_map(source: str, row_id: Id, ts: bytes | None, meta: bytes | None) -> dict[str, Any]:
    """A member of a group."""
    return {"source": source, "id": row_id, "ts": ts and Echo(ts), "meta": meta and Echo(meta)}


def pack_with_echoes(value: Any) -> bytes:
    echoes: list[bytes] = []

    def stand_in(echo: Echo) -> bytes:
        echoes.append(echo.packed)
        return _STAND_IN

    packed: bytes = msgpack.packb(value, default=stand_in, unicode_errors="replace")
    if not echoes:
        return packed
    pieces = packed.split(msgpack.packb(_STAND_IN))
    return b"".join(chain.from_iterable(zip(pieces, [*echoes, b""], strict=True)))
