"""From decoded messages to blocks: filter, count, queue, and shed what cannot be kept up with."""

import math
from functools import cache, partial
from itertools import count
from typing import Any

from osnnd.config.schema import Input
from osnnd.engine.counts import Counts
from osnnd.engine.input.block import Block
from osnnd.engine.input.question_intake import QuestionIntake
from osnnd.engine.input.queue import MessageQueue, Waiting
from osnnd.engine.input.sources import Sources
from osnnd.engine.served_models import ServedModels
from osnnd.errors import Refused
from osnnd.wire.events import BadInput, Dropped, Event
from osnnd.wire.fields import Id
from osnnd.wire.messages import Fault, Feedback, Message, Rejected, Vectors


class Intake:
    """Counts every row that it is given, and hands it on in a block or reports it dropped."""

    def __init__(self, settings: Input, counts: Counts, run: str) -> None:
        self.queue = MessageQueue(settings.queue_bytes, settings.queue_seconds)
        self.sources = Sources()
        self.questions = QuestionIntake(settings, counts, self.sources, self._complete)
        self._stream_was_passed_over = False
        self._sheds = settings.socket == "sub"  # otherwise the senders wait
        self._wanted = frozenset(settings.sources)
        self._counts = counts
        self._fresh_ids = (f"{run}-{number}" for number in count(1))

    @property
    def room(self) -> float:
        """How many more bytes may be read."""
        return math.inf if self._sheds else self.queue.room

    def admit(self, message: Message, now: float) -> list[Event]:
        """Returns what was dropped to make room."""
        if self._wanted and message.source not in self._wanted:
            return []
        try:
            # Late truth is no sign that a camera works.
            if message.seq is not None or not isinstance(message, Feedback):
                self._counts.missed += self.sources.hear(message, now)
        except Refused as reason:
            message = message.rejected(reason)
        if isinstance(message, Rejected):
            self._counts.invalid_by_code[message.reason.code] += message.merged
        elif isinstance(message, Vectors):
            self._counts.received += message.left
        if message.left:
            self.queue.add(message, now)
        return self._shed(now) if self.queue.room < 0 else []

    def next_block(self, served: ServedModels, most_rows: int, now: float) -> Block:
        """Take what is waiting, oldest first."""
        block = Block(served, dropped=self._shed(now) if self.queue.is_past_a_bound(now) else [])
        if self.questions and not (self._stream_was_passed_over and self.queue):
            self.questions.fill(block, most_rows // 2 if self.queue else most_rows)
        self._stream_was_passed_over = block.is_closed or not block.is_observed
        while self.queue and block.rows < most_rows and block.is_observed and not block.is_closed:
            waiting = self.queue.first()
            message = waiting.message
            rows = min(message.left, most_rows - block.rows)
            block.rows += rows
            faults = []
            if isinstance(message, Vectors):
                if faults := self._take(message, rows, block, waiting.since):
                    self._count_faults(waiting, faults, rows)
            elif isinstance(message, Rejected):
                faults = message.refuse(rows, message.reason)
            else:
                message.left = 0
                block.add_feedback(message.said)
            for row_id, reason in faults:
                block.errors.append(BadInput(message.source, row_id, reason.code, reason.message))
            waiting.started = True
            if not message.left:
                self.queue.remove_first()
        block.messages_before = self.queue.left
        return block

    def stop_dropping_for_age(self) -> None:
        self.queue.max_seconds = math.inf

    def _shed(self, now: float) -> list[Event]:
        dropped: list[Event] = []
        for message in self.queue.shed(now) if self._sheds else ():
            if isinstance(message, Vectors):
                self._counts.dropped += message.left
                dropped.append(Dropped(message.source, message.left, cache(partial(_ids, message))))
            elif isinstance(message, Feedback):
                self._counts.dropped_feedback += 1
        return dropped

    def _take(self, message: Vectors, count: int, block: Block, since: float) -> list[Fault]:
        model = block.served.model_for(message.embedder)
        if isinstance(model, Refused):
            return message.skip(count, model)
        any_dim = block.served.is_blank and model is block.served.active
        rows = message.take(count, message.x.next_dim() if any_dim else model.header.dim)
        if model is block.served.active:
            block.live.add(message.source, rows, self._complete(rows.ids))
            block.arrivals.append((since, len(rows.ids)))
        else:
            block.shadow_only.add(message.source, rows, self._complete(rows.ids))
        return rows.faults

    def _complete(self, ids: list[Any]) -> list[Id]:
        return [next(self._fresh_ids) if i is None else i for i in ids] if None in ids else ids

    def _count_faults(self, waiting: Waiting, faults: list[Fault], taken: int) -> None:
        """Each bad row counts as invalid, but a message meant for another model counts once."""
        self._counts.invalid_rows += len(faults)
        codes = [fault.reason.code for fault in faults]
        whole = len(codes) == taken and waiting.message.merged == 1
        if whole and set(codes) in ({"bad_dimension"}, {"wrong_embedder"}):
            codes = [] if waiting.refused else codes[:1]
            waiting.refused = True
        self._counts.invalid_by_code.update(codes)


def _ids(message: Vectors) -> list[Id]:
    return [row_id for row_id in message.ids.take(message.left, {}) if row_id is not None]
