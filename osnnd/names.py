"""The one spelling in which class names are stored and compared, wherever they come from."""

import re
import unicodedata
from collections.abc import Sequence

_NO_BREAK_SPACES = dict.fromkeys(map(ord, "\u00a0\u2007\u202f"), " ")
_CONTENT = re.compile(r"[^\s\0](?:.*[^\s\0])?", re.DOTALL)


def normal_name(name: str) -> str:
    """The name in NFC, with plain spaces, and without outer white space or NUL padding."""
    content = _CONTENT.search(unicodedata.normalize("NFC", name).translate(_NO_BREAK_SPACES))
    return content[0] if content else ""


def codes_by_name(classes: Sequence[str]) -> dict[str, int]:
    """Each class's code, under its stored name and its normal one.

    A stored model may hold names that are not normal, even two that differ in no other way.
    """
    normal = {normal_name(name): code for code, name in reversed(list(enumerate(classes)))}
    return normal | {name: code for code, name in enumerate(classes)}
