"""The groups as a snapshot and the changes after it, found by comparing with what was saved."""

from typing import Any

import msgpack
import numpy as np

from osnnd.engine.groups.groups import Group, Groups

_LONGEST_ON_DISK = 3_600.0  # seconds that a forgotten vector may stay in the saved changes


class GroupChanges:
    """Says what has changed in the groups since `mark_saved`."""

    def __init__(self, groups: Groups, keep_seconds: float) -> None:
        self._groups = groups
        self._longest_on_disk = min(keep_seconds, _LONGEST_ON_DISK)
        self._forgotten_at = np.inf  # of the first vector since the snapshot
        self.mark_saved()

    def changes(self, now: float) -> dict[str, Any] | None:
        """Empty if there is none. None if only a new snapshot will do."""
        pool, classes = self._groups.pool, self._groups.model.header.classes
        if pool is not self._pool or now - self._forgotten_at >= self._longest_on_disk:
            return None
        before, facts = self._facts, pool.facts
        slots = np.flatnonzero(facts != before)
        if not len(slots) and classes == self._classes:
            return {}
        replaced = before["serial"][slots] != facts["serial"][slots]
        forgotten = before["serial"][slots[replaced]]
        if forgotten.any():
            self._forgotten_at = min(self._forgotten_at, now)
        in_use = facts["serial"][slots] > 0
        new = slots[replaced & in_use]
        return {
            "forgotten": forgotten[forgotten > 0],
            "facts": facts[slots[in_use]],
            "serials": facts["serial"][new],
            "vectors": pool.vectors[new],
            "members": [pool.members[slot] for slot in new.tolist()],
            "groups": [
                [number, *group.stored()]
                for number, group in self._groups.by_number.items()
                if _version(group) != self._versions.get(number)
            ],
            **({} if classes == self._classes else {"classes": classes}),
        }

    def mark_saved(self, whole: bool = False) -> None:
        self._pool, self._classes = self._groups.pool, self._groups.model.header.classes
        self._facts = self._pool.facts.copy()
        self._versions = {n: _version(group) for n, group in self._groups.by_number.items()}
        if whole:
            self._forgotten_at = np.inf


def _version(group: Group) -> tuple[str, int, int]:
    """It differs after any change, and is far cheaper than a copy."""
    return group.id, group.size, sum(group.nearby.values())


def with_changes(snapshot: dict[str, Any], changes: list[dict[str, Any]]) -> dict[str, Any]:
    """The snapshot that would have been taken after the changes."""
    if not changes:
        return snapshot
    serials, dtype = snapshot["facts"]["serial"].tolist(), snapshot["facts"].dtype
    members = msgpack.unpackb(snapshot["members"].data)
    sent = dict(zip(serials, zip(members, snapshot["vectors"], strict=True), strict=True))
    facts = dict(zip(serials, snapshot["facts"].tolist(), strict=True))
    groups, classes = {group[0]: group for group in snapshot["groups"]}, snapshot["classes"]
    for step in changes:
        for serial in step["forgotten"].tolist():
            del sent[serial], facts[serial]
        new = zip(step["members"], step["vectors"], strict=True)
        sent.update(zip(step["serials"].tolist(), new, strict=True))
        facts.update(zip(step["facts"]["serial"].tolist(), step["facts"].tolist(), strict=True))
        groups |= {group[0]: group for group in step["groups"]}
        classes = step.get("classes", classes)
    oldest_first = sorted(facts)
    return snapshot | {
        "groups": [groups[number] for number in sorted(groups)],
        "members": np.frombuffer(msgpack.packb([sent[n][0] for n in oldest_first]), np.uint8),
        "vectors": np.array([sent[serial][1] for serial in oldest_first]),
        "facts": np.array([facts[serial] for serial in oldest_first], dtype),
        "classes": classes,
    }
