"""An engine with its search done in place, and time passed as a number."""

import msgpack

from osnnd.config.schema import Config
from osnnd.engine import Edit, Engine, ServedModels
from osnnd.wire.codec.inbound import decode
from osnnd.wire.events import AlarmChanged, BadInput, Results
from osnnd.wire.fields import LateTruth
from tests.support import small_model


class Rig:
    def __init__(self, model=None, shadow=None, **settings):
        self.now = 1_000.0
        self.epoch = 0
        served = ServedModels(model or small_model(), shadow)
        self.engine = Engine(Config(**settings), served, "run", self.epoch, self.now)
        self.events = []
        self.has_time = True
        self.reads_dropped, self.dropped_ids = False, []

    def send(self, source="cam", **body):
        self.send_frames([source.encode(), msgpack.packb(body)])

    def send_frames(self, frames):
        dropped = self.engine.admit(decode(frames, 1 << 24), self.now)
        self.dropped_ids += [event.ids() for event in dropped] if self.reads_dropped else []

    def feedback(self, ids, truth, source="cam"):
        truths = [LateTruth(source, row_id, truth) for row_id in ids]
        counts = self.engine.take_feedback(truths, self.now)
        self.events += self.engine.catch_up(self.now)
        return counts

    def step(self, rows=1024):
        block = self.engine.next_block(rows, self.now)
        found, shadow_found = (job and job[0].search(job[1]) for job in block.searches())
        self.events += self.engine.record(self.engine.answer(block, found, shadow_found), self.now)
        self.events += self.engine.group_unknowns(lambda: self.has_time, self.now)

    def drain(self, rows=1024):
        while self.engine.has_input:
            self.step(rows)
        self.events += self.engine.catch_up(self.now)
        return self.engine.status(self.now)

    def install(self, model=None, shadow=None):
        """A swap; or without a model, new baselines."""
        self.epoch += 1
        served = ServedModels(model, shadow) if model else self.engine.served
        self.events += self.engine.install(served, Edit(), "reload", self.epoch, self.now)[1]

    def edit(self, model, **edit):
        """Returns what the engine adds to the reply."""
        served = self.engine.served.succeeded_by(model)
        reply, events = self.engine.install(served, Edit(**edit), "enroll", self.epoch, self.now)
        self.events += events
        return reply

    @property
    def buffer(self):
        return self.engine.stateful_parts()["groups"]

    def wait(self, seconds, listening=True):
        self.now += seconds
        self.events += self.engine.tick(listening, self.now)
        self.events += self.engine.group_unknowns(lambda: self.has_time, self.now)

    def alarms(self):
        changes = (event for event in self.events if isinstance(event, AlarmChanged))
        return [(change.kind, change.alarm.measure, change.alarm.source) for change in changes]

    def column(self, name):
        return [v for e in self.events if isinstance(e, Results) for v in getattr(e, name)]

    def errors(self):
        return [(e.id, e.code) for e in self.events if isinstance(e, BadInput)]
