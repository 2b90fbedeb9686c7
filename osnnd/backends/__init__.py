"""Where neighbours are found."""

from osnnd.backends.local import LocalBackend

__all__ = ["LocalBackend"]
