"""Match truth to the results that it is about.

Results stay here until they are too old or too many. A truth is judged by the classes of the
model that answered, and a later truth for the same result takes the earlier one's place.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields

from osnnd.config.schema import Feedback
from osnnd.core.rules.local import Weighed
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Floats, Ints, Mask
from osnnd.engine.feedback.answerers import Answerer, Answerers
from osnnd.engine.feedback.explanation import explanation
from osnnd.engine.feedback.ring import (
    COUNTED,
    EXPIRED,
    JUDGED,
    NEXT,
    OLDEST,
    PENDING,
    RECORD,
    WAS_RIGHT,
    Keys,
    Records,
    Ring,
    keys_of,
)
from osnnd.engine.feedback.verdicts import MISNAMED, RIGHT, Verdicts, outcomes_of
from osnnd.engine.input.block import Part
from osnnd.engine.stateful import Edit
from osnnd.limits import MAX_BLOCK_ROWS
from osnnd.model import Model
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.wire.fields import Id, LateTruth, ResultTruth, Truth


class PendingResults:
    """The latest results, which wait for their truth or its correction. It is `Stateful`."""

    def __init__(self, settings: Feedback) -> None:
        self.answerers = Answerers()
        self.matched = 0
        self.corrected = 0
        self.unmatched = 0
        self._settings = settings
        self._ring = Ring(settings.max_pending + MAX_BLOCK_ROWS)
        self._saved_to = 0  # the number after the last result in a checkpoint
        self._judged_since: list[Ints] = []  # saved results that a truth has changed

    @property
    def next_number(self) -> int:
        return int(self._ring.ledger[NEXT])

    @property
    def oldest(self) -> int:
        return int(self._ring.ledger[OLDEST])

    def records_for(self, model: Model, found: Neighbours, now: float) -> Records:
        fresh = np.zeros(len(found.row), RECORD)
        for name in ("ratio", "distance", "other_distance", "code"):
            fresh[name] = getattr(found, name)
        fresh["row"], fresh["other_row"] = model.ids_of(found.row), model.ids_of(found.other_row)
        fresh["other_code"] = NONE if model.rule.single_class else model.codes[found.other_row]
        if isinstance(found, Weighed):
            fresh["score"], fresh["heavy_rows"] = (
                model.rule.scores(found),
                model.ids_of(found.heavy_rows),
            )
            fresh["heavy_weights"] = np.clip(np.rint(100 * found.heavy_weights), -127, 127)
        fresh["answer"] = model.decide(found)
        fresh["time"] = now
        fresh["model"] = self.enter(model, len(fresh))
        return fresh

    def enter(self, model: Model, results: int = 0) -> int:
        """The number of a model that is about to give so many results."""
        first = self.next_number
        number = self.answerers.enter(model, first + results, self.oldest, self._ring.expire)
        self.answerers[number].follow_step(model, first, self.oldest)
        return number

    def add(self, part: Part, fresh: Records, now: float) -> list[Verdicts]:
        """Keep the part's results, and judge its inline truths and its feedback in their order."""
        self.expire(now)
        fresh["key"] = keys_of(part.runs, part.ids)
        inline, names = _inline_truths(part.truths)
        claims, after, exact = fresh["key"][inline], inline + 1, 0 * inline
        if part.feedback:
            places, late = zip(*part.feedback, strict=True)
            order = np.argsort(after := np.concatenate([after, places]), kind="stable")
            claims, exact = map(np.concatenate, zip((claims, exact), _claims(late), strict=True))
            claims, after, exact = claims[order], after[order], exact[order]
            names += [truth.truth for truth in late]
            names = [names[place] for place in order.tolist()]
        numbers = self._ring.add(fresh, claims, after, exact)
        if not names:
            return []
        matched = numbers > 0
        unmatched = len(numbers) - int(np.count_nonzero(matched))
        self.unmatched += unmatched
        self.matched += len(part.feedback) - unmatched
        if part.feedback and len(saved := numbers[matched & (numbers < self._saved_to)]):
            self._judged_since.append(saved)
        models, verdicts = self._ring.column("model", numbers), list[Verdicts]()
        for model in set(models[matched].tolist()):
            its = (models == model) & matched
            sent = list(compress(names, its.tolist()))
            verdicts += self._judge(self.answerers[model], numbers[its], sent)
        return verdicts

    def has_results_for(self, truths: Sequence[LateTruth]) -> bool:
        return bool(self.numbers_of(truths).all())

    def numbers_of(self, truths: Sequence[LateTruth]) -> Ints:
        """Of the results that these are about. It is 0 where there is none."""
        return self._ring.find(*_claims(truths))

    def retract(self, source: str, row_id: Id, now: float) -> Verdicts | None:
        """The withdrawal of a result's truth, if it has one."""
        self.expire(now)
        numbers = self.numbers_of([LateTruth(source, row_id, False)])
        record = self._ring.take(numbers)
        if not (numbers[0] and (flags := record["judgement"]) & JUDGED):
            return None
        model, was = self.answerers[record["model"].item()], flags & WAS_RIGHT
        truths, outcomes = record["truth"].astype(np.int64), np.where(was, RIGHT, MISNAMED)
        columns = numbers, record["key"].copy(), record["slot"].copy(), truths, outcomes
        self._ring.reopen(int(numbers[0]))
        if numbers[0] < self._saved_to:
            self._judged_since.append(numbers)
        return Verdicts(model.id, model.current, *columns, flags & COUNTED > 0, [], True)

    def expire(self, now: float) -> None:
        too_many = self.next_number - self._settings.max_pending
        self._ring.expire(too_many, now - self._settings.keep_seconds)

    def explain(
        self, source: str, row_id: Id, now: float, number: int = 0
    ) -> dict[str, Any] | None:
        self.expire(now)
        if not (numbers := self._ring.find(keys_of([(source, 1)], [row_id]), np.array([number])))[
            0
        ]:
            return None
        told = self.explain_number(int(numbers[0]))
        return told and {"source": source, "id": row_id, **told}

    def explain_number(self, number: int) -> dict[str, Any] | None:
        if not self.oldest <= number < self.next_number:
            return None
        record = self._ring.take(np.array([number]))
        model = self.answerers[record["model"].item()]
        model_id, rule = model.at(number)
        return {"model": model_id, "base": model.id, **explanation(record, model.classes, rule)}

    def standing(self, numbers: Ints) -> tuple[Floats, Floats, Mask]:
        """The two distances of results that are still here, and which have no truth yet."""
        records = self._ring.take(numbers)
        return records["distance"], records["other_distance"], ~records["settled"]

    def counts(self, now: float) -> dict[str, int]:
        self.expire(now)
        return {
            "pending": int(self._ring.ledger[PENDING]),
            "matched": self.matched,
            "corrected": self.corrected,
            "unmatched": self.unmatched,
            "expired": int(self._ring.ledger[EXPIRED]),
        }

    def on_edit(self, model: Model, edit: Edit, erased: FingerprintedNames) -> dict[str, Any]:
        self.answerers.rename(edit.renamed)
        self.answerers.serve(model)
        names = self.answerers.names() - model.code_of.keys() if erased.fingerprints else ()
        self.answerers.erase({name for name in names if name in erased})
        return {}

    def snapshot(self) -> dict[str, Any]:
        records = self._ring.run(self.oldest, self.next_number)
        return {"oldest": self.oldest, "records": records, **self.answerers.snapshot()}

    def changes(self, now: float) -> dict[str, Any]:
        first, changes = max(self._saved_to, self.oldest), self.answerers.changes()
        if self._judged_since:
            numbers = np.concatenate(self._judged_since)
            numbers = numbers[numbers >= self.oldest]
            numbers = np.union1d(numbers, self._ring.column("episode", numbers))
            changes |= {"judged": numbers, "judged_records": self._ring.take(numbers)}
        if changes or self._saved_to < self.next_number:
            records = self._ring.run(first, self.next_number)
            changes |= {"oldest": self.oldest, "first": first, "records": records}
        return changes

    def mark_saved(self, whole: bool) -> None:
        self._saved_to, self._judged_since = self.next_number, []
        self.answerers.mark_saved()

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        end = saved[-1].get("first", saved[-1]["oldest"]) + len(saved[-1]["records"])
        oldest = max(saved[-1]["oldest"], end - self._settings.max_pending)
        records = np.zeros(end - oldest, RECORD)
        for step in saved:
            place = step.get("first", step["oldest"]) - oldest
            kept = _by_name(step["records"][max(0, -place) :])
            records[max(0, place) :][: len(kept)] = kept
            if "judged" in step:
                held = step["judged"] >= max(oldest, step["oldest"])
                records[step["judged"][held] - oldest] = _by_name(step["judged_records"][held])
        self.answerers.restore(saved, end)
        self._ring.ledger[[OLDEST, NEXT]] = oldest
        self._ring.add(records, np.zeros(0, np.uint64), *np.zeros((2, 0), np.int64))

    def _judge(self, model: Answerer, numbers: Ints, names: list[Truth]) -> Iterator[Verdicts]:
        """First the earlier truths that these replace, then these."""
        truths = model.after_merges(model.codes(names))
        outcomes = outcomes_of(model.after_merges(self._ring.column("answer", numbers)), truths)
        judged = self._ring.judge(numbers, truths, outcomes == RIGHT)
        self.corrected += judged.corrected
        keys, slots = (self._ring.column(name, numbers) for name in ("key", "slot"))
        if (old := judged.replaces > 0).any():
            flags = judged.replaces[old]
            was = np.where(flags & WAS_RIGHT, RIGHT, MISNAMED)
            columns = numbers[old], keys[old], slots[old], judged.earlier[old], was
            yield Verdicts(model.id, model.current, *columns, flags & COUNTED > 0, [], True)
        if (new := judged.stands).any():
            counted = self._ring.column("judgement", numbers[new]) & COUNTED > 0
            columns = numbers[new], keys[new], slots[new], truths[new], outcomes[new]
            names = names if new.all() else list(compress(names, new.tolist()))
            yield Verdicts(model.id, model.current, *columns, counted, names)


def _claims(truths: Sequence[LateTruth | ResultTruth]) -> tuple[Keys, Ints]:
    keys = keys_of([(truth.source, 1) for truth in truths], [truth.id for truth in truths])
    return keys, np.array([t.number if isinstance(t, ResultTruth) else 0 for t in truths], np.int64)


def _by_name(records: Records) -> Records:
    """Stored records may have other fields, or have them in another order."""
    return records if records.dtype == RECORD else require_fields(records, RECORD)


def _inline_truths(truths: list[Truth | None]) -> tuple[Ints, list[Truth]]:
    """The rows that came with a truth, and those truths."""
    if truths.count(None) == len(truths):
        return np.zeros(0, np.int64), []
    given = [truth for truth in truths if truth is not None]
    if len(given) == len(truths):
        return np.arange(len(given)), given
    return np.flatnonzero([truth is not None for truth in truths]), given
