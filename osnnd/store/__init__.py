"""What the daemon keeps on disk: one SQLite file, and ordinary model files beside it."""

from osnnd.store.store import State, Store

__all__ = ["State", "Store"]
