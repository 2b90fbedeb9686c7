"""Follow the active model's results and truths, and say when they have changed for the worse."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.neighbours import Neighbours
from osnnd.engine.block import Part
from osnnd.engine.drift.alarms import Alarms
from osnnd.engine.drift.recent import Recent
from osnnd.engine.drift.ring import RECORD
from osnnd.engine.drift.totals import Totals
from osnnd.engine.drift.watch import Watch
from osnnd.engine.sources import Sources
from osnnd.model import Model
from osnnd.wire.events import Event, Notice


class Monitor:
    """`era` names the present baselines, so that a snapshot of earlier ones is not restored."""

    def __init__(self, config: Config, model: Model, era: int, now: float) -> None:
        self.recent = Recent(config.feedback)
        self.totals = Totals()
        self.alarms = Alarms(config.drift, now)
        self.watch = Watch(config, model, self.recent.next_number)
        self.worth_saving = False
        """Set when a baseline or an alarm has changed; whoever saves a snapshot clears it."""
        self._config = config
        self._model = model
        self._era = era

    def observe(self, part: Part, found: Neighbours | None, now: float) -> list[Event]:
        """Take the active model's answers to `part`, and its feedback."""
        results = np.zeros(0, RECORD)
        if found and part:
            results = self.recent.records_for(self._model, found, now)
            self.watch.observe(part, results, self.recent.next_number, now)
            self.totals.count_results(self._model.id, len(part))
        for verdicts in self.recent.add(part, results, now):
            self.totals.count_truths(verdicts)
            self.watch.judge(verdicts)
        return self._follow_tests(now)

    def follow(self, model: Model, era: int, renamed: Mapping[str, str], now: float) -> list[Event]:
        """A new era has new baselines, and for another model new windows too."""
        if era == self._era and model is not self._model:
            self.watch.follow_edit(model, renamed)
        elif model is not self._model:
            self.watch = Watch(self._config, model, self.recent.next_number)
        elif era != self._era:
            self.watch.rebaseline()
        self._model, self._era = model, era
        return self._follow_tests(now)

    def tick(self, sources: Sources, listening: bool, now: float) -> list[Event]:
        self.recent.expire(now)
        silences = self.alarms.follow_silence(sources.last_vector_at, listening, now)
        return [*self._follow_tests(now), *self._announce(silences)]

    def report(self) -> dict[str, Any]:
        return {"model": self._model.id, **self.watch.report(), "alarms": self.alarms.active()}

    def snapshot(self) -> dict[str, Any]:
        """What must survive any stop. It shares nothing with the live state."""
        return {
            "era": self._era,
            "watch": self.watch.snapshot(),
            "alarms": self.alarms.active(),
            "totals": self.totals.snapshot(),
        }

    def pending_snapshot(self) -> dict[str, Any]:
        """What survives a clean stop. It is too large to be saved more often."""
        return {
            "era": self._era,
            "first_number": self.watch.first_number,
            "recent": self.recent.snapshot(),
        }

    def restore(self, snapshot: dict[str, Any] | None, pending: dict[str, Any] | None) -> None:
        """Call it before any input. Alarms that no longer hold end at the next tick."""
        self.watch.changed = True
        if snapshot:
            self.alarms.restore(snapshot["alarms"])
            self.totals.restore(snapshot["totals"])
            if snapshot["era"] == self._era:
                self.watch.restore(snapshot["watch"])
        if pending:
            self.recent.restore(pending["recent"])
            carries_on = snapshot and snapshot["era"] == pending["era"] == self._era
            first = pending["first_number"] if carries_on else self.recent.next_number
            self.watch.first_number = first

    def _follow_tests(self, now: float) -> list[Event]:
        if not self.watch.changed:
            return []
        self.watch.changed, self.worth_saving = False, True
        return self._announce(self.alarms.follow_tests(self.watch.findings(), now))

    def _announce(self, news: list[dict[str, Any]]) -> list[Event]:
        self.worth_saving |= bool(news)
        return [Notice("drift", {**body, "model": self._model.id}) for body in news]
