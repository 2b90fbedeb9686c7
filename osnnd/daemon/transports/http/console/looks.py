"""What a page shows of a `meta`: a picture, a text, or both."""

from typing import Any, NamedTuple

import msgpack

from osnnd.daemon.transports.base import PictureSource
from osnnd.wire.journal_text import meta_text

_LONGEST_TEXT = 500


class Look(NamedTuple):
    """`other` is the rest of the `meta`, as JSON."""

    picture: str | None
    text: str
    other: str


class Looks:
    """A picture from elsewhere must come from one of the configured origins."""

    def __init__(self, image_origins: list[str], pictures: PictureSource) -> None:
        # Without the slash, http://nvr would also admit http://nvr.example.
        self._prefixes = tuple(one if one.count("/") > 2 else f"{one}/" for one in image_origins)
        self._pictures = pictures

    def of(self, meta: Any, is_packed: bool = False) -> Look:
        if is_packed and meta:
            meta = msgpack.unpackb(meta)
        if not isinstance(meta, dict):
            return Look(None, "", _cut(meta if isinstance(meta, str) else meta_text(meta)))
        picture, url, text = None, meta.get("image_url"), meta.get("text")
        if key := self._pictures.key_for(meta):
            picture = f"/pictures/{key}"
        elif isinstance(url, str) and url.startswith(self._prefixes):
            picture = url
        rest = {key: value for key, value in meta.items() if key not in ("text", "image_url")}
        return Look(picture, "" if text is None else _cut(str(text)), _cut(meta_text(rest)))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
