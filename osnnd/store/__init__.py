"""What the daemon keeps on disk: one SQLite file, and ordinary model files beside it."""

from osnnd.store.state import State
from osnnd.store.store import Store

__all__ = ["State", "Store"]
