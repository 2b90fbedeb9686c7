"""The stream's state, behind the one class that the daemon uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from osnnd.config.schema import Config
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats
from osnnd.engine.counts import Counts
from osnnd.engine.drift.monitor import Monitor
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.groups.vector_buffer import Stale, VectorBuffer
from osnnd.engine.input.block import Block, Part
from osnnd.engine.input.intake import Intake
from osnnd.engine.input.send_ids import SendIds
from osnnd.engine.input.unusable import without_unusable
from osnnd.engine.learning.learner import Learner
from osnnd.engine.learning.review import review, review_recent
from osnnd.engine.served_models import ServedModels
from osnnd.engine.shadow import ShadowComparison
from osnnd.engine.stateful import Edit, Picked, Stateful
from osnnd.engine.tracks.tracks import Tracks
from osnnd.errors import Refused
from osnnd.limits import MAX_BLOCK_ROWS, MAX_WATCHED_SOURCES
from osnnd.model.edits.erasure import remember
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.model.learning import Batch, Learnt
from osnnd.throttle import Throttle
from osnnd.wire.commands import Enroll, Groups
from osnnd.wire.events import DriftReported, Event, ModelSwapped, Results
from osnnd.wire.fields import FEEDBACK_COUNTS, Id, LateTruth, TrackTruth, as_text
from osnnd.wire.messages import Message
from osnnd.wire.questions import Question


class Measurements(NamedTuple):
    """The few figures that are cheap enough to read often."""

    counts: Counts
    accuracy: dict[str, Any]
    alarms: list[dict[str, Any]]
    last_vector_at: dict[str, float]  # for the expected sources and the latest others
    learning: dict[str, Any]
    tracks: dict[str, int]


class Answered(Struct):
    """A block with what the models made of it."""

    block: Block
    found: Neighbours | None = None
    shadow_found: Neighbours | None = None
    results: Results | None = None


class Engine:
    """Messages go in by `admit`, leave as blocks to be searched, and come back by `answer`.

    Drift is followed lazily, since small blocks are far cheaper to follow many at a time. Each
    read catches up by itself, and `catch_up` hands out the events that this gives.

    `epoch` names the present drift baselines. `erased` has the fingerprints of erased classes.
    """

    def __init__(
        self,
        config: Config,
        served: ServedModels,
        run: str,
        epoch: int,
        now: float,
        erased: bytes = b"",
    ) -> None:
        self._config = config
        self._served = served
        self._erased = FingerprintedNames(erased)
        self._counts = Counts()
        self._intake = Intake(config.input, self._counts, run)
        self._pending = PendingResults(config.feedback)
        self._learner = Learner(config, served.active)
        self._monitor = Monitor(config, served.active, self._pending, self._learner, epoch, now)
        self._buffer = VectorBuffer(config.groups, served.active, run)
        self._tracks = Tracks(config, served.active)
        self._shadow = self._new_shadow()
        self._send_ids = SendIds()
        self._unfollowed: list[tuple[Part, Neighbours | None]] = []
        self._unfollowed_rows = self._unfollowed_results = 0
        self._events: list[Event] = []  # that a read gave rise to
        self._answered = 0
        self._nameless_errors = Throttle(per_second=10, burst=100)
        self._traffic_at_report = 0
        self._tell_parts(Edit())

    # The way of a vector

    @property
    def served(self) -> ServedModels:
        return self._served

    @property
    def room(self) -> float:
        """How many more bytes of input may be read."""
        return self._intake.room

    @property
    def has_input(self) -> bool:
        return bool(self._intake.queue or self._intake.questions)

    def admit(self, message: Message, now: float) -> list[Event]:
        """Queue a message. Returns what was dropped to make room."""
        return self._intake.admit(message, now)

    def ask(self, question: Question, now: float) -> None:
        """Queue a question, or raise `Refused`. It ends up in a later block's `finished`."""
        self._counts.requests += 1
        self._intake.questions.ask(question, now)

    def overdue_questions(self, now: float) -> list[tuple[Question, Refused]]:
        """Drop those that have waited too long."""
        return self._intake.questions.overdue(now)

    def next_block(self, most_rows: int, now: float) -> Block:
        return self._intake.next_block(self._served, most_rows, now)

    def answer(
        self, block: Block, found: Neighbours | None, shadow_found: Neighbours | None
    ) -> Answered:
        """Take the neighbours of `block.live` and of `block.for_shadow`, where they have rows.

        This completes the block's questions. `record` then does all that no asker waits for.
        """
        counts = self._counts if block.is_observed else Counts()
        found, shadow_found = without_unusable(block, found, shadow_found, counts)
        model, part, results = block.served.active, block.live, None
        if found and part.ids:
            columns = *model.answer(found), part.stamps, part.metas, part.tracks
            results = Results(model.id, part.ids, part.runs, *columns)
            for row, (question, place) in enumerate(block.asked):
                question.rows[place] = results, row
        return Answered(block, found, shadow_found, results)

    def record(self, answered: Answered, now: float) -> list[Event]:
        block, found, results = answered.block, answered.found, answered.results
        if not block.is_observed:
            return block.dropped
        part, events, labels = block.live, [*block.dropped], results.labels if results else []
        self._answered = block.messages_before or self._answered
        for error in block.errors:
            # An error with an id is that row's one answer, so only the others may be left out.
            if error.id is not None or self._nameless_errors.allows(now):
                events.append(error)
        if found and results:
            events.append(results)
            self._counts.classified += len(labels)
            if unknown := labels.count(None):
                self._counts.unknown += unknown
                self._buffer.add_unknowns(results, part, found)
        # Blocks for a blank model may differ in dimension, so they cannot be joined.
        if self._unfollowed_rows + block.rows > MAX_BLOCK_ROWS or block.served.is_blank:
            self._follow(now)
        if part.tracks or part.marks:
            first = self._pending.next_number + self._unfollowed_results
            self._tracks.record(part, results, first, now)
        self._unfollowed_results += len(labels)
        self._unfollowed.append((part, found))
        self._unfollowed_rows += block.rows
        if self._shadow:
            self._shadow.record(block, labels, answered.shadow_found, now)
            self._counts.shadow_only += len(block.shadow_only)
        return events

    def stop_dropping_for_age(self) -> None:
        """At a stop nothing new will come, so what was received is worth finishing."""
        self._intake.stop_dropping_for_age()

    def end_tracks(self, voting_for: str | None = None) -> None:
        """All, or those with a vector of this class. `group_unknowns` then has the news."""
        self._tracks.end_all(voting_for)

    # Work that is put off

    @property
    def unfollowed_rows(self) -> int:
        """Rows that drift has yet to follow, and events that wait for `catch_up`."""
        return self._unfollowed_rows + len(self._events)

    @property
    def ungrouped_blocks(self) -> int:
        """Those that wait for `group_unknowns`. The news of tracks counts as one."""
        return len(self._buffer.ungrouped) + bool(self._tracks.news)

    @property
    def needs_rejudging(self) -> bool:
        """Whether some buffered vectors were last judged by an earlier model."""
        return self._buffer.needs_rejudging

    def catch_up(self, now: float) -> list[Event]:
        self._follow(now)
        events, self._events = self._events, []
        return events

    def group_unknowns(self, has_time: Callable[[], bool], now: float) -> list[Event]:
        """Results that have not been sent yet get their groups' ids, as does the news of tracks."""
        news, strangers = self._tracks.take_news()
        founded = self._buffer.group_tracks(strangers, has_time, now) if strangers else []
        return [*founded, *news, *self._buffer.group(has_time, now)]

    def to_rejudge(self) -> Stale | None:
        """A few vectors to search and to hand to `rejudge`, before another model is installed."""
        return self._buffer.to_rejudge()

    def rejudge(self, stale: Stale, found: Neighbours) -> None:
        self._buffer.rejudge(stale, found)

    def tick(self, listening: bool, now: float) -> list[Event]:
        """Call it about once a second. While not `listening`, no source is blamed for silence."""
        events = self.catch_up(now)
        self._tracks.end_idle(listening, now)
        self._buffer.expire(now)
        self._pending.expire(now)
        self._learner.expire(now)
        return events + self._monitor.tick(self._intake.sources, listening, now)

    def report(self, now: float) -> list[Event]:
        """The drift report, if there was traffic since the last one."""
        events = self.catch_up(now)
        traffic = self._counts.received + self._counts.classified + self._pending.matched
        if traffic != self._traffic_at_report:
            events.append(DriftReported(self._monitor.report()))
        self._traffic_at_report = traffic
        return events

    # Commands

    def install(
        self, served: ServedModels, edit: Edit, cause: str, epoch: int, now: float
    ) -> tuple[dict[str, Any], list[Event]]:
        """Change models or baselines, between blocks. Returns keys for the reply, and events."""
        previous, swapped = self._served, served.active.id != self._served.active.id
        is_other = served.active is not previous.active  # perhaps only in its segments
        events = self.report(now) if swapped else self.catch_up(now)
        self._served = served
        self._tracks.follow(served.active, edit)
        if served.shadow is not previous.shadow:
            self._shadow = self._new_shadow()
        elif self._shadow and served.active.base.id != previous.active.base.id:
            self._shadow.restart(self._pending.next_number, edit.renamed)
        if swapped:
            events.append(ModelSwapped(served.active.id, previous.active.id, cause))
        if edit.erased:
            self._erased = FingerprintedNames(remember(self._erased.fingerprints, edit.erased))
            edit = replace(edit, erased=self._learner.with_told_vectors(edit.erased))
        reply = self._tell_parts(edit) if is_other or edit.erased or edit.learnt else {}
        events, self._buffer.news = events + self._buffer.news, []
        return reply, events + self._monitor.follow(served.active, epoch, edit.renamed, now)

    @property
    def messages_admitted(self) -> int:
        return self._intake.queue.added

    @property
    def messages_answered(self) -> int:
        """Of the messages that were admitted, the first so many are answered or dropped."""
        return self._answered

    def has_results_for(self, truths: Sequence[LateTruth | TrackTruth], now: float) -> bool:
        """A track that is still open may have further vectors on their way."""
        self._follow(now)
        by_id = [truth for truth in truths if isinstance(truth, LateTruth)]
        by_track = ((t.source, as_text(t.track)) for t in truths if isinstance(t, TrackTruth))
        return self._pending.has_results_for(by_id) and all(map(self._tracks.has_ended, by_track))

    def take_feedback(self, truths: Sequence[LateTruth | TrackTruth], now: float) -> dict[str, int]:
        """Judge truths that came by control. Returns how many matched, or corrected, a result."""
        self._follow(now)
        before, block = self._pending.counts(now), Block(self._served)
        block.add_feedback(truths)
        self.record(Answered(block), now)
        self._follow(now)
        after = self._pending.counts(now)
        return {key: after[key] - before[key] for key in FEEDBACK_COUNTS}

    def retract(self, source: str, row_id: Id, now: float) -> bool:
        """Take a truth back. Returns whether the result had one."""
        self._follow(now)
        if not (withdrawn := self._pending.retract(source, row_id, now)):
            return False
        measured = self._monitor.judge(withdrawn, now)
        if self._shadow:
            self._shadow.add_active_verdicts(measured)
            self._shadow.retract(source, row_id, now)
        return True

    def latest_vectors(self, most: int, now: float) -> list[Floats]:
        self._follow(now)
        return [x for _, _, x, _ in islice(self._buffer.recent.newest_first(), most)]

    def pick(self, request: Enroll, now: float) -> Picked:
        self._follow(now)
        return self._buffer.pick(request, self._learner.examples(), self._tracks)

    def drop_group(self, group_id: str) -> None:
        self._buffer.drop(group_id)

    def reserve_ids(self, source: str, count: int, to_shadow: bool) -> int:
        self._monitor.unsaved = True
        return self._send_ids.reserve(source, count, to_shadow)

    # Learning from truth

    @property
    def learnt(self) -> Learnt:
        return self._learner.learnt

    @property
    def has_truths_to_learn(self) -> bool:
        is_due = self._learner.inbox or (self.learnt.is_set_aside and not self.learnt.is_paused)
        return bool(is_due and self._served.active.classes)

    def truths_to_learn(self, now: float) -> Batch:
        self._follow(now)
        return self._learner.inbox.batch()

    def worth_a_truth(self, limit: int, now: float) -> dict[str, Any]:
        self._follow(now)
        self._pending.expire(now)
        parts = self._learner, self._pending, self._served.active, limit
        return review(*parts) if self._learner.is_on else review_recent(self._buffer.recent, *parts)

    def learning_report(self) -> dict[str, Any]:
        return self._learner.report()

    # Reads

    def status(self, now: float) -> dict[str, Any]:
        drift = self.drift(now)
        return {
            **self._served.facts(),
            **self._counts.report(),
            "sources": len(self._intake.sources),
            "drift": drift,
            "feedback": self._pending.counts(now),
            "groups": self._buffer.report(now),
            "tracks": self._tracks.report(),
            "learn": self._learner.report(),
            "unseen_truths": self._monitor.totals.unseen_names(self._served.active.code_of),
            "shadow": self._shadow.report() if self._shadow else None,
        }

    @property
    def counts(self) -> Counts:
        return self._counts

    @property
    def grouping_counts(self) -> tuple[int, int]:
        """How many unknown vectors were grouped, and how many skipped for want of time."""
        return self._buffer.grouped, self._buffer.skipped

    def drift(self, now: float) -> dict[str, Any]:
        self._follow(now)
        return self._monitor.report()

    def measurements(self, now: float) -> Measurements:
        self._follow(now)
        sources, expected = self._intake.sources, self._config.drift.expect_sources
        names = [*expected, *sources.latest(MAX_WATCHED_SOURCES)][:MAX_WATCHED_SOURCES]
        heard = {name: at for name in names if (at := sources.last_vector_at(name))}
        monitor = self._monitor
        return Measurements(
            self._counts,
            monitor.detectors.figures(),
            monitor.alarms.active(),
            heard,
            self._learner.report(),
            self._tracks.report(),
        )

    def totals(self, model_id: str, now: float) -> dict[str, Any]:
        """How a model did over its whole service."""
        self._follow(now)
        return self._monitor.totals.of_model(model_id)

    def explain(self, source: str, row_id: Id, now: float) -> dict[str, Any] | None:
        self._follow(now)
        return self._pending.explain(source, row_id, now)

    def explain_track(self, source: str, track: Id, now: float) -> dict[str, Any] | None:
        """By the result that stands for it."""
        self._follow(now)
        if not (its := self._tracks.find(source, as_text(track)).get(source)):
            return None
        told = self._pending.explain(source, its.id, now, its.number)
        return told and told | {"track": its.track, "frames": its.frames}

    def groups(self, now: float, request: Groups | None = None) -> dict[str, Any]:
        self._buffer.expire(now)
        return {**self._buffer.report(now), "groups": self._buffer.listing(request)}

    def stored_pictures(self) -> set[str]:
        """The keys of those that kept vectors refer to."""
        return self._buffer.groups.pool.stored_pictures()

    def class_names(self, now: float) -> set[str]:
        """Every name of a class or a truth that is held outside the models."""
        self._follow(now)
        truths = set(filter(None, self._learner.examples().names))
        return self._pending.answerers.names() | self._monitor.totals.names() | truths

    def erased_names(self) -> Callable[[str], bool] | None:
        """A test for the names that were erased and are no class now. None if none was erased."""
        erased, classes = self._erased, self._served.active.code_of
        if not erased.fingerprints:
            return None
        return lambda name: name not in classes and name in erased

    @property
    def shadow_has_had_own_input(self) -> bool:
        return bool(self._shadow and self._shadow.has_had_own_input)

    # Saving

    def stateful_parts(self) -> Mapping[str, Stateful]:
        return {
            "pending": self._pending,
            "groups": self._buffer,
            "learning": self._learner,
            "tracks": self._tracks.ended,
        }

    def snapshot(self) -> dict[str, Any]:
        """Drift, and the rest that is small enough to be saved whole."""
        return self._monitor.snapshot() | {"send_ids": self._send_ids.snapshot()}

    def take_unsaved(self) -> bool:
        """Whether `snapshot` has changed since the last call in a way that is worth saving."""
        unsaved, self._monitor.unsaved = self._monitor.unsaved, False
        return unsaved

    def restore(self, snapshot: dict[str, Any] | None) -> None:
        """Call it before any input, once the stateful parts have been restored."""
        self._monitor.restore(snapshot)
        self._send_ids.restore(snapshot.get("send_ids", []) if snapshot else [])
        self._tell_parts(Edit())  # a crash may have come between an erasure and its checkpoint

    def _tell_parts(self, edit: Edit) -> dict[str, Any]:
        self._monitor.erase(self._erased)
        reply: dict[str, Any] = {}
        for part in self.stateful_parts().values():
            reply |= part.on_edit(self._served.active, edit, self._erased)
        return reply

    def _follow(self, now: float) -> None:
        if not self._unfollowed:
            return
        parts, searches = zip(*self._unfollowed, strict=True)
        self._unfollowed, self._unfollowed_rows, self._unfollowed_results = [], 0, 0
        part, found = parts[0], searches[0]
        if len(parts) > 1:
            part, some = Part.joined(parts), [found for found in searches if found]
            found = Neighbours.joined(some) if some else None
        self._buffer.add_recent(part, now)
        compare = self._shadow.add_active_verdicts if self._shadow else None
        self._events += self._monitor.observe(part, found, now, compare)

    def _new_shadow(self) -> ShadowComparison | None:
        shadow, first = self._served.shadow, self._pending.next_number
        return ShadowComparison(self._config, shadow, first) if shadow else None
