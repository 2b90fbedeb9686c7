"""The picture in a vector's `meta`. Only three raster types count, since SVG can hold scripts."""

import base64
import hashlib
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgpack

KEY = re.compile("[0-9a-f]{32}")
_STORED = re.compile(rb"\xa5image\x81\xa6stored\xd9\x20([0-9a-f]{32})")  # as it is packed below
_SIGNATURES = {
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_SMALL_BYTES = 512  # a `meta` that is not worth splitting


class Picture(NamedTuple):
    """Its type is taken from its bytes, whatever the sender said."""

    media_type: str
    content: bytes


def picture_in(meta: Any) -> Picture | None:
    """`meta.image`, as bytes or as a `data:` URL."""
    image = meta.get("image") if isinstance(meta, dict) else None
    if isinstance(image, str) and image.startswith("data:"):
        with suppress(ValueError):
            image = base64.b64decode(image.partition(";base64,")[2])
    for media_type, signature in _SIGNATURES.items():
        if isinstance(image, bytes) and signature.match(image):
            return Picture(media_type, image)
    return None


def key_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def without_picture(packed: bytes | None, is_stored: bool = False) -> bytes | None:
    """A packed `meta` less its picture, or with the key of the whole in its place. None if none."""
    if not packed or len(packed) <= _SMALL_BYTES or not picture_in(meta := msgpack.unpackb(packed)):
        return None
    rest = {name: value for name, value in meta.items() if name != "image"}
    return bytes(msgpack.packb(rest | ({"image": {"stored": key_of(packed)}} if is_stored else {})))


def stored_key(packed: bytes | None) -> str | None:
    """The key under which the whole of this `meta` is stored, if it is."""
    found = packed and _STORED.search(packed)
    return found[1].decode() if found else None
