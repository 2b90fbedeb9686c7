"""Talk to a running daemon: send vectors, read results, give commands.

Each client is a context manager, for use by one thread, and has a twin for asyncio.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from osnnd.client.classifier import Classifier, Result
from osnnd.client.connection import Keys
from osnnd.client.control import Control
from osnnd.client.publisher import Publisher
from osnnd.client.subscriber import Message, Subscriber
from osnnd.errors import OsnndError, Refused, Unanswered, Unreachable

if TYPE_CHECKING:
    from osnnd.client.asynchronous import (
        AsyncClassifier,
        AsyncControl,
        AsyncPublisher,
        AsyncSubscriber,
    )

__all__ = [
    "AsyncClassifier",
    "AsyncControl",
    "AsyncPublisher",
    "AsyncSubscriber",
    "Classifier",
    "Control",
    "Keys",
    "Message",
    "OsnndError",
    "Publisher",
    "Refused",
    "Result",
    "Subscriber",
    "Unanswered",
    "Unreachable",
]


def __getattr__(name: str) -> Any:
    """The twins are imported on first use, so that `osnnctl` does not wait for asyncio."""
    if name in __all__:
        return getattr(import_module("osnnd.client.asynchronous"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
