"""Encode messages that hold a sender's own `ts` and `meta`, which stay packed as `msgspec.Raw`.

They come back byte for byte and are never built, since unpacked they can take 70 times the room.
"""

from typing import Any

import msgpack
import msgspec

pack = msgspec.msgpack.Encoder(enc_hook=lambda numpy_scalar: numpy_scalar.item()).encode


def unpacked(value: Any) -> Any:
    """The value as a client would get it, with its echoes built."""
    return msgpack.unpackb(pack_with_echoes(value))


def pack_with_echoes(value: Any) -> bytes:
    try:
        return pack(value)
    except UnicodeEncodeError:  # A file's name need not be UTF-8, and msgspec cannot mend one.
        mended: bytes = msgpack.packb(value, default=msgpack.unpackb, unicode_errors="replace")
        return mended
