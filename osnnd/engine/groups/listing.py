"""The groups as an operator sees them."""

from collections import Counter
from typing import Any

import numpy as np

from osnnd.core.types import NONE, Ints
from osnnd.engine.groups.groups import Groups
from osnnd.wire.events import member_map

_NEARBY_SHOWN = 5


def listing(groups: Groups) -> list[dict[str, Any]]:
    """Largest first."""
    members, entries = groups.members(), []
    for group in sorted(groups.by_number.values(), key=lambda group: -group.size):
        nearest, is_that_class = _nearest_class(groups, members[group.id])
        nearby = [other for other, _ in Counter(group.nearby).most_common() if other in members]
        entries.append(
            {
                "group": group.id,
                "size": group.size,
                "first_seen": group.first_seen,
                "last_seen": group.last_seen,
                "nearest": nearest,
                "probably_known": is_that_class,
                "nearby": nearby[:_NEARBY_SHOWN],
                "members": [member_map(*groups.pool.members[s]) for s in members[group.id]],
            }
        )
    return entries


def _nearest_class(groups: Groups, slots: Ints) -> tuple[str | None, bool]:
    """The class that most members are nearest to, and whether the model accepts most as that."""
    facts = groups.pool.facts[slots]
    if not len(codes := facts["nearest"][facts["nearest"] != NONE]):
        return None, False
    code = np.bincount(codes).argmax()
    accepted = np.count_nonzero((facts["nearest"] == code) & facts["accepted"])
    return groups.model.header.classes[code], bool(2 * accepted > len(slots))
