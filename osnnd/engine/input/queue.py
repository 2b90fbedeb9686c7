"""Messages that wait to be classified, bounded in bytes and in age."""

from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from osnnd.wire.messages import Feedback, Message

_OVERHEAD_BYTES = 1_024  # the Python objects around a decoded message


class Waiting(Struct):
    """A message in the queue."""

    message: Message
    since: float
    number: int  # how many messages were added before it
    started: bool = False  # some of its rows have been taken
    refused: bool = False  # it has been counted as refused whole


class MessageQueue:
    """A queue that sheds its oldest vectors under overload, and truths only as a last resort."""

    def __init__(self, max_bytes: int, max_seconds: float) -> None:
        self.max_seconds = max_seconds
        self.added = 0
        self._max_bytes = max_bytes
        self._spared: deque[Waiting] = deque()  # passed over by `shed`, so older than the rest
        self._queue: deque[Waiting] = deque()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._queue or self._spared)

    @property
    def room(self) -> int:
        return self._max_bytes - self._bytes

    def is_past_a_bound(self, now: float) -> bool:
        """Whether `shed` may have anything to drop."""
        is_late = bool(self._queue) and now - self._queue[0].since > self.max_seconds
        return is_late or self._bytes > self._max_bytes

    @property
    def left(self) -> int:
        """The messages before this number have all left, whether taken or shed."""
        return self.first().number if self else self.added

    def add(self, message: Message, now: float) -> None:
        self._queue.append(Waiting(message, now, self.added))
        self.added += 1
        self._bytes += message.size + _OVERHEAD_BYTES

    def first(self) -> Waiting:
        return (self._spared or self._queue)[0]

    def remove_first(self) -> None:
        self._released((self._spared or self._queue).popleft())

    def shed(self, now: float) -> Iterator[Message]:
        """Drop the oldest messages that are past either bound.

        A message that has been started is finished, and the newest is never dropped for its size:
        one large batch is not an overload. Nor does it push out truths.
        """
        queue, spared = self._queue, self._spared
        while queue and (
            now - queue[0].since > self.max_seconds or (self.room < 0 and len(queue) > 1)
        ):
            if (oldest := queue.popleft()).started or isinstance(oldest.message, Feedback):
                spared.append(oldest)
            else:
                yield self._released(oldest)
        if self.room < 0 and spared:
            started = int(spared[0].started)
            exempt = [*queue, spared[0]] if started else queue
            allowed = self._max_bytes + sum(waiting.message.size for waiting in exempt)
            while self._bytes > allowed and len(spared) > started:
                oldest = spared[started]
                del spared[started]
                yield self._released(oldest)

    def _released(self, waiting: Waiting) -> Message:
        self._bytes -= waiting.message.size + _OVERHEAD_BYTES
        return waiting.message
