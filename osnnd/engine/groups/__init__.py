"""The vectors that are kept, and the groups that the unknown ones form as they arrive."""

from osnnd.engine.groups.picking import Picked
from osnnd.engine.groups.vector_buffer import Aftermath, VectorBuffer

__all__ = ["Aftermath", "Picked", "VectorBuffer"]
