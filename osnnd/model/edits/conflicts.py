"""What an enrolment would do to the other classes.

The rule rejects whatever lies between two classes. So one person under two names, or one misfiled
sample, can ruin a class. There are two signs of that: the class's own rows, each held out in turn,
are no longer recognised; or many of the new rows lie inside it, where each one does some harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from osnnd.core.sampling import evenly
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Ints, Mask
from osnnd.errors import Refused, listing
from osnnd.model.held_out import held_out
from osnnd.model.model import Model
from osnnd.model.space import class_spread, distance_table

_HARMFUL_LOSS, _FEWEST_LOST = 1 / 3, 2
_HARMFUL_INSIDE = 0.4
_USUAL_SHARE = 0.9  # of a class's rows have a neighbour within its usual distance
_ACCEPTED_RADIUS = 1.5  # times that, within which a row that it accepts is inside it
_FEW_ROWS = 20  # fewer fall short of their class's extent, by about one gap between them

_MOST_CLASSES = 8
_WORK = 4e9  # multiplications, for the new rows and again for the old: a fraction of a second
_FEWEST_TESTED = 24  # rows of a class
_SCREENED_ROWS = 128
_SCREENED_RATIO = 0.7  # stands for the threshold of a rule whose score is not the ratio
_SUSPECTS_SHOWN = 10


@dataclass(frozen=True)
class Effect:
    """What an enrolment would do to one other class."""

    name: str
    tested: int  # of its rows, each held out in turn
    recognised_before: int
    recognised_after: int
    inside: float  # the share of the new rows that lie inside it
    suspects: list[int]  # places among the new rows: those inside it, or else the nearest
    harmful: bool


def effects(before: Model, after: Model, name: str) -> list[Effect]:
    """For the classes nearest to the rows that `after` adds to the class `name`, worst first."""
    if not set(before.header.classes) - {name}:
        return []
    check = _ConflictCheck(before, after, name)
    found = [check.effect_on(code) for code in check.classes_at_risk()]
    return sorted(
        found, key=lambda e: (not e.harmful, -e.inside, e.recognised_after - e.recognised_before)
    )


def refusal(
    conflicts: Sequence[Effect], name: str, is_new: bool, ids: Sequence[str] | None
) -> Refused:
    """`ids` names the new rows, if they have names."""
    worst, others = conflicts[0], [repr(effect.name) for effect in conflicts[1:]]
    signs = []
    if worst.inside:
        signs.append(f"{worst.inside:.0%} of the new vectors lie inside it")
    if worst.recognised_after < worst.recognised_before:
        signs.append(
            f"of {worst.tested} of its rows, {worst.recognised_after} would be recognised instead "
            f"of {worst.recognised_before}"
        )
    suspects = listing(repr(ids[row]) if ids else f"row {row}" for row in worst.suspects)
    if worst.inside >= _HARMFUL_INSIDE:
        remedy = f"If they are {worst.name!r}, enrol them under that name"
        remedy += "" if is_new else ", or merge the two classes"
    else:
        remedy = f"Leave out what is misfiled{' with --exclude' if ids else ''}; look at {suspects}"
    also = f" It would also harm {listing(others)}." if others else ""
    return Refused(
        "conflict",
        f"Enrolling these as {name!r} would harm the class {worst.name!r}: {', and '.join(signs)}."
        f"{also} {remedy}. To enrol them anyway, use --force.",
    )


class _ConflictCheck:
    """Compares two models on samples of the added rows and of the classes near them."""

    def __init__(self, before: Model, after: Model, name: str) -> None:
        self._before, self._after, self._name = before, after, name
        self._affordable = affordable = int(_WORK / after.gallery.work_a_query / 2)
        self._rows_a_class = int(np.clip(affordable / _MOST_CLASSES, _FEWEST_TESTED, 200))
        added = len(after.rows) - len(before.rows)
        self._places = evenly(added, int(np.clip(affordable, 64, 2_000)))
        rows = len(before.rows) + self._places
        self._new = after.rows[rows]
        self._found = before.search(self._new)
        # A lone class's estimated limit ends with the second class, so it shows nothing here.
        self._accepted = (before.decide(self._found) != NONE) & (
            not before.header.max_distance_estimated
        )
        self._stand_alone = _recognised(after, rows, held_out(after, rows))

    def classes_at_risk(self) -> list[int]:
        """Most at risk are those that accept the new rows, then those that are nearest to them."""
        found, count = self._found, len(self._before.header.classes)
        others = self._before.codes[found.other_row[found.other_row != NONE]]
        accepting, nearest, second = (
            np.bincount(codes, minlength=count)
            for codes in (found.code[self._accepted], found.code, others)
        )
        ranked = np.lexsort((second, nearest, accepting))[::-1].tolist()
        own = self._before.code_of.get(self._name)
        near = [c for c in ranked[: _MOST_CLASSES + 1] if c != own and nearest[c] + second[c]]
        if (most := self._affordable // _FEWEST_TESTED) >= _MOST_CLASSES:
            return near[:_MOST_CLASSES]
        # Each test searches the whole gallery, so a large one tests only what may be harmed.
        may_be_inside = self._accepted | ~self._stand_alone
        risks = {
            code: max(
                np.mean(may_be_inside & (found.code == code)) / _HARMFUL_INSIDE,
                2 * self._likely_loss(code) / _HARMFUL_LOSS,
            )
            for code in near
        }
        riskiest = sorted(near, key=lambda code: -risks[code])[: max(2, most)]
        return [code for code in riskiest if risks[code] >= 1]

    def _likely_loss(self, code: int) -> float:
        """The share of the class that the new rows would confuse, judged within a sample of it.

        A sample's rows lie farther apart than the class's, so this errs on the high side.
        """
        before, rows = self._before, np.flatnonzero(self._before.codes == code)
        sample = before.rows[rows[evenly(len(rows), _SCREENED_ROWS)]]
        table = distance_table(before, sample, np.concatenate([sample, self._new]))
        to_own, to_new = np.hsplit(table, [len(sample)])
        to_own = np.where(to_own > 1e-6 * table.max(), to_own, np.inf)  # not itself, nor a copy
        ratio = before.rule.threshold if before.rule.is_ratio else _SCREENED_RATIO
        is_lost = np.isfinite(to_own.min(axis=1)) & (
            to_own.min(axis=1) > ratio * to_new.min(axis=1)
        )
        return float(is_lost.mean())

    def effect_on(self, code: int) -> Effect:
        before, after, found = self._before, self._after, self._found
        rows = np.flatnonzero(before.codes == code)
        fingerprints = before.table.view("fingerprints")[rows]
        has_distinct_rows = bool((fingerprints != fingerprints[0]).any())
        rows = rows[evenly(len(rows), self._rows_a_class)]
        held = held_out(before, rows)
        usual = self._usual_distance(code, held)
        extent = usual * (1 + 1 / len(rows) if len(rows) < _FEW_ROWS else 1)
        its = found.code == code
        inside = its & (
            (self._accepted & (found.distance <= _ACCEPTED_RADIUS * usual))
            | (~self._stand_alone & (found.distance <= extent))
        )
        # A lone class has nothing to be confused with yet, so none of its rows is lost so far.
        was = held.code == code if before.rule.single_class else _recognised(before, rows, held)
        stays = _recognised(after, rows, held_out(after, rows))
        tested, lost = len(rows) * has_distinct_rows, int(np.count_nonzero(was & ~stays))
        loses_many = lost >= max(_FEWEST_LOST, _HARMFUL_LOSS * tested)
        suspects = np.flatnonzero(inside if inside.any() else its)
        suspects = suspects[np.argsort(found.distance[suspects], kind="stable")[:_SUSPECTS_SHOWN]]
        return Effect(
            before.header.classes[code],
            tested,
            int(np.count_nonzero(was)),
            int(np.count_nonzero(stays)),
            float(inside.mean()),
            self._places[suspects].tolist(),
            bool(loses_many or inside.mean() >= _HARMFUL_INSIDE),
        )

    def _usual_distance(self, code: int, held: Neighbours) -> float:
        """The usual distance between neighbours in the class, or a guess if it has one row."""
        others = self._before.codes[held.other_row]
        to_own = np.where(held.code == code, held.distance, held.other_distance)
        to_own = to_own[(held.code == code) | ((held.other_row != NONE) & (others == code))]
        if len(to_own):
            return float(np.quantile(to_own, _USUAL_SHARE))
        return class_spread(self._before) or float(np.nan_to_num(held.distance).min()) / 4


def _recognised(model: Model, rows: Ints, held: Neighbours) -> Mask:
    return np.asarray(model.decide(held) == model.codes[rows])
