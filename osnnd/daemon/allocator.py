"""Make glibc give freed memory back to the system. With another C library, this does nothing.

Left to itself, it keeps what swaps and checkpoints have freed, in a heap for each thread. Each
heap then creeps up to the most that its thread has ever held.
"""

import ctypes

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def use_one_heap() -> None:
    """Call it before any thread starts. Only the main heap can be trimmed in full."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(ctypes.c_size_t(0))
