"""Talk to a running daemon: send vectors, read results, give commands.

Each client is a context manager, for use by one thread.
"""

from osnnd.client.connection import Keys
from osnnd.client.control import Control
from osnnd.client.publisher import Publisher
from osnnd.client.subscriber import Message, Subscriber
from osnnd.errors import OsnndError, Refused, Unanswered, Unreachable

__all__ = [
    "Control",
    "Keys",
    "Message",
    "OsnndError",
    "Publisher",
    "Refused",
    "Subscriber",
    "Unanswered",
    "Unreachable",
]
