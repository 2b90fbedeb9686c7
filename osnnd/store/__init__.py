"""What the daemon keeps on disk: one SQLite file, with model files and checkpoints beside it."""

from osnnd.store.history import Cause
from osnnd.store.state import State
from osnnd.store.store import Store

__all__ = ["Cause", "State", "Store"]
