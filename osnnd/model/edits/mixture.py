"""Whether the vectors of one enrolment are plainly several things.

One thing has parts too, such as a person's visits or the ways to write a digit. So parts count only
if they lie as far apart as different things do, which the model's other classes show, and if there
is a gap between them. With no other class there is nothing to tell that by.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.sampling import evenly
from osnnd.core.types import NONE, Floats, Ints
from osnnd.errors import Refused, listing
from osnnd.model.model import Model
from osnnd.model.space import class_distances, distance_table, points_of

_SAMPLE_ROWS = 300
_OF_USUAL, _DEVIATIONS = 0.5, 3.5  # of the distances from the new vectors to other classes
_LEAST_OF_USUAL, _MORE_FOR_ONE_CLASS = 0.75, 0.12
_VARIED = 0.9
_SMALLEST_PART = 3
_SECOND_SHARE = 0.1  # of the vectors are in other parts than the largest, at the least
_OVERLAP = 0.1  # of the distances within two parts, and of those between them
_MANY_PARTS = 5
_COPIES = 1e-6  # of the largest distance: rows nearer than this say nothing of a width
_PARTS_SHOWN, _ROWS_SHOWN = 5, 4


def parts(model: Model, name: str, vectors: Floats) -> list[Ints]:
    """The places of each part's vectors, largest part first; none if they may be one thing."""
    if not model.code_of.keys() - {name} or len(vectors) < 2 * _SMALLEST_PART:
        return []
    others = np.flatnonzero(model.codes != model.code_of.get(name, NONE))
    sample = vectors[evenly(len(vectors), _SAMPLE_ROWS)]
    outsiders = model.rows[others[evenly(len(others), _SAMPLE_ROWS)]]
    among, outside = np.hsplit(
        distance_table(model, sample, np.r_[sample, outsiders]), [len(sample)]
    )
    if not (unit := among.max()):
        return []
    among = among / unit  # so that no sum overflows
    classes = len(model.code_of.keys() - {name})
    apart = _least_apart(outside / unit, _within_classes(model) / unit, classes)
    if apart >= 1:  # not even the two farthest vectors lie so far apart
        return []
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    tree = linkage(among[np.triu_indices(len(sample), 1)], "average")
    codes = fcluster(tree, apart, "distance") - 1
    if not _are_distinct(_by_size(codes), among):
        return []
    if len(sample) < len(vectors):
        gallery = Gallery(points_of(model, sample), codes, model.header.metric)
        codes = gallery.search(points_of(model, vectors)).code
    return _by_size(codes)


def shown(found: list[Ints], ids: Sequence[str] | None) -> list[dict[str, Any]]:
    """`ids` names the vectors, if they have names."""
    return [
        {"size": len(part), "rows": [ids[row] if ids else row for row in part.tolist()]}
        for part in found
    ]


def refusal(found: list[Ints], name: str, ids: Sequence[str] | None) -> Refused:
    split = shown(found, ids)
    kind = "ids" if ids else "rows"
    told = "; ".join(
        f"{part['size']:,} with the {kind} {listing(map(repr, part['rows']), _ROWS_SHOWN)}"
        for part in split[:_PARTS_SHOWN]
    )
    rest = f"; and {len(split) - _PARTS_SHOWN:,} more" * (len(split) > _PARTS_SHOWN)
    return Refused(
        "mixed",
        f"These vectors are several things, not one class {name!r}. They fall into {len(split):,} "
        f"parts that lie as far apart as classes do: {told}{rest}. Enrol each part by itself; "
        "--dry-run lists them whole. To enrol them together anyway, use --force.",
        {"parts": split},
    )


@np.errstate(over="ignore", invalid="ignore")
def _least_apart(outside: Floats, within: Floats, classes: int) -> float:
    """The mean distance beyond which two parts are different things.

    It is more than a class is wide. Where the distances between things vary much, those within one
    do too, so it rises with their deviation, which few classes understate. Parts need not be
    farther apart than from the nearest class, though, if that is twice a class's width.
    """
    usual = float(np.median(outside))
    varied = _OF_USUAL * usual + _DEVIATIONS * outside.std()
    if not len(within):  # no class shows how wide one may be
        return float(np.fmax(varied, usual))
    width = within.mean() + 2 * within.std()
    if varied > _VARIED * usual:  # a class may then have forms that lie far apart
        width = max(width, within.max())
    least = (_LEAST_OF_USUAL + _MORE_FOR_ONE_CLASS / classes) * usual
    nearest = np.median(outside.min(axis=1))
    return float(np.fmin(max(varied, least, width), max(nearest, 2 * width)))


def _within_classes(model: Model) -> Floats:
    """Distances between two rows of one class. They are many, so rare forms are among them."""
    rows = evenly(len(model.rows), _SAMPLE_ROWS)
    table, codes = distance_table(model, model.rows[rows], model.rows[rows]), model.codes[rows]
    pairs = table[np.triu(codes[:, None] == codes, 1)]
    # Of very many classes, the sample has hardly two rows of one.
    return max(pairs[pairs > _COPIES * table.max()], class_distances(model), key=len)


def _by_size(codes: Ints) -> list[Ints]:
    return sorted((np.flatnonzero(codes == c) for c in np.unique(codes)), key=len, reverse=True)


def _are_distinct(found: list[Ints], among: Floats) -> bool:
    """True for many parts if none has half the vectors, and for few if two have a gap."""
    if len(found) >= _MANY_PARTS and 2 * len(found[0]) < len(among):
        return True
    large = [part for part in found if len(part) >= _SMALLEST_PART]
    if sum(map(len, large[1:])) < _SECOND_SHARE * len(among):
        return False
    return any(_have_gap(a, b, among) for a, b in combinations(large[:_MANY_PARTS], 2))


def _have_gap(a: Ints, b: Ints, among: Floats) -> bool:
    within = np.concatenate([among[np.ix_(p, p)][np.triu_indices(len(p), 1)] for p in (a, b)])
    return bool(np.quantile(within, 1 - _OVERLAP) <= np.quantile(among[np.ix_(a, b)], _OVERLAP))
