"""The reply to `review`."""

from itertools import islice
from typing import Any

import numpy as np
from msgspec import Raw

from osnnd.core.types import Ints
from osnnd.engine.feedback.pending import PendingResults
from osnnd.engine.groups.recent_vectors import RecentVectors
from osnnd.engine.learning.learner import Learner
from osnnd.engine.learning.selection import Recent, choose
from osnnd.model import Model
from osnnd.model.learning import Examples
from osnnd.wire.fields import LateTruth

_FEWEST_LOOKED_AT, _LOOKED_AT_EACH, _MOST_LOOKED_AT = 300, 20, 1_000
_HELD_BACK_SHARE = 1 / 4


def review(learner: Learner, pending: PendingResults, model: Model, limit: int) -> dict[str, Any]:
    """The latest step's truths that lay deep in another class come first, for a second look."""
    examples = learner.examples()
    held = examples.take(np.flatnonzero(examples.is_held_back)[::-1][:limit])
    is_urgent = held.facts["is_inside_another"] & (held.facts["serial"] > learner.learnt.news_after)
    held_back = _held_back(held, pending)
    urgent = [one for one, its in zip(held_back, is_urgent, strict=True) if its]
    urgent = urgent[: int(np.ceil(limit * _HELD_BACK_SHARE))]

    count = limit - len(urgent)
    # Results from well before the latest step are likely to have been mended by it.
    latest = learner.waiting.end - max(_FEWEST_LOOKED_AT, _LOOKED_AT_EACH * count)
    since = max(min(latest, learner.stepped_at), pending.oldest)
    numbers, vectors = learner.waiting.sample(since, _MOST_LOOKED_AT)
    distance, other_distance, is_open = pending.standing(numbers)
    was_doubted = learner.were_doubted(numbers)
    recent = Recent(numbers, vectors, distance, other_distance, is_open, was_doubted)
    doubtful, sampled = choose(recent, model, count)
    learner.mark_doubted(doubtful)
    picks = [
        *_offered(doubtful, "doubt", learner, pending),
        *_offered(sampled, "sample", learner, pending),
    ]
    return {"results": [*urgent, *picks], "held_back": held_back}


def review_recent(
    latest: RecentVectors, learner: Learner, pending: PendingResults, model: Model, limit: int
) -> dict[str, Any]:
    """While learning is off, the only vectors at hand are those that are kept for `enroll`."""
    rows = list(islice(latest.newest_first(), _MOST_LOOKED_AT))
    found = pending.numbers_of([LateTruth(source, row_id, False) for source, row_id, *_ in rows])
    # An id that was used again stands for its latest result.
    by_number = dict(zip(found.tolist()[::-1], rows[::-1], strict=True))
    by_number.pop(0, None)
    if not (by_number and model.classes):
        return {"results": [], "held_back": []}
    numbers = np.array(list(by_number))
    vectors = np.array([vector for _, _, vector, _ in by_number.values()])
    recent = Recent(numbers, vectors, *pending.standing(numbers), learner.were_doubted(numbers))
    picks, results = choose(recent, model, limit), []
    learner.mark_doubted(picks.doubtful)
    for why, chosen in (("doubt", picks.doubtful), ("sample", picks.sampled)):
        for number in chosen.tolist():
            source, row_id, _, meta = by_number[number]
            results.append(_item(number, (source, row_id, meta), why, pending))
    return {"results": results, "held_back": []}


def _offered(
    numbers: Ints, why: str, learner: Learner, pending: PendingResults
) -> list[dict[str, Any]]:
    places, _, notes = learner.waiting.find(numbers)
    in_order = (notes[place] for place in np.argsort(places).tolist())
    return [
        _item(number, note, why, pending)
        for number, note in zip(numbers.tolist(), in_order, strict=True)
    ]


def _held_back(held: Examples, pending: PendingResults) -> list[dict[str, Any]]:
    facts = held.facts[["number", "row_id", "is_stranger"]].tolist()
    return [
        _item(number, note, "doubt", pending)
        | {"truth": name or False, "row_id": None if is_stranger else row_id}
        for (number, row_id, is_stranger), note, name in zip(
            facts, held.notes, held.names, strict=True
        )
    ]


def _item(number: int, note: Any, why: str, pending: PendingResults) -> dict[str, Any]:
    source, row_id, meta = note
    told = pending.explain_number(number) or {"label": None, "score": None, "neighbours": []}
    return {
        "source": source,
        "id": row_id,
        "label": told["label"],
        "nearest": told["neighbours"][0]["class"] if told["neighbours"] else None,
        "score": told["score"],
        "meta": meta and Raw(meta),
        "why": why,
    }
