"""Spread work that releases the GIL over threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and any container quota."""
    from joblib import cpu_count  # slow to import

    return int(cpu_count())


def in_threads(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """The results in order. Each thread takes the next item when it is free.

    The caller works too. `ThreadPoolExecutor.map` leaves it idle, which is slower for small blocks.
    """
    results: dict[int, R] = {}
    places = iter(range(len(items)))

    def take_turns() -> None:
        for place in places:
            results[place] = work(items[place])

    helpers = [_helpers(threads - 1).submit(take_turns) for _ in range(threads - 1)]
    try:
        take_turns()
    finally:
        list(places)  # after Ctrl-C or an error, the helpers find nothing left
    for helper in helpers:
        if not helper.cancel():  # one that has not woken yet is not waited for
            helper.result()
    return [results[place] for place in range(len(items))]


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes as long as searching a small block."""
    return ThreadPoolExecutor(count, thread_name_prefix="search")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # threads do not survive a fork
