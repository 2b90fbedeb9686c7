"""From decoded messages to blocks: filter, count, queue, and shed what cannot be kept up with."""

import math
from itertools import count

from osnnd.config.schema import Input
from osnnd.engine.backlog import Backlog, Waiting
from osnnd.engine.block import Block
from osnnd.engine.counts import Counts
from osnnd.engine.lineup import Lineup
from osnnd.engine.sources import Sources
from osnnd.errors import Refused
from osnnd.wire.events import BadInput
from osnnd.wire.inbound import Fault, Message, Rejected, Vectors


class Intake:
    def __init__(self, settings: Input, counts: Counts, run: str) -> None:
        self.backlog = Backlog(settings.queue_bytes, settings.queue_seconds)
        self.sources = Sources()
        self._sheds = settings.socket == "sub"  # otherwise the senders wait
        self._wanted = frozenset(settings.sources)
        self._counts = counts
        self._fresh_ids = (f"{run}-{number}" for number in count(1))

    @property
    def has_room(self) -> bool:
        return self._sheds or not self.backlog.full

    def admit(self, message: Message, now: float) -> None:
        if self._wanted and message.source not in self._wanted:
            return
        try:
            self._counts.missed += self.sources.hear(message.source, message.seq, now)
        except Refused as reason:
            message = message.rejected(reason)
        if isinstance(message, Rejected):
            self._counts.invalid_by_code[message.reason.code] += 1
        else:
            self._counts.received += message.left
        if message.left:
            self.backlog.add(message, now)
        if self.backlog.full:
            self._shed(now)

    def next_block(self, lineup: Lineup, most_rows: int, now: float) -> Block:
        """Take what is waiting, oldest first."""
        self._shed(now)
        block = Block(lineup)
        while self.backlog and block.rows < most_rows:
            waiting = self.backlog.first()
            message = waiting.message
            rows = min(message.left, most_rows - block.rows)
            block.rows += rows
            if isinstance(message, Rejected):
                faults = message.refuse(rows, message.reason)
            else:
                faults = self._take(message, rows, block)
                if faults:
                    self._count_faults(waiting, faults, rows)
            for row_id, reason in faults:
                block.errors.append(BadInput(message.source, row_id, reason.code, reason.message))
            waiting.started = True
            if not message.left:
                self.backlog.remove()
        return block

    def stop_shedding_for_age(self) -> None:
        """At a stop nothing new will come, so what was received is worth finishing."""
        self.backlog.max_seconds = math.inf

    def _shed(self, now: float) -> None:
        if self._sheds:
            self._counts.dropped += self.backlog.shed(now)

    def _take(self, message: Vectors, count: int, block: Block) -> list[Fault]:
        taker = block.lineup.taker(message.embedder)
        if isinstance(taker, Refused):
            return message.skip(count, taker)
        rows = message.take(count, taker.about.dim)
        if rows.ids:
            part = block.live if taker is block.lineup.active else block.shadow_only
            part.add(message, rows, [next(self._fresh_ids) if i is None else i for i in rows.ids])
        return rows.faults

    def _count_faults(self, waiting: Waiting, faults: list[Fault], taken: int) -> None:
        """Each bad row counts as invalid, but a message meant for another model counts once."""
        self._counts.invalid_rows += len(faults)
        codes = [fault.reason.code for fault in faults]
        if len(codes) == taken and set(codes) in ({"bad_dimension"}, {"wrong_embedder"}):
            codes = [] if waiting.refused else codes[:1]
            waiting.refused = True
        self._counts.invalid_by_code.update(codes)
