"""Streaming open-set recognition.

`osnnd.core` is the classifier, usable alone. `osnnd.client` talks to a running daemon.
"""

__version__ = "0.2.0"
