"""Messages that wait to be classified, bounded in bytes and in age."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from osnnd.wire.messages import Message

_OVERHEAD_BYTES = 1_024  # the Python objects around a decoded message


@dataclass(slots=True)
class Waiting:
    message: Message
    since: float
    started: bool = False  # some of its rows have been taken
    refused: bool = False  # it has been counted as refused whole


class Backlog:
    def __init__(self, max_bytes: int, max_seconds: float) -> None:
        self._max_bytes = max_bytes
        self.max_seconds = max_seconds
        self._queue: deque[Waiting] = deque()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._queue)

    @property
    def room(self) -> int:
        return self._max_bytes - self._bytes

    def add(self, message: Message, now: float) -> None:
        self._queue.append(Waiting(message, now))
        self._bytes += message.size + _OVERHEAD_BYTES

    def first(self) -> Waiting:
        return self._queue[0]

    def remove(self, place: int = 0) -> Message:
        message = self._queue[place].message
        del self._queue[place]
        self._bytes -= message.size + _OVERHEAD_BYTES
        return message

    def shed(self, now: float) -> Iterator[Message]:
        """Drop the oldest messages that are past either bound.

        A message that has been started is finished, and the newest is never dropped for its size:
        one large batch is not an overload.
        """
        oldest = int(bool(self._queue) and self._queue[0].started)
        while len(self._queue) > oldest and (
            now - self._queue[oldest].since > self.max_seconds
            or (self._bytes > self._max_bytes and len(self._queue) > oldest + 1)
        ):
            yield self.remove(oldest)
