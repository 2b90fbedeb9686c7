"""Match truth to the results that it is about.

Results wait here until their truth comes, or they are too old or too many. A truth is judged by
the classes of the model that answered, so those are kept for as long as its results are.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from osnnd.config.schema import Feedback
from osnnd.core.neighbours import Neighbours
from osnnd.core.rules import Rule
from osnnd.core.types import NONE, Ints, Mask
from osnnd.engine.block import Part
from osnnd.engine.drift.explanation import explanation
from osnnd.engine.drift.ring import EXPIRED, NEXT, OLDEST, PENDING, RECORD, Records, Ring, keys_of
from osnnd.limits import MAX_BLOCK_ROWS, MAX_HISTORY
from osnnd.model import Model
from osnnd.wire.fields import Id, Truth


@dataclass
class _Answerer:
    """What is kept of a model."""

    id: str
    classes: tuple[str, ...]
    code_of: dict[str, int]
    rule: Rule
    end: int = 0  # the number after its last result


class Verdicts(NamedTuple):
    """Truths about one model's answers, as its class codes; `NONE` is unknown."""

    model: str
    classes: tuple[str, ...]
    numbers: Ints
    slots: Ints
    truths: Ints
    answers: Ints
    fresh: Mask  # no earlier frame of the same episode has had its truth
    names: list[Truth]  # the truths as they were sent


class Recent:
    def __init__(self, settings: Feedback) -> None:
        self._settings = settings
        self._ring = Ring(settings.max_pending + MAX_BLOCK_ROWS)
        self._models: dict[int, _Answerer] = {}  # by the number in the records; the latest last
        self.matched = 0
        self.unmatched = 0

    @property
    def next_number(self) -> int:
        return int(self._ring.ledger[NEXT])

    def records_for(self, model: Model, found: Neighbours, now: float) -> Records:
        fresh = np.zeros(len(found.row), RECORD)
        for name in ("ratio", "distance", "other_distance", "row", "other_row", "code"):
            fresh[name] = getattr(found, name)
        fresh["other_code"] = NONE if model.rule.rivalless else model.codes[found.other_row]
        fresh["answer"] = model.decide(found)
        fresh["time"] = now
        fresh["model"] = self._enter(model, end=self.next_number + len(fresh))
        return fresh

    def add(self, part: Part, fresh: Records, now: float) -> list[Verdicts]:
        """Keep the part's results, and judge its inline truths and its feedback in their order."""
        self.expire(now)
        fresh["key"] = keys_of(part.stretches, part.ids)
        inline, names = _inline_truths(part.truths)
        claims, after = fresh["key"][inline], inline + 1
        if part.feedback:
            places, late = zip(*part.feedback, strict=True)
            keys = keys_of([(truth.source, 1) for truth in late], [truth.id for truth in late])
            order = np.argsort(after := np.concatenate([after, places]), kind="stable")
            claims, after = np.concatenate([claims, keys])[order], after[order]
            names += [truth.truth for truth in late]
            names = [names[place] for place in order.tolist()]
        numbers, first = self._ring.add(fresh, claims, after)
        if not names:
            return []
        unmatched = len(numbers) - int(np.count_nonzero(numbers))
        self.unmatched += unmatched
        self.matched += len(part.feedback) - unmatched
        return list(self._verdicts(numbers, first, names))

    def expire(self, now: float) -> None:
        too_many = self.next_number - self._settings.max_pending
        self._ring.expire(too_many, now - self._settings.keep_seconds)

    def explain(self, source: str, row_id: Id, now: float) -> dict[str, Any] | None:
        self.expire(now)
        if not (number := self._ring.find(keys_of([(source, 1)], [row_id])[0])):
            return None
        record = self._ring.take(np.array([number]))
        model = self._models[record["model"].item()]
        told = explanation(record, model.classes, model.rule)
        return {"source": source, "id": row_id, "model": model.id, **told}

    def counts(self, now: float) -> dict[str, int]:
        self.expire(now)
        return {
            "pending": int(self._ring.ledger[PENDING]),
            "matched": self.matched,
            "unmatched": self.unmatched,
            "expired": int(self._ring.ledger[EXPIRED]),
        }

    def snapshot(self) -> dict[str, Any]:
        oldest = int(self._ring.ledger[OLDEST])
        models = [[n, m.id, m.classes, astuple(m.rule), m.end] for n, m in self._models.items()]
        records = self._ring.take(np.arange(oldest, self.next_number))
        return {"oldest": oldest, "records": records, "models": models}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Call it before anything is added. The limits may have changed since the snapshot."""
        records = snapshot["records"]
        self._ring.ledger[[OLDEST, NEXT]] = snapshot["oldest"]
        for start in range(0, len(records), MAX_BLOCK_ROWS):
            block = records[start : start + MAX_BLOCK_ROWS].astype(RECORD)
            self._ring.add(block, np.zeros(0, np.uint64), np.zeros(0, np.int64))
            self._ring.expire(self.next_number - self._settings.max_pending, -np.inf)
        for number, model_id, classes, rule, end in snapshot["models"]:
            code_of = {name: code for code, name in enumerate(classes)}
            self._models[number] = _Answerer(model_id, tuple(classes), code_of, Rule(*rule), end)

    def _enter(self, model: Model, end: int) -> int:
        """The model's number in the records. Models whose results have all left are forgotten."""
        number = next(reversed(self._models), 0)
        if not self._models or self._models[number].id != model.id:
            same = (n for n, known in self._models.items() if known.id == model.id)
            number = next(same, max(self._models, default=0) + 1)
            self._models.pop(number, None)
            for old_number, old in list(self._models.items()):
                if old.end <= self._ring.ledger[OLDEST] or len(self._models) >= MAX_HISTORY:
                    self._ring.expire(old.end, -np.inf)
                    del self._models[old_number]
            self._models[number] = _Answerer(
                model.id, model.about.classes, model.code_of, model.rule
            )
        self._models[number].end = end
        return number

    def _verdicts(self, numbers: Ints, first: Mask, names: list[Truth]) -> Iterator[Verdicts]:
        places = numbers % len(self._ring.records)
        models, slots, answers = (
            self._ring.records[n][places] for n in ("model", "slot", "answer")
        )
        for number in set(models[numbers > 0].tolist()):
            model, its = self._models[number], (models == number) & (numbers > 0)
            sent: list[Any] = list(compress(names, its.tolist()))
            truths = np.fromiter(map(model.code_of.get, sent, repeat(NONE)), np.int64, len(sent))
            columns = numbers[its], slots[its], truths, answers[its], first[its], sent
            yield Verdicts(model.id, model.classes, *columns)


def _inline_truths(truths: list[Truth | None]) -> tuple[Ints, list[Truth]]:
    """The rows that came with a truth, and those truths."""
    if truths.count(None) == len(truths):
        return np.zeros(0, np.int64), []
    given = [truth for truth in truths if truth is not None]
    if len(given) == len(truths):
        return np.arange(len(given)), given
    return np.flatnonzero([truth is not None for truth in truths]), given
