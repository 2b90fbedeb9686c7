"""All that has been learnt from truth, and what the operator's edits do to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from osnnd.core.types import Mask
from osnnd.limits import MAX_ROW_ID
from osnnd.model.fingerprints import Fingerprints, row_fingerprints
from osnnd.model.learning.examples import Examples
from osnnd.model.learning.trials import TRIAL, Trials, comparison
from osnnd.model.model import Model

# Ids rise from row to row and the learnt rows come last, so they leave room for enrolments.
_IDS_LEFT_FREE = 100_000


@dataclass(frozen=True, eq=False)
class Learnt:
    """It never changes. `overlaid` makes the model that serves from it."""

    base_id: str = ""  # of the operator's model that it suits
    examples: Examples = field(default_factory=Examples)
    trials: Trials = field(default_factory=lambda: np.zeros(0, TRIAL))
    threshold: float | None = None
    next_row_id: int = 0
    steps: int = 0
    stepped_at: int = 0  # Unix seconds
    news_after: int = 0  # the truths of the latest step have later serials
    is_paused: bool = False
    is_set_aside: bool = False  # so the unlearnt model serves
    loss: Sequence[float] | None = None  # the accuracy with it and without, which paused it
    earlier: Self | None = None  # what another model had learnt, in case it comes back

    @property
    def is_empty(self) -> bool:
        return not len(self.examples) and self.threshold is None

    def in_service(self) -> Examples:
        return self.examples.take(~self.examples.is_held_back & (not self.is_set_aside))

    def report(self) -> dict[str, Any]:
        is_held, is_stranger = self.examples.is_held_back, self.examples.facts["is_stranger"]
        serves = ~is_held & (not self.is_set_aside)
        return {
            "rows": int(np.sum(serves & ~is_stranger)),
            "negatives": int(np.sum(serves & is_stranger)),
            "held_back": int(is_held.sum()),
            "steps": self.steps,
            **comparison(self.trials),
        }

    def forgotten(self) -> Self:
        """With nothing learnt. A pause that the operator asked for stays."""
        is_paused = self.is_paused and not self.loss
        return type(self)(next_row_id=self.next_row_id, steps=self.steps, is_paused=is_paused)

    def for_another(self, base: Model) -> Self:
        """For a model that replaces this one's. What it had learnt serves from the next step."""
        fresh = replace(self.forgotten(), base_id=base.id)
        own = None if self.is_empty else replace(self, earlier=None)
        if not (its := self.earlier) or its.base_id != base.id:
            return replace(fresh, earlier=own or self.earlier)
        counts: dict[str, Any] = {"next_row_id": self.next_row_id, "steps": self.steps}
        is_paused = fresh.is_paused or bool(its.loss)
        return replace(its, **counts, is_paused=is_paused, is_set_aside=True, earlier=own)

    def resumed(self) -> Self:
        """After a loss, the comparison starts again."""
        trials = self.trials[:0] if self.loss else self.trials
        return replace(self, trials=trials, is_paused=False, is_set_aside=False, loss=None)

    def only(self, kept: Mask) -> Self:
        return replace(self, examples=self.examples.take(kept))

    def with_examples(self, new: Examples, base: Model) -> Self:
        """Each new one gets a row id. So do the others, if the model's ids have caught up."""
        old, first = self.examples, self.next_row_id
        is_clear = len(old) and old.facts["row_id"][0] >= base.next_row_id
        if not is_clear or first + len(new) > MAX_ROW_ID:
            old, new = Examples(), Examples.joined([old, new])
            first = max(first, base.next_row_id + _IDS_LEFT_FREE)
            first = first if first + len(new) <= MAX_ROW_ID else base.next_row_id
        new = new.with_facts(row_id=first + np.arange(len(new)))
        return replace(self, examples=Examples.joined([old, new]), next_row_id=first + len(new))

    # The operator's edits

    def suited_to(self, base: Model, renamed: Mapping[str, str] = {}) -> Self:
        """For an edited model. The examples of a class that has ended go."""
        examples = self.examples.renamed(renamed)
        is_class = np.array([bool(name) and name in base.code_of for name in examples.names], bool)
        examples = examples.take(is_class != examples.facts["is_stranger"])
        return replace(self, base_id=base.id, examples=examples).with_examples(Examples(), base)

    def after_enrolment(self, base: Model, name: str) -> Self:
        """A negative that lies nearest to the class may be of it, and would keep it unknown."""
        kept = ~self.examples.facts["is_stranger"]
        if not kept.all():
            found = base.gallery.search(base.scaled(self.examples.vectors[~kept].astype(float)))
            kept[~kept] = found.code != base.code_of[name]
        return self.only(kept)._without_trials()

    def after_erasure(self, rows: Fingerprints) -> Self:
        """Any negative and any truth that was held back may be of what is erased, too."""
        examples = self.examples
        is_doubtful = examples.facts["is_stranger"] | examples.is_held_back
        is_copy = np.isin(row_fingerprints(examples.vectors), rows)
        return replace(self.only(~is_doubtful & ~is_copy), earlier=None)._without_trials()

    def moved(self, chosen: Mask, name: str) -> Self:
        pairs = zip(chosen.tolist(), self.examples.names, strict=True)
        examples = replace(self.examples, names=[name if its else old for its, old in pairs])
        facts = examples.facts
        released = {
            name: facts[name] & ~chosen for name in ("is_contradicted", "is_inside_another")
        }
        confirmed = examples.with_facts(is_confirmed=facts["is_confirmed"] | chosen, **released)
        return replace(self, examples=confirmed)

    def _without_trials(self) -> Self:
        """The threshold leant on the negatives, and would be too loose without them."""
        return replace(self, trials=self.trials[:0], threshold=None)

    # Saving

    def stored(self) -> dict[str, Any]:
        earlier = self.earlier and self.earlier.stored()
        return vars(self) | {"examples": self.examples.stored(), "earlier": earlier}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        examples, earlier = Examples.restored(stored["examples"]), stored.get("earlier")
        return replace(cls(**stored), examples=examples, earlier=earlier and cls.restored(earlier))
