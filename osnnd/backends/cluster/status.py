"""What Ray's driver reports to the daemon about the workers."""

import re
from dataclasses import dataclass, field

_FRAME = re.compile(r'^  File ".*\n(?:    .*\n)*', re.MULTILINE)
_MOST_CHARACTERS = 800


@dataclass
class ClusterStatus:
    """The state of the workers."""

    workers: int = 0  # those that answer
    unready: set[str] = field(default_factory=set)  # models that one of them cannot search yet
    lacking: set[tuple[int, str]] = field(default_factory=set)  # shards to send, by model
    failures: dict[str, str] = field(default_factory=dict)  # why a model did not load
    deaths: dict[str, str] = field(default_factory=dict)  # how a worker died loading a model
    trouble: str | None = None  # why a worker did not answer


def cause_of(error: Exception) -> str:
    """The error's message on one line. Some of Ray's errors put it below a whole traceback."""
    message = _FRAME.split(str(error))[-1]
    return " ".join(message.split())[:_MOST_CHARACTERS] or type(error).__name__
