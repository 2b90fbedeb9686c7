"""From questions to the first rows of a block."""

from collections.abc import Callable
from typing import Any

from osnnd.config.schema import Input
from osnnd.engine.counts import Counts
from osnnd.engine.input.block import Block
from osnnd.engine.input.question_queue import QuestionQueue
from osnnd.engine.input.sources import Sources
from osnnd.errors import Refused, listing
from osnnd.wire.events import BadInput
from osnnd.wire.fields import Id
from osnnd.wire.messages import Feedback, Vectors
from osnnd.wire.questions import Question

_ONLY_THE_SHADOWS = Refused(
    "wrong_embedder", "Only the shadow takes this embedder, and it gives no answers. Promote it."
)


class QuestionIntake:
    """Rows that are observed are counted as streamed ones are. `complete` fills in absent ids."""

    def __init__(
        self,
        settings: Input,
        counts: Counts,
        sources: Sources,
        complete: Callable[[list[Any]], list[Id]],
    ) -> None:
        self._queue = QuestionQueue(settings.queue_bytes, settings.queue_seconds)
        self._wanted = frozenset(settings.sources)
        self._counts = counts
        self._sources = sources
        self._complete = complete

    def __bool__(self) -> bool:
        return bool(self._queue)

    def ask(self, question: Question, now: float) -> None:
        """Queue it, or raise `Refused`."""
        message = question.message
        if question.observe:
            if self._wanted and message.source not in self._wanted:
                raise Refused(
                    "bad_request",
                    f"The daemon ignores the source {message.source!r}. "
                    f"Give `source` as one of: {listing(sorted(self._wanted))}.",
                )
            self._sources.hear(message, now)
            self._counts.received += message.left * isinstance(message, Vectors)
        if not self._queue.add(question, now):
            raise self._drop(question)

    def overdue(self, now: float) -> list[tuple[Question, Refused]]:
        if not self._queue:
            return []
        return [(question, self._drop(question)) for question in self._queue.shed(now)]

    def fill(self, block: Block, most_rows: int) -> None:
        """Each asker in turn. A block is observed or not, as a whole."""
        block.is_observed = self._queue.next_in_turn().question.observe
        while self._queue and block.rows < most_rows and not block.is_closed:
            question, since = self._queue.next_in_turn()
            if question.observe != block.is_observed:
                return
            count = min(question.message.left, most_rows - block.rows)
            block.rows += count
            self._take(question, count, block, since)
            if not question.message.left:
                block.finished.append(question)
            self._queue.end_turn()

    def _drop(self, question: Question) -> Refused:
        self._counts.requests_dropped["overloaded"] += 1
        if question.observe and isinstance(question.message, Vectors):
            self._counts.dropped += question.message.left
        return Refused("overloaded", "The daemon is too far behind. Ask again later, or ask less.")

    def _take(self, question: Question, count: int, block: Block, since: float) -> None:
        message, served, first = question.message, block.served, len(question.rows)
        question.model = served.active.id
        if isinstance(message, Feedback):
            message.left = 0
            block.add_feedback(message.said)
            return
        question.rows += [None] * count
        if (model := served.model_for(message.embedder)) is served.active:
            dim = message.x.next_dim() if served.is_blank else served.active.header.dim
            rows = message.take(count, dim)
            faults, bad = rows.faults, rows.bad_places
            block.live.add(message.source, rows, self._complete(rows.ids))
            block.arrivals += [(since, len(rows.ids))] * question.observe
            block.asked += [(question, first + at) for at in range(count) if at not in bad]
        else:
            reason = model if isinstance(model, Refused) else _ONLY_THE_SHADOWS
            faults, bad = message.skip(count, reason), range(count)
        for place, (row_id, reason) in zip(sorted(bad), faults, strict=True):
            error = BadInput(message.source, row_id, reason.code, reason.message)
            question.rows[first + place] = error
            if question.observe:
                block.errors.append(error)
                self._counts.invalid_rows += 1
                self._counts.invalid_by_code[reason.code] += 1
