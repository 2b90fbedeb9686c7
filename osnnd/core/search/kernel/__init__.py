"""The compiled search. Importing it loads numba.

The gallery is kept a second time as a sketch: bytes or float32, of all features or of the leading
principal components. A vector scan of the sketch gives a lower bound on each distance, and only
rows whose bound could still decide a query are measured by the definition.

    plan      which sketch suits this gallery and CPU
    sketch    the sketch, and the proof that its bound holds
    clusters  which rows share a tile, and which tiles a cluster
    tiles     the vector code that scans it
    scan      the search around that code
    visits    its part that passes over far clusters
    nearest   its part that gathers the k nearest rows
    state     what those three share
    reading   the points, from the rows as they are stored
    exact     the definition of distance, compiled
    index     all of these as an `Index`
"""

from osnnd.core import jit
from osnnd.core.search.kernel.index import KernelIndex, can_be_cached, is_ready, warm_up

if jit.is_disabled():  # the search then goes on as it does without numba
    raise ImportError("The kernel cannot run as plain Python. Unset NUMBA_DISABLE_JIT.")

__all__ = ["KernelIndex", "can_be_cached", "is_ready", "warm_up"]
