"""The senders that have been heard from, and the gaps in their message numbers."""

from collections import OrderedDict
from dataclasses import dataclass, field
from itertools import islice

from osnnd.errors import Refused
from osnnd.limits import MAX_SOURCES
from osnnd.wire.messages import Envelope, Vectors

_LARGEST_GAP = 2**32
_MOST_SENDERS = 64  # of one source, whose numbers are followed
_IDLE_SECONDS = 600  # after this long a source may give its place to a new one


@dataclass(slots=True)
class _Source:
    """What is known of one source, which several senders may share."""

    heard_at: float
    vector_at: float | None = None  # a source that sends only junk is as good as silent
    expected: list[int] = field(default_factory=list)  # each sender's next `seq`, latest first

    def gap_before(self, seq: int, messages: int) -> int:
        """A number continues the count nearest below it. With none near, its sender is new."""
        expected = self.expected
        if expected and expected[0] == seq:
            expected[0] += messages
            return 0
        nearest = max((n for n in expected if 0 <= seq - n < _LARGEST_GAP), default=None)
        if nearest is not None:
            expected.remove(nearest)
        expected.insert(0, seq + messages)
        del expected[_MOST_SENDERS:]
        return 0 if nearest is None else seq - nearest


class Sources:
    """A bounded table of sources, in which an idle one gives its place to a new one."""

    def __init__(self) -> None:
        self._by_name: OrderedDict[str, _Source] = OrderedDict()  # longest idle first

    def __len__(self) -> int:
        return len(self._by_name)

    def last_vector_at(self, name: str) -> float | None:
        source = self._by_name.get(name)
        return source.vector_at if source else None

    def latest(self, count: int) -> list[str]:
        return list(islice(reversed(self._by_name), count))

    def hear(self, message: Envelope, now: float) -> int:
        """Note a message, and return how many were missed before it."""
        name, seq = message.source, message.seq
        source = self._by_name.get(name) or self._add(name, now)
        self._by_name.move_to_end(name)
        source.heard_at = now
        if isinstance(message, Vectors) and message.left:
            source.vector_at = now
        return 0 if seq is None else source.gap_before(seq, message.merged)

    def _add(self, name: str, now: float) -> _Source:
        if len(self._by_name) >= MAX_SOURCES:
            if now - next(iter(self._by_name.values())).heard_at < _IDLE_SECONDS:
                raise Refused(
                    "too_many_sources",
                    f"{MAX_SOURCES:,} other sources were active in the last {_IDLE_SECONDS} s. "
                    "Use the topic for the sender's name, and `id` or `meta` for the rest.",
                )
            self._by_name.popitem(last=False)
        source = self._by_name[name] = _Source(now)
        return source
