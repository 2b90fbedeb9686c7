"""The journal: events become entries, which a thread of its own writes and reads."""

from osnnd.daemon.journal.output import Journal

__all__ = ["Journal"]
