"""How the process's open files are shared out between connections and its own work."""

import resource
from contextlib import suppress

_MOST_FILES = 1 << 20
_MOST_SPARE = 8_192


def hard_limit() -> int:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)


def raise_limit() -> int:
    """Take all that the system allows, and return it. The usual 1,024 only protects `select`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard_limit()), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def spare(limit: int) -> int:
    """The files that data connections may not take, left for control and for saving the state."""
    return min(limit * 3 // 8, _MOST_SPARE)
