"""The alarms that are on. Each is announced once when it begins and once when it ends."""

from collections.abc import Callable
from typing import Any, TypeAlias

from osnnd.config.schema import Drift

Key: TypeAlias = tuple[str, str | None]
"""A measure, and a source or None for all."""

Findings: TypeAlias = dict[Key, dict[str, Any]]


class Alarms:
    def __init__(self, settings: Drift, now: float) -> None:
        self._settings = settings
        self._on: Findings = {}
        self._listening_since = now

    def active(self) -> list[dict[str, Any]]:
        return list(self._on.values())

    def restore(self, active: list[dict[str, Any]]) -> None:
        self._on = {(alarm["measure"], alarm["source"]): alarm for alarm in active}

    def follow_tests(self, findings: Findings, now: float) -> list[dict[str, Any]]:
        """Returns the alarms that began and ended."""
        return self._follow(findings, now, silence=False)

    def follow_silence(
        self, heard_at: Callable[[str], float | None], listening: bool, now: float
    ) -> list[dict[str, Any]]:
        """While the daemon itself takes no input, a source's silence is not the source's fault."""
        if not listening:
            self._listening_since = now
        findings: Findings = {}
        limit = self._settings.silence_seconds
        for source in self._settings.expect_sources:
            heard, alarm = heard_at(source), self._on.get(("silence", source))
            quiet = now - max(heard or 0, self._listening_since)
            if quiet > limit or (alarm and (heard is None or heard < alarm["since"])):
                findings["silence", source] = {"value": quiet, "baseline": limit, "test": "timer"}
        return self._follow(findings, now, silence=True)

    def _follow(self, findings: Findings, now: float, silence: bool) -> list[dict[str, Any]]:
        ended = [
            key for key in self._on if (key[0] == "silence") == silence and key not in findings
        ]
        news = [{"kind": "clear", **self._on.pop(key)} for key in ended]
        for (measure, source), figures in findings.items():
            if (measure, source) not in self._on:
                alarm = {"measure": measure, "source": source, **figures, "since": now}
                alarm["estimate"] = measure == "unknown_share"
                self._on[measure, source] = alarm
                news.append({"kind": "alarm", **alarm})
        return news
