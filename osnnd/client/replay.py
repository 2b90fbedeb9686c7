"""Stream stored rows through a daemon, pacing them by its answers so that none is dropped."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from osnnd.client.publisher import Publisher
from osnnd.client.subscriber import Subscriber
from osnnd.errors import Unanswered
from osnnd.limits import DEFAULT_MESSAGE_BYTES

_BATCH_ROWS = 256
_BATCH_BYTES = 1 << 20
_BATCHES_AHEAD = 2
_BATCHES_A_SECOND = 50  # when a rate is set
_ENVELOPE_BYTES = 512


@dataclass
class Tally:
    """How many rows were sent, and what became of them."""

    sent: int = 0
    labelled: int = 0
    unknown: int = 0
    errors: list[dict[str, Any]] = field(default_factory=list)


def replay(
    publisher: Publisher,
    answers: Subscriber | None,
    vectors: NDArray[Any],
    truths: Sequence[str] | None = None,
    *,
    first_id: int = 0,
    rate: float | None = None,
    message_bytes: int = DEFAULT_MESSAGE_BYTES,
    progress: Callable[[int, int], None] | None = None,
) -> Tally:
    """Number the rows from `first_id`. `answers` subscribes to `batch/` and the source's errors."""
    row_bytes = 8 * vectors.shape[1] + 16 + max((len(t.encode()) for t in truths or ()), default=0)
    size = min(_BATCH_ROWS, (min(message_bytes, _BATCH_BYTES) - _ENVELOPE_BYTES) // row_bytes)
    size = max(1, int(min(size, rate / _BATCHES_A_SECOND) if rate else size))
    pending, began = _PendingRows(publisher.source, answers), time.monotonic()
    for start in range(0, len(vectors), size):
        if rate:
            time.sleep(max(0, began + start / rate - time.monotonic()))
        rows = slice(start, min(start + size, len(vectors)))
        ids = range(first_id + rows.start, first_id + rows.stop)
        publisher.send_batch(vectors[rows], ids, truths=truths[rows] if truths else None)
        pending.expect(ids)
        pending.wait(down_to=_BATCHES_AHEAD * size)
        if progress:
            progress(rows.stop, len(vectors))
    pending.wait(down_to=0)
    return pending.tally


class _PendingRows:
    """The rows that still wait for their answer."""

    def __init__(self, source: str, answers: Subscriber | None) -> None:
        self.tally = Tally()
        self._source = source
        self._answers = answers
        self._unanswered: set[int] = set()

    def expect(self, ids: range) -> None:
        self.tally.sent += len(ids)
        if self._answers:
            self._unanswered.update(ids)

    def wait(self, down_to: int) -> None:
        """Read answers until at most `down_to` rows lack one."""
        last_answer = time.monotonic()
        while self._answers and (waiting := len(self._unanswered)) > down_to:
            left = last_answer + self._answers.timeout - time.monotonic()
            try:
                if left < 0:
                    raise TimeoutError
                self._record(self._answers.receive(left).body)
            except TimeoutError:
                raise Unanswered(
                    f"{waiting:,} of the {self.tally.sent:,} rows sent got no answer within "
                    f"{self._answers.timeout:g} s, from id {min(self._unanswered)} on. "
                    "Look for dropped or blocked in `osnnctl status`."
                ) from None
            if len(self._unanswered) < waiting:
                last_answer = time.monotonic()

    def _record(self, body: dict[str, Any]) -> None:
        if "code" in body:
            for row in self._unanswered.intersection(body.get("ids", [body["id"]])):
                self._unanswered.remove(row)
                self.tally.errors.append(body | {"id": row})
            return
        for source, row, label in zip(body["sources"], body["ids"], body["labels"], strict=True):
            if source == self._source and row in self._unanswered:
                self._unanswered.remove(row)
                self.tally.unknown += label is None
                self.tally.labelled += label is not None
