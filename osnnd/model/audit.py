"""Find rows that look misfiled, and pairs of classes that look like one.

Each row is held out, and compared with the nearest row of its own class and of any other.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.sampling import evenly
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.types import NONE, Floats, Ints, Progress
from osnnd.model.alike_classes import Pair, alike_pairs
from osnnd.model.edits.rows import describe_rows
from osnnd.model.held_out import leave_out
from osnnd.model.learning import without_negatives
from osnnd.model.model import Model
from osnnd.model.segment import Origin

_FEWEST_CHECKED = 256
_MOST_SUSPECTS = 20_000
_GRAVE_TIMES = 2.0  # as far from its own class as from another
_GRAVE_SHARE = 0.002  # large public sets have fewer such rows


class Misfiled(NamedTuple):
    """Rows that are nearer to another class than to their own, worst first."""

    rows: Ints
    other_rows: Ints
    distances: Floats  # to that row of another class
    own_distances: Floats

    def take(self, chosen: Ints | slice) -> "Misfiled":
        rows, other_rows, distances, own = self
        return Misfiled(rows[chosen], other_rows[chosen], distances[chosen], own[chosen])


@dataclass(frozen=True)
class Findings:
    """What an audit found among the rows that it checked."""

    checked: int
    misfiled: Misfiled
    pairs: list[Pair]


def audit(
    model: Model, work: float = math.inf, progress: Progress | None = None, threads: int = 1
) -> Findings:
    """Check as many rows as `work`, in multiplications, allows. Enrolled rows come first."""
    rows = _rows_to_check(model, work)
    excluded = leave_out(model, rows)
    found = model.gallery.search(model.gallery.rows[rows], excluded, progress, threads)
    is_own = found.code == model.codes[rows]
    other_rows = np.where(is_own, found.other_row, found.row)
    other = np.where(is_own, found.other_distance, found.distance)
    own = np.where(is_own, found.distance, np.nan)
    suspects = np.flatnonzero(~is_own & (found.row != NONE))
    suspects = suspects[evenly(len(suspects), _MOST_SUSPECTS)]
    own[suspects] = _own_distances(model, found.take(suspects), excluded.take(suspects))

    misfiled = Misfiled(rows, other_rows, other, own)
    suspects = suspects[own[suspects] > other[suspects]]
    misfiled = _without_victims(model, _worst_first(misfiled, suspects), threads)
    judged = (other_rows != NONE) & ~np.isnan(own)
    with np.errstate(invalid="ignore", divide="ignore"):
        nearness = np.fmin(own[judged] / other[judged], 1)
    codes = model.codes[rows[judged]], model.codes[other_rows[judged]]
    return Findings(len(rows), misfiled, alike_pairs(model, *codes, nearness))


def audit_report(
    model: Model,
    limit: int,
    work: float = math.inf,
    progress: Progress | None = None,
    threads: int = 1,
) -> dict[str, Any]:
    """The findings as `audit` replies with them."""
    model_id, model = model.id, without_negatives(model)
    findings, classes = audit(model, work, progress, threads), model.header.classes
    rows, others, distances, own = findings.misfiled.take(slice(limit))
    columns = model.codes[others], model.ids_of(others), distances, own
    return {
        "model": model_id,
        "total": model.header.rows,
        "checked": findings.checked,
        "suspects": len(findings.misfiled.rows),
        "rows": [
            row
            | {"looks_like": classes[code], "nearest_row_id": nearest}
            | {"distance": distance, "own_distance": own_distance}
            for row, code, nearest, distance, own_distance in zip(
                describe_rows(model, rows), *(column.tolist() for column in columns), strict=False
            )
        ],
        "pairs": [
            {"classes": [classes[code] for code in pair.codes], "likeness": pair.likeness}
            for pair in findings.pairs[:limit]
        ],
    }


def grave_finding(model: Model, findings: Findings) -> str | None:
    """A few words on what is almost surely a mistake, if anything is."""
    classes, misfiled, told = model.header.classes, findings.misfiled, []
    for first, second in [pair.codes for pair in findings.pairs if pair.is_grave][:1]:
        told.append(f"{classes[first]!r} and {classes[second]!r} look like one class")
    count = np.count_nonzero(misfiled.own_distances / _GRAVE_TIMES > misfiled.distances)
    if count > _GRAVE_SHARE * findings.checked:
        told.append(f"{count:,} of {findings.checked:,} rows checked look misfiled")
    return ", and ".join(told) or None


def _rows_to_check(model: Model, work: float) -> Ints:
    count = model.header.rows
    if (affordable := max(_FEWEST_CHECKED, work / max(1, model.gallery.work_a_query))) >= count:
        return np.arange(count)
    latest = np.flatnonzero(model.table.column("origins") != Origin.FITTED)[-int(affordable / 2) :]
    return np.union1d(latest, evenly(count, int(affordable) - len(latest)))


def _own_distances(model: Model, found: Neighbours, excluded: Exclusion) -> Floats:
    """To the nearest row of its own class, for rows whose nearest is of another. NaN if none is."""
    gallery, rows = model.gallery, excluded.row
    codes = model.codes[rows]
    is_second = (found.other_row != NONE) & (model.codes[found.other_row] == codes)
    distances = np.where(is_second, found.other_distance, np.nan)
    wanted = np.unique(codes[~is_second & (gallery.class_sizes[codes] > 1)])
    members = np.flatnonzero(np.isin(model.codes, wanted))
    members = members[np.argsort(model.codes[members], kind="stable")]
    by_class = np.split(members, np.cumsum(gallery.class_sizes[wanted]))
    for code, own in zip(wanted.tolist(), by_class, strict=False):
        its = np.flatnonzero(~is_second & (codes == code))
        groups = None if excluded.groups is None else excluded.groups[own]
        within = excluded.take(its)._replace(row=np.searchsorted(own, rows[its]), groups=groups)
        alone = Gallery(gallery.rows[own], np.zeros(len(own), np.intp), gallery.metric)
        alone.expect_only(len(its))
        distances[its] = alone.search(gallery.rows[rows[its]], within).distance
    return distances


def _worst_first(misfiled: Misfiled, chosen: Ints) -> Misfiled:
    own = misfiled.own_distances[chosen]
    order = chosen[np.lexsort((-own, misfiled.distances[chosen] / own))]
    return misfiled.take(order)


def _without_victims(model: Model, misfiled: Misfiled, threads: int) -> Misfiled:
    """A misfiled row makes its neighbours look misfiled too, so they are judged without it."""
    rank = {row: place for place, row in enumerate(misfiled.rows.tolist())}
    places = [i for i, row in enumerate(misfiled.other_rows.tolist()) if rank.get(row, i) < i]
    victims = np.array(places, np.intp)
    rows = misfiled.rows[victims]
    excluded = Exclusion(misfiled.other_rows[victims], model.codes[rows])
    found = model.gallery.search(model.gallery.rows[rows], excluded, threads=threads)
    misfiled.other_rows[victims], misfiled.distances[victims] = found.row, found.distance
    return _worst_first(misfiled, np.flatnonzero(misfiled.own_distances > misfiled.distances))
