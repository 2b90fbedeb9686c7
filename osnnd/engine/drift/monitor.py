"""Follow the active model's results and truths, and say when they have changed for the worse."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.search.neighbours import Neighbours
from osnnd.engine.drift.alarms import Alarms, Change
from osnnd.engine.drift.totals import Totals
from osnnd.engine.drift.watch import Watch
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.feedback.ring import RECORD
from osnnd.engine.feedback.verdicts import Verdicts
from osnnd.engine.input.block import Part
from osnnd.engine.input.sources import Sources
from osnnd.model import Model
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.wire.events import Event


class Monitor:
    """`era` names the present baselines, so that a snapshot of earlier ones is not restored."""

    def __init__(self, config: Config, model: Model, era: int, now: float) -> None:
        self.recent = PendingResults(config.feedback)
        self.totals = Totals()
        self.alarms = Alarms(config.drift, now)
        self.watch = Watch(config, model, self.recent.next_number)
        self.worth_saving = False
        """Set when a baseline or an alarm has changed; whoever saves a snapshot clears it."""
        self.truths = 0
        """How many have been judged, so that whoever saves snapshots sees when one is stale."""
        self.erased = FingerprintedNames()
        self._config = config
        self._model = model
        self._era = era
        self._new_baselines = False

    def observe(
        self,
        part: Part,
        found: Neighbours | None,
        now: float,
        on_verdicts: Callable[[Verdicts], None] | None = None,
    ) -> list[Event]:
        """Take the active model's answers to `part`, and its feedback."""
        results = np.zeros(0, RECORD)
        if found and part:
            results = self.recent.records_for(self._model, found, now)
            self.watch.observe(part, results, self.recent.next_number, now)
            self.totals.count_results(self._model.id, len(part))
        for verdicts in self.recent.add(part, results, now):
            self.truths += len(verdicts.numbers)
            self.totals.count_truths(verdicts, self.erased)
            self.watch.judge(verdicts)
            if on_verdicts:
                on_verdicts(verdicts)
        return self._follow_tests(now)

    def follow(self, model: Model, era: int, renamed: Mapping[str, str], now: float) -> list[Event]:
        """A new era has new baselines, and for another model new windows too."""
        if model is not self._model:
            self.recent.answerers.rename(renamed)
            self.recent.answerers.serve(model)
        self._new_baselines |= era != self._era
        if era == self._era and model is not self._model:
            self.watch.follow_edit(model, renamed)
        elif model is not self._model:
            self.watch = Watch(self._config, model, self.recent.next_number)
        elif era != self._era:
            self.watch.rebaseline()
        self._model, self._era = model, era
        return self._follow_tests(now)

    def names(self) -> set[str]:
        """Every name of a class or a truth that is held here. Any thread may ask."""
        return self.recent.answerers.names() | self.totals.names()

    def erase(self, erased: FingerprintedNames) -> None:
        """Forget these names, and never tally them again."""
        self.erased = erased
        if erased.fingerprints and (names := {name for name in self.names() if name in erased}):
            self.totals.erase(names)
            self.recent.answerers.erase(names - self._model.code_of.keys())  # if enrolled again
            self.worth_saving = True

    def tick(self, sources: Sources, listening: bool, now: float) -> list[Event]:
        self.recent.expire(now)
        silences = self.alarms.follow_silence(sources.last_vector_at, listening, now)
        news = [*self._follow_tests(now), *self._announce(silences)]
        return news + self._announce(self.alarms.end_overdue(now))

    def report(self) -> dict[str, Any]:
        return {"model": self._model.id, **self.watch.report(), "alarms": self.alarms.active()}

    def snapshot(self) -> dict[str, Any]:
        """All but the results that wait for truth. It shares nothing with the live state."""
        return {
            "era": self._era,
            "first_number": self.watch.first_number,
            "watch": self.watch.snapshot(),
            "alarms": self.alarms.active(),
            "totals": self.totals.snapshot(),
        }

    def restore_pending(self, saved: list[dict[str, Any]]) -> None:
        """Take a snapshot of `recent` and its later changes, before any input."""
        # Format version 1 kept `first_number` here, and the results one level down.
        self.recent.restore([saved[0].get("recent", saved[0]), *saved[1:]])
        carries_on = saved[0].get("era") == self._era
        self.watch.first_number = (
            saved[0]["first_number"] if carries_on else self.recent.next_number
        )
        self.erase(self.erased)  # a crash may have come between an erasure and its checkpoint

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Call it before any input, and after `restore_pending`."""
        self.alarms.restore(snapshot["alarms"])
        self.totals.restore(snapshot["totals"])
        self.watch.changed, self._new_baselines = True, snapshot["era"] != self._era
        if not self._new_baselines:
            self.watch.restore(snapshot["watch"])
            first = snapshot.get("first_number", self.watch.first_number)
            self.watch.first_number = min(first, self.recent.next_number)
        self.erase(self.erased)

    def _follow_tests(self, now: float) -> list[Event]:
        if not self.watch.changed:
            return []
        news = self.alarms.follow_tests(self.watch.findings(), now, self._new_baselines)
        self.watch.changed, self.worth_saving, self._new_baselines = False, True, False
        return self._announce(news)

    def _announce(self, changes: list[Change]) -> list[Event]:
        self.worth_saving |= bool(changes)
        return [kind(alarm, self._model.id) for kind, alarm in changes]
