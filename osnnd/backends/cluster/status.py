"""What the daemon wants the workers to hold, and what Ray's driver reports about them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_FRAME = re.compile(r'^  File ".*\n(?:    .*\n)*', re.MULTILINE)
_MOST_CHARACTERS = 800


class Wanted(NamedTuple):
    """What the workers of one shard should hold."""

    galleries: set[str]
    pieces: set[str]


class Holdings(NamedTuple):
    """What one worker holds."""

    run: str  # it changes when the worker restarts
    galleries: set[str]  # those that it is ready to search
    received: dict[str, int]  # the rows that it has of each piece


@dataclass
class ClusterStatus:
    """The state of the workers."""

    workers: int = 0  # those that answer
    held_rows: int = 0  # by those
    unready: set[str] = field(default_factory=set)  # galleries that one of them cannot search yet
    lacking: dict[tuple[int, int], Holdings] = field(default_factory=dict)
    """By shard and replica, the workers that lack something and can be sent it now."""
    receiving: int = 0  # chunks that are on their way
    failures: dict[str, str] = field(default_factory=dict)  # why a gallery did not load
    deaths: dict[str, str] = field(default_factory=dict)  # how a worker died loading a gallery
    trouble: str | None = None  # why a worker did not answer


def cause_of(error: Exception) -> str:
    """The error's message on one line. Some of Ray's errors put it below a whole traceback."""
    message = _FRAME.split(str(error))[-1]
    return " ".join(message.split())[:_MOST_CHARACTERS] or type(error).__name__
