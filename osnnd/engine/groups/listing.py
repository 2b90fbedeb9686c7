"""The groups as an operator sees them."""

from collections import Counter
from typing import Any

import numpy as np

from osnnd.core.types import NONE, Ints
from osnnd.engine.groups.groups import Groups
from osnnd.engine.groups.pool import Pool
from osnnd.wire.commands import Groups as GroupsRequest
from osnnd.wire.events import member_map

_NEARBY_SHOWN = _SOURCES_SHOWN = 5


def listing(groups: Groups, request: GroupsRequest) -> list[dict[str, Any]]:
    """Largest first."""
    members, entries = groups.members(), []
    chosen = [group for group in groups.by_number.values() if request.group in (None, group.id)]
    for group in sorted(chosen, key=lambda group: -group.size)[request.offset :][: request.limit]:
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
                **_members(groups.pool, members[group.id], request.latest),
            }
        )
    return entries


def _members(pool: Pool, slots: Ints, latest: int | None) -> dict[str, Any]:
    if latest is None:
        return {"members": [member_map(*pool.members[slot]) for slot in slots]}
    shown = slots[-min(latest, len(slots)) :]
    facts = pool.facts[["serial", "time"]][shown].tolist()
    sources = Counter(pool.members[slot].source for slot in slots.tolist())
    return {
        "kept": len(slots),
        "sources": dict(sources.most_common(_SOURCES_SHOWN)),
        "members": [
            member_map(*pool.members[slot]) | {"serial": serial, "seen": seen}
            for slot, (serial, seen) in zip(shown.tolist(), facts, strict=True)
        ],
    }


def _nearest_class(groups: Groups, slots: Ints) -> tuple[str | None, bool]:
    """The class that most members are nearest to, and whether the model accepts most as that."""
    facts = groups.pool.facts[slots]
    if not len(codes := facts["nearest"][facts["nearest"] != NONE]):
        return None, False
    code = np.bincount(codes).argmax()
    accepted = np.count_nonzero((facts["nearest"] == code) & facts["accepted"])
    return groups.model.header.classes[code], bool(2 * accepted > len(slots))
