"""Compile functions with numba, keeping the machine code on disk wherever that is possible.

Importing this loads numba, which is slow and optional for the core: do it only on demand.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """For short steps. They keep the GIL, since giving it up can cost 5 ms."""
    return _cached(numba.njit(function, error_model="numpy"))  # type: ignore[no-any-return]


def compiled_for_threads(function: F) -> F:
    """For long steps, which release the GIL."""
    return _cached(numba.njit(function, error_model="numpy", nogil=True))  # type: ignore[no-any-return]


def inlined(function: F) -> F:
    """For helpers that only compiled functions call."""
    return numba.njit(function, error_model="numpy", forceinline=True)  # type: ignore[no-any-return]


def _cached(dispatcher: Any) -> Any:
    with suppress(RuntimeError, OSError):  # no folder is writable, so each process compiles
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
    return dispatcher


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, except that a full disk or a damaged entry only costs a compile."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # numba watches only the function's own file, but helpers from beside it are compiled in.
        folder = Path(inspect.getfile(self._py_func)).parent
        newest = max(path.stat().st_mtime for path in folder.glob("*.py"))
        return super()._index_key(signature, codegen), newest
