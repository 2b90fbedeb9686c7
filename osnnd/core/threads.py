"""Spread work that releases the GIL over threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    """The results in order. The caller's thread takes a share, as it is already awake."""
    for start in range(0, len(items), threads):
        own, *others = items[start : start + threads]
        results = [_helpers(threads - 1).submit(work, item) for item in others]
        yield work(own)
        yield from (result.result() for result in results)


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes as long as searching a small block."""
    return ThreadPoolExecutor(count, thread_name_prefix="search")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # threads do not survive a fork
