"""The alarms that are on. Each is announced once when it begins and once when it ends.

A condition that keeps returning is one alarm: it ends once the condition has stayed away a while.
"""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple, TypeAlias

from osnnd.config.schema import Drift
from osnnd.wire.events import Alarm, AlarmChanged, AlarmCleared, AlarmRaised

Key: TypeAlias = tuple[str, str | None]
"""A measure, and a source or None for all."""

Change: TypeAlias = tuple[type[AlarmChanged], Alarm]


class Finding(NamedTuple):
    """What a test or a timer objects to."""

    value: float
    baseline: float
    test: str


Findings: TypeAlias = dict[Key, Finding]


class Alarms:
    """Turns what the tests and timers find into news of alarms that begin and end."""

    def __init__(self, settings: Drift, now: float) -> None:
        self._settings = settings
        self._on: dict[Key, Alarm] = {}
        self._away_since: dict[Key, float] = {}  # of alarms that are on
        self._silence_ended: dict[Key, float] = {}
        self._listening_since = now

    def active(self) -> list[dict[str, Any]]:
        return [asdict(alarm) for alarm in self._on.values()]

    def restore(self, active: list[dict[str, Any]]) -> None:
        self._on = {(alarm["measure"], alarm["source"]): Alarm(**alarm) for alarm in active}

    def follow_tests(self, findings: Findings, now: float, new_baselines: bool) -> list[Change]:
        """Under new baselines an earlier alarm means nothing, so it ends at once."""
        news = self._follow(findings, now, silence=False)
        ended = [key for key in self._away_since if new_baselines and key[0] != "silence"]
        return [*(self._end(key, now) for key in ended), *news]

    def follow_silence(
        self, heard_at: Callable[[str], float | None], listening: bool, now: float
    ) -> list[Change]:
        """While the daemon itself takes no input, a source's silence is not the source's fault."""
        if not listening:
            self._listening_since = now
        findings: Findings = {}
        limit = self._settings.silence_seconds
        for source in self._settings.expect_sources:
            heard, alarm = heard_at(source), self._on.get(("silence", source))
            quiet = now - max(heard or 0, self._listening_since)
            if quiet > limit or (alarm and (heard is None or heard < alarm.since)):
                findings["silence", source] = Finding(quiet, limit, "timer")
        return self._follow(findings, now, silence=True)

    def end_overdue(self, now: float) -> list[Change]:
        ended = [key for key, since in self._away_since.items() if now - since >= self._wait(key)]
        return [self._end(key, now) for key in ended]

    def _wait(self, key: Key) -> float:
        """A silence ends with the next vector, unless it came back soon after the last one."""
        if key[0] != "silence":
            return self._settings.clear_seconds
        wait = self._settings.silence_seconds + self._settings.clear_seconds
        came_back = self._on[key].since - self._silence_ended.get(key, -math.inf) < wait
        return wait if came_back else 0.0

    def _end(self, key: Key, now: float) -> Change:
        del self._away_since[key]
        if key[0] == "silence":
            self._silence_ended[key] = now
        return AlarmCleared, self._on.pop(key)

    def _follow(self, findings: Findings, now: float, silence: bool) -> list[Change]:
        for key in self._on:
            if key in findings:
                self._away_since.pop(key, None)
            elif (key[0] == "silence") == silence:
                self._away_since.setdefault(key, now)
        raised = {
            key: Alarm(key[0], key[1], *finding, since=now, estimate=key[0] == "unknown_share")
            for key, finding in findings.items()
            if key not in self._on
        }
        self._on |= raised
        return [(AlarmRaised, alarm) for alarm in raised.values()]
