"""When a search is worth giving to the compiled kernel, which takes time to load and to compile.

Work is counted in multiplications, of which the BLAS search does about 2e10 a second.
"""

import sys
from functools import cache

from osnnd.core.compiling import KERNEL, Compilation

_WORTH_A_SKETCH = 2e7
_WORTH_COMPILING = 2e9  # in the background
_WORTH_LOADING = 1e10  # which takes as long as this much work
_WORTH_WAITING = 3e11
_LARGE_GALLERY = 3e7  # work for each query; the BLAS search would copy all of so many rows


def kernel_pays(work_a_query: float, job: float, so_far: float, for_nearest: bool) -> bool:
    """Whether to use the kernel from this job on. If it soon will be, its compile is started."""
    if so_far < _WORTH_A_SKETCH:
        return False
    if job >= _WORTH_WAITING or work_a_query >= _LARGE_GALLERY:
        if not _is_ready():
            _compilation().wait()
        return True
    # The BLAS search is slow at finding many nearest rows, and their rule loads numba anyway.
    is_worth_loading = for_nearest or so_far >= _WORTH_LOADING
    if (is_worth_loading or "osnnd.core.search.kernel" in sys.modules) and _is_ready():
        return True
    if so_far < _WORTH_COMPILING or not _compilation().is_over():
        return False
    return _is_ready() or so_far >= _WORTH_WAITING  # with no cache, it is compiled here


@cache
def _compilation() -> Compilation:
    return Compilation(KERNEL)


def _is_ready() -> bool:
    try:
        from osnnd.core.search.kernel import is_ready
    except ImportError:
        return True  # so that the gallery settles on what there is
    return is_ready()
