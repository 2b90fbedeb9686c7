"""Failures that a user can act on. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class OsnndError(Exception):
    """An expected failure: the commands print its message, never a traceback."""


class Refused(OsnndError):
    """The input was not taken and nothing changed. Programs tell the causes apart by `code`.

    `details` has any further keys of the reply.
    """

    def __init__(self, code: str, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.details = details or {}

    def __str__(self) -> str:
        return self.message


class Unreachable(OsnndError):
    """No daemon took the message, so nothing changed."""


class Unanswered(OsnndError):
    """The message was sent but no answer came, so the outcome is unknown."""


def missing_extra(purpose: str, extra: str) -> Refused:
    return Refused(
        "no_extra",
        f'{purpose} needs the {extra} extra. Install it with: pip install "osnnd[{extra}]"',
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or lists a few."""
    names = list(known)
    if nearest := get_close_matches(name[:100], names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {listing(names)}." if names else "Leave it out."


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names joined by commas, cut short when there are many."""
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest
