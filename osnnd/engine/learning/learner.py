"""All that the engine holds for learning from truth. The steps themselves are taken elsewhere."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.types import Ints, Mask
from osnnd.engine.feedback.verdicts import RIGHT, Verdicts
from osnnd.engine.input.block import Part
from osnnd.engine.learning.inbox import Inbox
from osnnd.engine.learning.waiting_vectors import WaitingVectors
from osnnd.engine.stateful import Edit
from osnnd.errors import Refused
from osnnd.model import Model
from osnnd.model.edits.classes import is_blank
from osnnd.model.edits.erasure import Erasure
from osnnd.model.fingerprints import FingerprintedNames, row_fingerprints
from osnnd.model.learning import Examples, Learnt
from osnnd.model.learning.examples import FACTS, are_standing
from osnnd.wire.fields import Named, as_text

_MOST_DOUBTED = 100_000
_LONGEST_ON_DISK = 3_600.0  # seconds that a vector which has expired may stay in the saved changes


class Learner:
    """Vectors wait for their truth, and then for a step. It is `Stateful`."""

    def __init__(self, config: Config, model: Model) -> None:
        self.is_on = config.learn.from_truth
        self.learnt = Learnt()
        self.waiting = WaitingVectors(config.learn.waiting_bytes)
        self.inbox = Inbox()
        self.stepped_at = 0
        """The number of the first result after the latest step."""
        self._config = config
        self._model = model
        self._erased = FingerprintedNames()
        self._doubted: Ints = np.zeros(0, np.int64)  # results that `review` gave as doubtful
        self._expired_at = math.inf  # of the first vector since the snapshot
        self._needs_snapshot = False
        self._taken_through = 0
        self._truths_too_late = 0
        self.mark_saved(whole=True)

    def add_results(self, first: int, part: Part, now: float) -> None:
        if not self.is_on:
            return
        if self.waiting.dim not in (None, part.x.shape[1]):  # as a blank model allows
            self._forget_vectors()
        self.waiting.add(first, part, self._model.rows.dtype, now)

    def add_verdicts(self, verdicts: Verdicts, now: float) -> Verdicts:
        """Returns those that may be measured, which leaves out the picks that were doubtful."""
        is_unbiased = ~self.were_doubted(verdicts.numbers)
        if self.is_on and verdicts.withdrawn:
            self.inbox.withdraw(verdicts.numbers)
        elif self.is_on:
            self._add_truths(verdicts, is_unbiased, now)
        return verdicts if is_unbiased.all() else verdicts.only(is_unbiased)

    def were_doubted(self, numbers: Ints) -> Mask:
        if not len(doubted := self._doubted):
            return np.zeros(len(numbers), bool)
        return np.asarray(doubted.take(doubted.searchsorted(numbers), mode="clip") == numbers)

    def mark_doubted(self, numbers: Ints) -> None:
        self._doubted = np.union1d(self._doubted, numbers)[-_MOST_DOUBTED:]

    def expire(self, now: float) -> None:
        if self.waiting.expire(now - self._config.feedback.keep_seconds):
            self._expired_at = min(self._expired_at, now)

    def examples(self) -> Examples:
        """Every vector whose truth has come and still stands, learnt or not."""
        batch = self.inbox.batch()
        examples = Examples.joined([self.learnt.examples, batch.examples])
        return examples.take(are_standing(examples.facts, batch.corrected))

    def with_told_vectors(self, erasure: Erasure) -> Erasure:
        """A vector whose truth named the class is of it, however far from its rows it lies."""
        examples = self.examples()
        its = examples.take(np.array([name == erasure.name for name in examples.names], bool))
        if not (erasure.name and len(its)):
            return erasure
        return replace(erasure, rows=np.union1d(erasure.rows, row_fingerprints(its.vectors)))

    def report(self) -> dict[str, Any]:
        state = "off" if not self.is_on else "paused" if self.learnt.is_paused else "learning"
        truths = self._truths_too_late + self.inbox.pushed_out
        return {
            "state": state,
            **self.learnt.report(),
            "waiting": self.waiting.count,
            "dropped": {"vectors": self.waiting.pushed_out, "truths": truths},
        }

    def on_edit(self, model: Model, edit: Edit, erased: FingerprintedNames) -> dict[str, Any]:
        before, self._model, self._erased = self._model, model, erased
        if is_blank(before):
            suits = is_blank(model) or self.waiting.dim == model.header.dim
        else:
            suits = model.takes_input_of(before)
        if edit.erased or not suits:  # any vector may be what is erased
            self._forget_vectors()
        elif model.base.id != before.base.id and self.inbox:
            enrolled = set(edit.enrolled.names if edit.enrolled else ())
            self.inbox.change(lambda old: _without(old, enrolled))
            self.inbox.change(lambda old: old.renamed(edit.renamed).with_facts(is_comparable=False))
            self._needs_snapshot = True
        if edit.learnt:
            if edit.learnt.steps > self.learnt.steps:
                self.stepped_at = self.waiting.end
            self.learnt = edit.learnt
            self._taken_through = max(self._taken_through, edit.learnt_through)
            self.inbox.drop_through(edit.learnt_through)
        return {}

    def snapshot(self) -> dict[str, Any]:
        return {
            "erasures": self._erased.checksum,
            "input": [self._model.header.dim, self._model.header.embedder],
            "waiting": self.waiting.stored(),
            "inbox": self.inbox.stored(),
            "learnt": self.learnt.stored(),
            "doubted": self._doubted,
        }

    def changes(self, now: float) -> dict[str, Any] | None:
        if self._needs_snapshot or now - self._expired_at >= _LONGEST_ON_DISK:
            return None
        changes: dict[str, Any] = {}
        if waiting := self.waiting.stored(self._saved_end):
            changes["waiting"] = waiting
        if self.inbox.serial != self._saved_serial:
            changes["inbox"] = self.inbox.stored(self._saved_serial)
        if self.learnt is not self._saved_learnt or self._taken_through != self._saved_through:
            changes |= {"learnt": self.learnt.stored(), "through": self._taken_through}
        if self._doubted is not self._saved_doubted:
            changes["doubted"] = self._doubted
        return changes

    def mark_saved(self, whole: bool) -> None:
        self._saved_end, self._saved_serial = self.waiting.end, self.inbox.serial
        self._saved_learnt, self._saved_doubted = self.learnt, self._doubted
        self._saved_through = self._taken_through
        if whole:
            self._expired_at, self._needs_snapshot = math.inf, False

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        header = self._model.header
        if saved[0]["erasures"] != self._erased.checksum:
            raise Refused(
                "storage",
                "What was learnt was saved before the last erasure and may hold that class, so "
                "it was dropped.",
            )
        if saved[0]["input"] != [header.dim, header.embedder]:
            return
        for step in saved:
            if self.is_on and step.get("waiting"):
                self.waiting.restore(step["waiting"])
            if self.is_on and "inbox" in step:
                self.inbox.restore(step["inbox"])
            self.inbox.serial = step["inbox"]["serial"] if "inbox" in step else self.inbox.serial
            self.inbox.drop_through(step.get("through", 0))
            self._doubted = step.get("doubted", self._doubted)
        self.learnt = Learnt.restored([step["learnt"] for step in saved if "learnt" in step][-1])
        self.expire(now)

    def _forget_vectors(self) -> None:
        self.waiting.clear()
        self.inbox.change(lambda examples: examples.take(slice(0)))
        self._needs_snapshot = True

    def _add_truths(self, verdicts: Verdicts, is_unbiased: Mask, now: float) -> None:
        places, vectors, notes = self.waiting.find(verdicts.numbers)
        self._truths_too_late += len(verdicts.numbers) - len(places)
        if not len(places):
            return
        codes, facts = verdicts.truths[places].tolist(), np.zeros(len(places), FACTS)
        facts["number"], facts["time"] = verdicts.numbers[places], now
        facts["is_unbiased"], facts["was_right"] = (
            is_unbiased[places],
            verdicts.outcomes[places] == RIGHT,
        )
        facts["is_comparable"] = verdicts.model == self._model.base.id
        names = [
            verdicts.classes[code] if code >= 0 else verdicts.names[place] or ""
            for code, place in zip(codes, places.tolist(), strict=True)
        ]
        examples = Examples(facts, vectors, names, notes)
        if self._erased.fingerprints:
            examples = examples.take(self._are_not_erased(names, codes, self._erased))
        self.inbox.add(examples)

    def _are_not_erased(self, names: list[str], codes: list[int], erased: Container[str]) -> Mask:
        """A class that was erased after it answered has a code but no name."""
        gone = {name for name in set(names) - self._model.code_of.keys() if name in erased}
        pairs = zip(names, codes, strict=True)
        return np.array([name not in gone and bool(name or code < 0) for name, code in pairs], bool)


def _without(examples: Examples, named: set[Named]) -> Examples:
    kept = [Named(source, as_text(row_id)) not in named for source, row_id, _ in examples.notes]
    return examples.take(np.array(kept, bool))
