"""The state of the stream: `intake` makes blocks, and `record` turns their neighbours to events."""

from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Mask
from osnnd.engine.counts import Counts
from osnnd.engine.drift.monitor import Monitor
from osnnd.engine.groups import Aftermath, VectorBuffer
from osnnd.engine.input.block import Block, Part
from osnnd.engine.input.intake import Intake
from osnnd.engine.input.send_ids import SendIds
from osnnd.engine.served_models import ServedModels
from osnnd.engine.shadow import Trial
from osnnd.engine.stateful import Stateful, StatefulGroups, StatefulResults
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.model import Model
from osnnd.model.edits.erasure import remember
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.model.space import are_usable
from osnnd.throttle import Throttle
from osnnd.wire.events import BadInput, DriftReported, Event, ModelSwapped, Results
from osnnd.wire.fields import FEEDBACK_COUNTS, LateTruth

_SHOWN_OF_A_MODEL = {
    "rule",
    "threshold",
    "threshold_source",
    "max_distance",
    "metric",
    "classes",
    "expected",
}


class Engine:
    def __init__(
        self,
        config: Config,
        served: ServedModels,
        run: str,
        era: int,
        now: float,
        erased: bytes = b"",
    ) -> None:
        self.served = served
        self.counts = Counts()
        self.intake = Intake(config.input, self.counts, run)
        self.monitor = Monitor(config, served.active, era, now)
        self.kept = VectorBuffer(config.groups, served.active, run)
        self.monitor.erase(FingerprintedNames(erased))
        self.stateful: dict[str, Stateful] = {
            "pending": StatefulResults(self.monitor),
            "groups": StatefulGroups(self.kept.groups, config.groups.keep_seconds, self.monitor),
        }
        self.answered_messages = 0
        """Of those that were added to the backlog, the first so many are answered or dropped."""
        self.unwatched_rows = 0
        self._send_ids = SendIds()
        self._unwatched: list[tuple[Part, Neighbours | None]] = []
        self._config = config
        self._trial = self._new_trial()
        self._nameless_errors = Throttle(per_second=10, burst=100)
        self._traffic_at_report = 0

    def next_block(self, most_rows: int, now: float) -> Block:
        return self.intake.next_block(self.served, most_rows, now)

    def record(
        self, block: Block, found: Neighbours | None, shadow_found: Neighbours | None, now: float
    ) -> list[Event]:
        """Take the neighbours of `block.live` and of `block.for_shadow`, where they have rows.

        Drift is left for `catch_up`, since small blocks are far cheaper to follow many at a time.
        Unknown vectors are left for `kept.sort`.
        """
        model = block.served.active
        self.answered_messages = block.messages_before or self.answered_messages
        events: list[Event] = []
        labels: list[str | None] = []
        if found:
            if shadow_found and block.served.shadow_mirrors:
                shadow_found = shadow_found.take(_usable(model, block.live, found))
            block.live, found = self._without_unmatched(block, model, block.live, found)
        if found and (part := block.live):
            answers = model.answer(found)
            labels = answers.labels
            self.counts.classified += len(part)
            columns = *answers, part.stamps, part.metas
            events.append(results := Results(model.id, part.ids, part.runs, *columns))
            if unknown := labels.count(None):
                self.counts.unknown += unknown
                if self.kept.groups.at_work:
                    self.kept.unsorted.append((results, part, found))
        # Blocks for a blank model may differ in dimension, so they cannot be joined.
        if self.unwatched_rows + block.rows > MAX_BLOCK_ROWS or block.served.is_blank:
            events[:0] = self.catch_up(now)
        self._unwatched.append((block.live, found))
        self.unwatched_rows += block.rows
        if self._trial:
            self._record_shadow(self._trial, block, labels, shadow_found, now)
        # An error with an id is that row's one answer, so only the others may be left out.
        told = [e for e in block.errors if e.id is not None or self._nameless_errors.allows(now)]
        return [*block.dropped, *told, *events]

    def catch_up(self, now: float) -> list[Event]:
        """Follow drift over what has been recorded. Call it before any other look or change."""
        if not self._unwatched:
            return []
        parts, searches = zip(*self._unwatched, strict=True)
        self._unwatched, self.unwatched_rows = [], 0
        part, found = parts[0], searches[0]
        if len(parts) > 1:
            part, some = Part.joined(parts), [found for found in searches if found]
            found = Neighbours.joined(some) if some else None
        self.kept.recent.add(part, now)
        compare = self._trial.add_active_verdicts if self._trial else None
        return self.monitor.observe(part, found, now, compare)

    def take_feedback(
        self, truths: list[LateTruth], now: float
    ) -> tuple[dict[str, int], list[Event]]:
        """Truth that came by control. Returns how much of it matched a result, or corrected one."""
        events, block = self.catch_up(now), Block(self.served)
        before = self.monitor.recent.counts(now)
        block.live.feedback = block.shadow_only.feedback = [(0, truth) for truth in truths]
        events += self.record(block, None, None, now) + self.catch_up(now)
        after = self.monitor.recent.counts(now)
        return {key: after[key] - before[key] for key in FEEDBACK_COUNTS}, events

    def install(
        self,
        served: ServedModels,
        cause: str,
        era: int,
        now: float,
        aftermath: Aftermath | None = None,
    ) -> list[Event]:
        """Change models or baselines, between blocks. Another model in the same era is an edit."""
        aftermath = aftermath or Aftermath()
        last_report = [] if served.active is self.served.active else self.report()
        previous, self.served = self.served, served
        if served.shadow is not previous.shadow:
            self._trial = self._new_trial()
        elif self._trial and served.active is not previous.active:
            self._trial.restart_comparing(self.monitor.recent.next_number, aftermath.renamed)
        self.kept.follow(served.active, aftermath)
        events = self.monitor.follow(served.active, era, aftermath.renamed, now)
        if aftermath.erased:
            self.monitor.erase(
                FingerprintedNames(remember(self.monitor.erased.fingerprints, aftermath.erased))
            )
        if served.active is previous.active:
            return events
        return [*last_report, ModelSwapped(served.active.id, previous.active.id, cause), *events]

    def reserve_ids(self, source: str, count: int, to_shadow: bool) -> int:
        self.monitor.worth_saving = True
        return self._send_ids.reserve(source, count, to_shadow)

    def snapshot(self) -> dict[str, Any]:
        """What is small enough to be saved whole; `stateful` has the rest."""
        return self.monitor.snapshot() | {"send_ids": self._send_ids.snapshot()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Call it before any input, once the `stateful` parts have been restored."""
        self.monitor.restore(snapshot)
        self._send_ids.restore(snapshot.get("send_ids", []))

    def shadow_is_fed(self) -> bool:
        """Whether a shadow of another embedder has had vectors of its own. Any thread may ask."""
        trial = self._trial
        return bool(trial and trial.has_had_own_input)

    def tick(self, listening: bool, now: float) -> list[Event]:
        """Call it about once a second."""
        self.kept.expire(now)
        return self.monitor.tick(self.intake.sources, listening, now)

    def report(self) -> list[Event]:
        """The drift report, if there was traffic since the last one."""
        traffic = self.counts.received + self.counts.classified + self.monitor.recent.matched
        if traffic == self._traffic_at_report:
            return []
        self._traffic_at_report = traffic
        return [DriftReported(self.monitor.report())]

    def status(self, now: float) -> dict[str, Any]:
        active = self.served.active
        return {
            "model": active.id,
            **active.input_facts(),
            **({"dim": None} if self.served.is_blank else {}),
            **active.header.model_dump(include=_SHOWN_OF_A_MODEL),
            "needs": active.needs,
            **vars(self.counts),
            "invalid": self.counts.invalid_by_code.total(),
            "queued": self.counts.queued,
            "sources": len(self.intake.sources),
            "drift": self.monitor.report(),
            "feedback": self.monitor.recent.counts(now),
            "groups": self.kept.report(now),
            "unseen_truths": self.monitor.totals.unseen_names(active.code_of),
            "shadow": self._trial.report() if self._trial else None,
        }

    def _new_trial(self) -> Trial | None:
        shadow = self.served.shadow
        return Trial(self._config, shadow, self.monitor.recent.next_number) if shadow else None

    def _record_shadow(
        self,
        trial: Trial,
        block: Block,
        labels: list[str | None],
        found: Neighbours | None,
        now: float,
    ) -> None:
        if block.served.shadow_has_own_input:
            trial.pair(block.live, labels, from_shadow=False)
            if found:
                part, found = self._without_unmatched(block, trial.shadow, block.shadow_only, found)
                block.shadow_only = part
                self.counts.shadow_only += len(part)
                trial.pair(part, trial.shadow.answer(found).labels, from_shadow=True)
        elif found:
            trial.compare(labels, trial.shadow.answer(found).labels)
        trial.observe(block.for_shadow, found, now)

    def _without_unmatched(
        self, block: Block, model: Model, part: Part, found: Neighbours
    ) -> tuple[Part, Neighbours]:
        """Turn the rows that could not be searched into errors."""
        if NONE not in found.code.tolist():
            return part, found
        matched = _usable(model, part, found)
        for row in np.flatnonzero(~matched).tolist():
            reason = model.why_unmatched(part.x[row])
            self.counts.invalid_rows += 1
            self.counts.invalid_by_code[reason.code] += 1
            error = BadInput(part.sources[row], part.ids[row], reason.code, reason.message)
            block.errors.append(error)
        return part.only(matched), found.take(matched)


def _usable(model: Model, part: Part, found: Neighbours) -> Mask:
    """A model with rows finds a neighbour for every vector that it can measure."""
    return found.code != NONE if len(model.rows) else are_usable(model, part.x)
