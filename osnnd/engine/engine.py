"""The state of the stream: `intake` makes blocks, and `record` turns their neighbours to events."""

from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.neighbours import Neighbours
from osnnd.core.types import NONE
from osnnd.engine.accuracy import Accuracy
from osnnd.engine.block import Block, Part
from osnnd.engine.counts import Counts
from osnnd.engine.intake import Intake
from osnnd.engine.lineup import Lineup
from osnnd.engine.throttle import Throttle
from osnnd.engine.trial import Trial
from osnnd.model import Model
from osnnd.wire.events import BadInput, Event, Notice, Results


class Engine:
    def __init__(self, config: Config, lineup: Lineup, run: str) -> None:
        self.lineup = lineup
        self.counts = Counts()
        self.intake = Intake(config.input, self.counts, run)
        self._window = config.drift.window_truths
        self._accuracy = Accuracy(self._window)
        self._trial = self._new_trial()
        self._nameless_errors = Throttle(per_second=10, burst=100)
        self._received_at_report = 0

    def next_block(self, most_rows: int, now: float) -> Block:
        return self.intake.next_block(self.lineup, most_rows, now)

    def record(
        self, block: Block, found: Neighbours | None, shadow_found: Neighbours | None, now: float
    ) -> list[Event]:
        """Take the neighbours of `block.live` and of `block.for_shadow`, where they have rows."""
        events: list[Event] = []
        labels: list[str | None] = []
        if found:
            results = self._record_live(block, found)
            labels = results.labels
            events += [results] if results.ids else []
        if self._trial:
            self._record_shadow(self._trial, block, found, labels, shadow_found)
        # An error with an id is that row's one answer, so only the others may be left out.
        told = [e for e in block.errors if e.id is not None or self._nameless_errors.allows(now)]
        return [*told, *events]

    def install(self, lineup: Lineup, cause: str) -> list[Event]:
        """Change models. Call it between blocks."""
        previous, self.lineup = self.lineup, lineup
        if lineup != previous:
            self._trial = self._new_trial()
        if lineup.active is previous.active:
            return []
        self._accuracy = Accuracy(self._window)
        body = {"model": lineup.active.id, "previous": previous.active.id, "cause": cause}
        return [Notice("model", body)]

    def report(self) -> list[Event]:
        """The drift report, if there was traffic since the last one."""
        if self.counts.received == self._received_at_report:
            return []
        self._received_at_report = self.counts.received
        return [Notice("drift", {"kind": "report", **self._drift()})]

    def status(self) -> dict[str, Any]:
        active = self.lineup.active
        shown = {"dim", "threshold", "metric", "embedder", "classes", "features", "expected"}
        return {
            "model": active.id,
            **active.about.model_dump(include=shown),
            **vars(self.counts),
            "invalid": self.counts.invalid_by_code.total(),
            "queued": self.counts.queued,
            "sources": len(self.intake.sources),
            "drift": self._drift(),
            "shadow": self._trial.report() if self._trial else None,
        }

    def _drift(self) -> dict[str, Any]:
        return {"model": self.lineup.active.id, **self._accuracy.report()}

    def _new_trial(self) -> Trial | None:
        return Trial(self.lineup.shadow, self._window) if self.lineup.shadow else None

    def _record_live(self, block: Block, found: Neighbours) -> Results:
        model = block.lineup.active
        block.live, found = self._without_unmatched(block, model, block.live, found)
        part, answers = block.live, model.answer(found)
        self.counts.classified += len(part)
        self.counts.unknown += answers.labels.count(None)
        _judge(self._accuracy, model, part, answers.labels)
        return Results(model.id, part.ids, part.sources, *answers, part.stamps, part.metas)

    def _record_shadow(
        self,
        trial: Trial,
        block: Block,
        found: Neighbours | None,
        labels: list[str | None],
        shadow_found: Neighbours | None,
    ) -> None:
        if block.lineup.shadow_has_own_input:
            trial.pair(block.live, labels, from_shadow=False)
        if not shadow_found:
            return
        if found and block.lineup.shadow_mirrors:
            part, shadow_found = block.live, shadow_found.take(np.flatnonzero(found.code != NONE))
            shadow_labels = trial.shadow.answer(shadow_found).labels
            trial.compare(labels, shadow_labels)
        else:
            part, shadow_found = self._without_unmatched(
                block, trial.shadow, block.shadow_only, shadow_found
            )
            self.counts.shadow_only += len(part)
            shadow_labels = trial.shadow.answer(shadow_found).labels
            trial.pair(part, shadow_labels, from_shadow=True)
        _judge(trial.accuracy, trial.shadow, part, shadow_labels)

    def _without_unmatched(
        self, block: Block, model: Model, part: Part, found: Neighbours
    ) -> tuple[Part, Neighbours]:
        """Turn the rows that could not be searched into errors."""
        matched = found.code != NONE
        if matched.all():
            return part, found
        for row in np.flatnonzero(~matched).tolist():
            reason = model.why_unmatched(part.x[row])
            self.counts.invalid_rows += 1
            self.counts.invalid_by_code[reason.code] += 1
            error = BadInput(part.sources[row], part.ids[row], reason.code, reason.message)
            block.errors.append(error)
        kept = np.flatnonzero(matched)
        return part.take(kept), found.take(kept)


def _judge(accuracy: Accuracy, model: Model, part: Part, labels: list[str | None]) -> None:
    for truth, label in zip(part.truths, labels, strict=True):
        if truth is not None:
            accuracy.add(truth, label, model.code_of)
