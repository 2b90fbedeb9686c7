"""Which kept vectors may be further sights of a class that is erased.

They are unknown vectors, so the rule has rejected them once, as it does a poor frame. Where there
is doubt they go: losing a stranger's vector costs less than keeping one that was to be erased.
A whole visit is seldom rejected by mistake, and a journal entry cannot be had again. So those go
only if they are plainly alike.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.core.sampling import evenly
from osnnd.core.types import NONE, Ints, Mask
from osnnd.engine.groups.groups import Groups
from osnnd.engine.groups.pool import LOOSE
from osnnd.model.edits.erasure import Erasure
from osnnd.model.fingerprints import row_fingerprints
from osnnd.model.space import distance_table

_SAMPLE_ROWS = 128
_OF_TO_MODEL = 1.25  # another class may be a little nearer to a poor frame than its own is
_OF_APART, _PLAINLY_OF_APART = 0.85, 0.76


@np.errstate(over="ignore")
def slots_to_erase(groups: Groups, erasure: Erasure) -> tuple[Ints, Ints]:
    """Their slots, and those of the plainly alike.

    Call it before the groups follow the model that lacks the class.
    """
    model, pool, slots = groups.model, groups.pool, groups.pool.slots()
    if not len(slots):
        return slots, slots
    vectors, facts = pool.vectors[slots], pool.facts[slots]
    copies = np.isin(row_fingerprints(vectors), erasure.rows)
    if not erasure.name:
        return slots.compress(copies), slots.compress(copies)
    code = model.code_of.get(erasure.name, NONE)
    its = model.codes == code
    own = [
        model.rows[_sample(np.flatnonzero(its))],
        _sample(vectors[copies]),
        erasure.former_rows(model),
    ]
    if not len(rows := np.concatenate(own)):
        return slots[:0], slots[:0]
    if its.all():  # with no other class, nothing shows that a vector is something else
        limit = model.header.max_distance or 0.0
        return slots, slots.compress(copies | (facts["reach"] <= _OF_TO_MODEL * limit))
    distance = distance_table(model, vectors, rows).min(axis=1)
    nearest = (facts["nearest"] == code) & (code != NONE)
    near = nearest | (distance <= _OF_TO_MODEL * facts["reach"])
    others = model.rows[_sample(np.flatnonzero(~its))]
    apart = max(np.median(distance_table(model, _sample(rows), others)), np.median(distance))
    apart = np.maximum(apart, np.median(distance_table(model, vectors, others), axis=1))
    alike = copies | (near & (distance <= _OF_APART * apart)) | (nearest & facts["accepted"])
    # A group vouches for its members, either way. A loose vector has only its own distance.
    loose = near & (facts["group"] == LOOSE)
    doubtful = alike | loose | _with_most(alike, facts["group"])
    plain = (
        copies | (near & (distance <= _PLAINLY_OF_APART * apart)) | (nearest & facts["accepted"])
    )
    plain |= _with_most(plain, facts["group"])
    is_track = np.array([pool.members[slot].track is not None for slot in slots.tolist()])
    return slots.compress(plain | (doubtful & ~is_track)), slots.compress(plain)


def _sample(rows: NDArray[Any]) -> NDArray[Any]:
    return rows[evenly(len(rows), _SAMPLE_ROWS)]


def _with_most(alike: Mask, numbers: Ints) -> Mask:
    """The members of groups of which half or more are alike."""
    _, group = np.unique(numbers, return_inverse=True)
    most = 2 * np.bincount(group, alike) >= np.bincount(group)
    return np.asarray(most[group] & (numbers != LOOSE))
