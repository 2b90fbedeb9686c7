"""Compile functions with numba, keeping the machine code on disk wherever that is possible.

Importing this loads numba, which is slow and optional for the core: do it only on demand.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """For short steps. They keep the GIL, since giving it up can cost 5 ms."""
    return _compile(function)


def compiled_for_threads(function: F) -> F:
    """For long steps, which release the GIL."""
    return _compile(function, nogil=True)


def inner(function: F, **options: Any) -> F:
    """For helpers that make no array, and that only compiled functions call.

    numba then counts no references in them, which would cost more than their work.
    """
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, numba.njit(function, error_model="numpy", forceinline=True, **options))


def inner_in_any_order(function: F) -> F:
    """For helpers whose sums may be regrouped, so that they run in vectors. Not for distances."""
    return inner(function, fastmath={"reassoc", "nsz", "contract"})


def is_disabled() -> bool:
    """Whether NUMBA_DISABLE_JIT is set, under which numba hands each function back as it was."""
    return bool(numba.config.DISABLE_JIT)


def has_cache(function: Any) -> bool:
    return isinstance(function._cache, _ForgivingCache)


def is_compiled_or_cached(function: Any) -> bool:
    return bool(function.signatures) or (has_cache(function) and function._cache.is_filled())


def _compile(function: F, **options: bool) -> F:
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    with suppress(RuntimeError, OSError):  # no folder is writable, so each process compiles
        dispatcher._cache = _ForgivingCache(function)
    return cast(F, dispatcher)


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

    def is_filled(self) -> bool:
        with suppress(Exception):
            return any(key[-1] == self._edition() for key in self._cache_file._load_index())
        return False

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._edition()

    def _edition(self) -> float:
        """numba watches only the function's own file, but helpers beside it are compiled in."""
        folder = Path(inspect.getfile(self._py_func)).parent
        return max(path.stat().st_mtime for path in folder.glob("*.py"))
