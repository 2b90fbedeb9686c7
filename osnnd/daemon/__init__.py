"""The running service: sockets, signals, commands and systemd around the engine."""

from osnnd.daemon.service import check, run

__all__ = ["check", "run"]
