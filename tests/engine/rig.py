"""An engine with its search done in place, and time passed as a number."""

import msgpack

from osnnd.config.schema import Config
from osnnd.engine import Engine, Lineup
from osnnd.wire.events import BadInput, Results
from osnnd.wire.inbound import decode
from tests.support import small_model


class Rig:
    def __init__(self, model=None, shadow=None, **settings):
        self.engine = Engine(Config(**settings), Lineup(model or small_model(), shadow), "run")
        self.now = 1_000.0
        self.events = []

    def send(self, source="cam", **body):
        self.send_frames([source.encode(), msgpack.packb(body)])

    def send_frames(self, frames):
        self.engine.intake.admit(decode(frames, 1 << 24), self.now)

    def step(self, rows=1024):
        block = self.engine.next_block(rows, self.now)
        active, shadow = block.lineup.active, block.lineup.shadow
        found = active.search(block.live.x) if block.live else None
        shadow_found = shadow.search(block.for_shadow.x) if block.for_shadow else None
        self.events += self.engine.record(block, found, shadow_found, self.now)

    def drain(self, rows=1024):
        while self.engine.intake.backlog:
            self.step(rows)
        return self.engine.status()

    def column(self, name):
        return [v for e in self.events if isinstance(e, Results) for v in getattr(e, name)]

    def errors(self):
        return [(e.id, e.code) for e in self.events if isinstance(e, BadInput)]
