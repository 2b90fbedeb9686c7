"""One step of learning: take in the truths that came since the last."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from osnnd.core.types import Mask
from osnnd.model.header import NEGATIVES
from osnnd.model.learning.examples import Examples, are_standing
from osnnd.model.learning.learnt import Learnt
from osnnd.model.learning.trials import clear_loss, threshold_from, with_trials
from osnnd.model.learning.vetting import vetted
from osnnd.model.model import Model
from osnnd.model.space import are_usable

_CLASSES_WORTH_OF_NEGATIVES = 3
_MOST_HELD_BACK = 1_000


class Batch(NamedTuple):
    """The truths that wait for a step."""

    examples: Examples
    corrected: Mapping[int, int]  # by result number, the serial before which its truths are void
    through: int  # the last serial that it covers


def take_step(
    learnt: Learnt, batch: Batch, serving: Model, rows_per_class: int, now: int
) -> Learnt:
    """While learning is paused, a step only measures, and takes out what was corrected."""
    base, new = serving.base, _usable(batch, serving.base)
    if not (len(new) or batch.corrected or (learnt.is_set_aside and not learnt.is_paused)):
        return learnt
    learnt = learnt.only(are_standing(learnt.examples.facts, batch.corrected))
    if not learnt.loss:
        trials = learnt.trials[are_standing(learnt.trials, batch.corrected)]
        learnt = replace(learnt, trials=with_trials(trials, new, serving))
        if serving is not base and (loss := clear_loss(learnt.trials, base.header.known_weight)):
            learnt = replace(learnt, is_paused=True, is_set_aside=True, loss=loss)
    if learnt.is_paused:
        return learnt

    new = new.take(_within_budget(new, 2 * rows_per_class))  # some may be held back
    learnt = learnt.with_examples(new, base)
    examples = vetted(learnt.examples, base, len(new))
    threshold = threshold_from(learnt.trials, base)
    return replace(
        learnt,
        base_id=base.id,
        examples=examples.take(_within_budget(examples, rows_per_class)),
        threshold=threshold,
        steps=learnt.steps + 1,
        stepped_at=now,
        news_after=int(new.facts["serial"].min()) - 1 if len(new) else learnt.news_after,
        is_set_aside=False,
    )


def _usable(batch: Batch, base: Model) -> Examples:
    examples = batch.examples
    if not (len(examples) and base.classes):
        return Examples()
    usable = are_usable(base, examples.vectors.astype(np.float64))
    examples = examples.take(are_standing(examples.facts, batch.corrected) & usable)
    return examples.with_facts(
        is_stranger=[not name or name not in base.code_of for name in examples.names]
    )


def _within_budget(examples: Examples, rows_per_class: int) -> Mask:
    """The latest of each class, of the negatives, and of those that are held back."""
    budgets = {NEGATIVES: _CLASSES_WORTH_OF_NEGATIVES * rows_per_class, None: _MOST_HELD_BACK}
    columns = examples.names, examples.facts["is_stranger"].tolist(), examples.is_held_back.tolist()
    counts, kept = Counter[str | None](), []
    for name, is_stranger, is_held_back in reversed(list(zip(*columns, strict=True))):
        kind = None if is_held_back else NEGATIVES if is_stranger else name
        counts[kind] += 1
        kept.append(counts[kind] <= budgets.get(kind, rows_per_class))
    return np.array(kept[::-1], bool)
