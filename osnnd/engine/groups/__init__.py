"""The vectors that are kept, and the groups that the unknown ones form as they arrive."""

from osnnd.engine.groups.kept import Aftermath, Kept
from osnnd.engine.groups.picking import Picked

__all__ = ["Aftermath", "Kept", "Picked"]
