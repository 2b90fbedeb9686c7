"""Questions that wait for a block, bounded in bytes and in age."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from osnnd.wire.questions import Question

_OVERHEAD_BYTES = 2_048  # the Python objects around a question
_MOST_SECONDS = 1.0  # someone is waiting, and is better off with a refusal
_SECONDS_ONCE_STARTED = 300.0


class Queued(NamedTuple):
    """A question, and when it came."""

    question: Question
    since: float


class QuestionQueue:
    """Askers take turns, so one that floods the daemon delays only itself."""

    def __init__(self, max_bytes: int, max_seconds: float) -> None:
        self._max_bytes = max_bytes
        self._max_seconds = min(max_seconds, _MOST_SECONDS)
        self._by_asker: OrderedDict[Hashable, deque[Queued]] = OrderedDict()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._by_asker)

    def add(self, question: Question, now: float) -> bool:
        """Returns whether there was room. Half of it is kept for askers who have none waiting."""
        if self._bytes > self._max_bytes // (2 if question.asker in self._by_asker else 1):
            return False
        self._by_asker.setdefault(question.asker, deque()).append(Queued(question, now))
        self._bytes += question.message.size + _OVERHEAD_BYTES
        return True

    def next_in_turn(self) -> Queued:
        return next(iter(self._by_asker.values()))[0]

    def end_turn(self) -> None:
        """Call it once rows have been taken from the question whose turn it was."""
        question = self.next_in_turn().question
        self._by_asker.move_to_end(question.asker)
        if not question.message.left:
            self._remove(question.asker, 0)

    def shed(self, now: float) -> Iterator[Question]:
        """Drop those that are too old. One that has been started gets much longer."""
        for asker, queue in list(self._by_asker.items()):
            question, since = queue[0]
            first = int(bool(question.rows) and now - since <= _SECONDS_ONCE_STARTED)
            while len(queue) > first and now - queue[first].since > self._max_seconds:
                yield self._remove(asker, first)

    def _remove(self, asker: Hashable, place: int) -> Question:
        queue = self._by_asker[asker]
        question = queue[place].question
        del queue[place]
        if not queue:
            del self._by_asker[asker]
        self._bytes -= question.message.size + _OVERHEAD_BYTES
        return question
