"""Follow the active model's results and truths, and say when they have changed for the worse."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.search.neighbours import Neighbours
from osnnd.engine.drift.alarms import Alarms, Change, Finding
from osnnd.engine.drift.detectors import Detectors
from osnnd.engine.drift.totals import Totals
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.feedback.ring import RECORD
from osnnd.engine.feedback.verdicts import Verdicts
from osnnd.engine.input.block import Part
from osnnd.engine.input.sources import Sources
from osnnd.engine.learning.learner import Learner
from osnnd.model import Model
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.wire.events import Event


class Monitor:
    """Hands results and judged truths to the windows, the tests and the totals.

    `epoch` names the present baselines, so that a snapshot of earlier ones is not restored.
    """

    def __init__(
        self,
        config: Config,
        model: Model,
        pending: PendingResults,
        learner: Learner,
        epoch: int,
        now: float,
    ) -> None:
        self.totals = Totals()
        self.alarms = Alarms(config.drift, now)
        self.detectors = Detectors(config, model, pending.next_number)
        self.unsaved = False
        """Set by a truth, a new baseline or an alarm. Whoever saves a snapshot clears it."""
        self._config = config
        self._model = model
        self._pending = pending
        self._learner = learner
        self._epoch = epoch
        self._erased = FingerprintedNames()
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
            results = self._pending.records_for(self._model, found, now)
            self.detectors.observe(part, found, results, self._pending.next_number, now)
            self.totals.count_results(self._model.base.id, len(part))
            self._learner.add_results(self._pending.next_number, part, now)
        for judged in self._pending.add(part, results, now):
            verdicts = self.judge(judged, now)
            if on_verdicts:
                on_verdicts(verdicts)
        return self._follow_tests(now)

    def judge(self, judged: Verdicts, now: float) -> Verdicts:
        """Returns those that were measured."""
        verdicts = self._learner.add_verdicts(judged, now)
        self.unsaved = True
        self.totals.count_truths(verdicts)
        self.totals.count_names(judged, self._erased)
        self.detectors.judge(verdicts)
        return verdicts

    def follow(
        self, model: Model, epoch: int, renamed: Mapping[str, str], now: float
    ) -> list[Event]:
        """Another model in the same epoch is an edit. A new epoch has new baselines."""
        self._new_baselines |= epoch != self._epoch
        if epoch == self._epoch and model.id != self._model.id:
            self.detectors.follow_edit(model, renamed)
        elif model.id != self._model.id:
            self.detectors = Detectors(self._config, model, self._pending.next_number)
        elif epoch != self._epoch:
            self.detectors.rebaseline()
        self._model, self._epoch, self.detectors.changed = model, epoch, True
        return self._follow_tests(now)

    def erase(self, erased: FingerprintedNames) -> None:
        """Forget these names, and never tally them again."""
        self._erased, self.unsaved = erased, True
        self.totals.erase(erased)

    def tick(self, sources: Sources, listening: bool, now: float) -> list[Event]:
        silences = self.alarms.follow_silence(sources.last_vector_at, listening, now)
        events = [*self._follow_tests(now), *self._announce(silences)]
        return events + self._announce(self.alarms.end_overdue(now))

    def report(self) -> dict[str, Any]:
        return {"model": self._model.id, **self.detectors.report(), "alarms": self.alarms.active()}

    def snapshot(self) -> dict[str, Any]:
        """It shares nothing with the live state."""
        return {
            "era": self._epoch,
            "first_number": self.detectors.first_number,
            "watch": self.detectors.snapshot(),
            "alarms": self.alarms.active(),
            "totals": self.totals.snapshot(),
        }

    def restore(self, snapshot: dict[str, Any] | None) -> None:
        """Call it before any input, once the pending results have been restored."""
        first = self.detectors.first_number = self._pending.next_number
        if not snapshot:
            return
        self.alarms.restore(snapshot["alarms"])
        self.totals.restore(snapshot["totals"])
        self.detectors.changed, self._new_baselines = True, snapshot["era"] != self._epoch
        if not self._new_baselines:
            self.detectors.restore(snapshot["watch"])
            self.detectors.first_number = min(first, snapshot.get("first_number", first))

    def _follow_tests(self, now: float) -> list[Event]:
        if not self.detectors.changed:
            return []
        findings = self.detectors.findings()
        if loss := self._learner.learnt.loss:
            findings["learning", None] = Finding(loss[0], loss[1], "unlearnt")
        changes = self.alarms.follow_tests(findings, now, self._new_baselines)
        self.detectors.changed, self.unsaved, self._new_baselines = False, True, False
        return self._announce(changes)

    def _announce(self, changes: list[Change]) -> list[Event]:
        self.unsaved |= bool(changes)
        return [kind(alarm, self._model.id) for kind, alarm in changes]
