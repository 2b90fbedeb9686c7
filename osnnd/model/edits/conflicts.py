"""What an enrolment would do to the other classes.

The rule rejects whatever lies between two classes. So one person under two names, or one misfiled
sample, can ruin a class. There are two signs of that: the class's own rows, each held out in turn,
are no longer recognised; or many of the new rows lie inside it, where each one does some harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from osnnd.core.sampling import evenly
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.types import NONE, Ints, Mask
from osnnd.errors import Refused, listing
from osnnd.model.fingerprints import row_fingerprints
from osnnd.model.model import Model
from osnnd.model.space import class_spread

_HARMFUL_LOSS, _FEWEST_LOST = 1 / 3, 2
_HARMFUL_INSIDE = 0.4
_USUAL_SHARE = 0.9  # of a class's rows have a neighbour within its usual distance
_ACCEPTED_RADIUS = 1.5  # times that, within which a row that it accepts is inside it
_FEW_ROWS = 20  # fewer fall short of their class's extent, by about one gap between them

_MOST_CLASSES = 8
_WORK = 4e9  # multiplications, for the new rows and again for the old: a fraction of a second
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
        affordable = int(_WORK / after.gallery.work_a_query / 2)
        self._rows_a_class = int(np.clip(affordable / _MOST_CLASSES, 24, 200))
        added = len(after.rows) - len(before.rows)
        self._places = evenly(added, int(np.clip(affordable, 64, 2_000)))
        rows = len(before.rows) + self._places
        self._found = before.search(after.rows[rows])
        # A lone class's estimated limit ends with the second class, so it shows nothing here.
        self._accepted = (before.decide(self._found) != NONE) & (
            not before.header.max_distance_estimated
        )
        self._stand_alone = _recognised(after, rows, _held_out(after, rows))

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
        return [c for c in ranked if c != own and nearest[c] + second[c]][:_MOST_CLASSES]

    def effect_on(self, code: int) -> Effect:
        before, after, found = self._before, self._after, self._found
        rows = np.flatnonzero(before.codes == code)
        has_distinct_rows = bool((before.rows[rows] != before.rows[rows[0]]).any())
        rows = rows[evenly(len(rows), self._rows_a_class)]
        held = _held_out(before, rows)
        usual = self._usual_distance(code, held)
        extent = usual * (1 + 1 / len(rows) if len(rows) < _FEW_ROWS else 1)
        its = found.code == code
        inside = its & (
            (self._accepted & (found.distance <= _ACCEPTED_RADIUS * usual))
            | (~self._stand_alone & (found.distance <= extent))
        )
        # A lone class has nothing to be confused with yet, so none of its rows is lost so far.
        was = held.code == code if before.rule.single_class else _recognised(before, rows, held)
        stays = _recognised(after, rows, _held_out(after, rows))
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


def _held_out(model: Model, rows: Ints) -> Neighbours:
    """Each row's neighbours outside its group. Without groups, its copies are excluded."""
    if (groups := model.groups) is None:
        groups = np.arange(len(model.rows))
        classmates = np.flatnonzero(np.isin(model.codes, model.codes[rows]))
        fingerprints = row_fingerprints(model.rows[classmates]) + model.codes[classmates].astype(
            np.uint64
        )
        _, firsts, copy_of = np.unique(fingerprints, return_index=True, return_inverse=True)
        groups[classmates] = classmates[firsts[copy_of]]
    excluded = Exclusion(rows, np.full(len(rows), NONE), groups[rows], groups)
    return model.rule.search(model.gallery, model.scaled(model.rows[rows]), excluded)


def _recognised(model: Model, rows: Ints, held: Neighbours) -> Mask:
    return np.asarray(model.decide(held) == model.codes[rows])
