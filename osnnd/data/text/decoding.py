"""Turn the bytes of a file into text."""

import logging
from typing import IO

from bs4.dammit import EncodingDetector, UnicodeDammit

from osnnd.data.opening import start_of
from osnnd.errors import Refused

# Its warning about undecodable bytes would only repeat the refusal below.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def decode(file: IO[bytes], encoding: str | None, notes: list[str]) -> str:
    """The whole file. `encoding` is the user's choice. Any answer but UTF-8 is added to `notes`."""
    # A byte order mark wins, since a plain "utf-16" does not say which order is meant.
    declared = EncodingDetector(start_of(file)).sniffed_encoding or encoding
    found = UnicodeDammit(
        file.read(),
        known_definite_encodings=[declared] if declared else [],
        user_encodings=["utf-8", "windows-1252"],
    )
    if not found.unicode_markup:
        return ""
    # The library always gives an answer, but a guessed or lossy one would garble the labels.
    is_guess = found.contains_replacement_characters or found.detector.chardet_encoding
    if is_guess or (declared and len(found.tried_encodings) > 1):
        expected = declared or "UTF-8 or Windows-1252"
        raise Refused("bad_data", f"It is not {expected} text. Name its --encoding.")
    if found.original_encoding != "utf-8":
        notes.append(f"Read it as {found.original_encoding}; --encoding names another encoding.")
    return found.unicode_markup
