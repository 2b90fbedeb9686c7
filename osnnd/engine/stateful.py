"""The parts of the engine that are saved as a snapshot and the changes after it."""

from typing import Any, Protocol

from osnnd.engine.drift.monitor import Monitor
from osnnd.engine.groups.checkpoint import GroupChanges, with_changes
from osnnd.engine.groups.groups import Groups
from osnnd.errors import Refused


class Stateful(Protocol):
    """What it returns shares nothing with the live state, so another thread may write it."""

    def snapshot(self) -> dict[str, Any]: ...

    def changes(self, now: float) -> dict[str, Any] | None:
        """Since `mark_saved`. Empty if there is none; None if only a new snapshot will do."""

    def mark_saved(self, whole: bool) -> None: ...

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        """Take a snapshot and its later changes, before any input."""


class StatefulResults:
    """The results that wait for truth."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def snapshot(self) -> dict[str, Any]:
        return self._monitor.recent.snapshot()

    def changes(self, now: float) -> dict[str, Any]:
        return self._monitor.recent.changes()

    def mark_saved(self, whole: bool) -> None:
        self._monitor.recent.mark_saved()

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        self._monitor.restore_pending(saved)


class StatefulGroups(GroupChanges):
    """The kept unknown vectors and their groups."""

    def __init__(self, groups: Groups, keep_seconds: float, monitor: Monitor) -> None:
        super().__init__(groups, keep_seconds)
        self._monitor = monitor

    def snapshot(self) -> dict[str, Any]:
        return self._groups.snapshot() | {"erasures": self._monitor.erased.checksum}

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        erasures = self._monitor.erased.checksum
        if saved[0].get("erasures", erasures) != erasures:
            raise Refused(
                "storage",
                "The groups were saved before the last erasure and may hold that class, so they "
                "were dropped.",
            )
        self._groups.restore(with_changes(saved[0], saved[1:]), now)
