"""Hold back the truths that are more likely a slip than news.

Under drift, a true label also goes against the model. But later truths nearby then agree with it,
while they outvote a slip. So the latest examples are judged again at every step.
"""

import numpy as np

from osnnd.core.rules import Rule
from osnnd.core.search.neighbours import Exclusion, NearestRows, Neighbours
from osnnd.core.types import NONE, Mask
from osnnd.model.learning.examples import Examples
from osnnd.model.learning.overlay import takes_negatives, with_examples
from osnnd.model.model import Model

_VOTERS = 5
_CONSENSUS = 4  # votes for one other class
_REACH = 1.5  # of the nearest voter's distance, or of the model's `far_distance`
_DEEP = 0.75  # of the threshold
_WORK, _FEWEST_JUDGED = 1e10, 200  # multiplications, for examples that were judged before


def vetted(examples: Examples, base: Model, new: int) -> Examples:
    """The last `new` of them have not been judged yet."""
    again = max(_FEWEST_JUDGED, int(_WORK / base.gallery.work_a_query))
    first = max(0, len(examples) - new - again)
    if first == len(examples):
        return examples
    contradicted, inside = (
        examples.facts[n].copy() for n in ("is_contradicted", "is_inside_another")
    )
    open_to_doubt = ~examples.facts["is_confirmed"][first:]
    found = base.search(examples.vectors[first:].astype(np.float64))
    own = np.array([base.code_of.get(name, NONE) for name in examples.names[first:]])
    answers = base.decide(found)
    contradicted[first:] = (
        takes_negatives(base) and _are_contradicted(examples, base, answers == own) & open_to_doubt
    )
    is_other = (answers != NONE) & (answers != own)
    inside[first:] = is_other & _are_deep(found, base.rule) & open_to_doubt
    return examples.with_facts(is_contradicted=contradicted, is_inside_another=inside)


def _are_deep(found: Neighbours, rule: Rule) -> Mask:
    """So far inside a class that a row of another there would make the class unknown."""
    is_deep = (rule.scores(found) <= _DEEP * rule.threshold) & (found.distance <= rule.far_distance)
    return np.asarray(is_deep | (found.distance == 0))


def _are_contradicted(examples: Examples, base: Model, base_agrees: Mask) -> Mask:
    """Judge as many of the last as there are in `base_agrees`.

    The nearest rows vote, whether they are the operator's, learnt or held back. But the operator's
    cannot speak against the answer that they give themselves.
    """
    first = len(examples) - len(base_agrees)
    everything = with_examples(base, examples)
    gallery, rows = everything.gallery, np.arange(len(base.rows) + first, len(everything.rows))
    gallery.expect_only(len(rows), _VOTERS)
    points = everything.scaled(examples.vectors[first:].astype(np.float64))
    found = gallery.search(points, Exclusion(rows, np.full(len(rows), NONE)), nearest=_VOTERS)
    assert isinstance(found, NearestRows)
    votes = np.where(found.near_rows == NONE, NONE, gallery.codes[found.near_rows])
    own = gallery.codes[rows][:, None]
    support = np.sum(votes == own, axis=1)
    is_against = (votes != own) & (votes != NONE)
    is_against &= found.near_distances <= _REACH * base.rule.far_distance
    is_against &= ~base_agrees[:, None] | (found.near_rows >= len(base.rows))
    agreeing = (votes[:, :, None] == votes[:, None, :]) & is_against[:, :, None]
    return np.asarray(agreeing.sum(axis=1).max(axis=1) >= _CONSENSUS + support)
