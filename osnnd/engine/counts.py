"""Running totals since the daemon started."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Counts:
    """Every row received ends as classified, dropped, invalid or for the shadow only."""

    received: int = 0
    classified: int = 0
    unknown: int = 0
    dropped: int = 0
    invalid_rows: int = 0
    shadow_only: int = 0
    dropped_feedback: int = 0
    missed: int = 0  # messages, by the gaps in each source's `seq`
    invalid_by_code: Counter[str] = field(default_factory=Counter)  # messages and single rows
    requests: int = 0
    requests_dropped: Counter[str] = field(default_factory=Counter)  # by reason

    def report(self) -> dict[str, Any]:
        ended = self.classified + self.dropped + self.invalid_rows + self.shadow_only
        invalid = self.invalid_by_code.total()
        return {**vars(self), "invalid": invalid, "queued": self.received - ended}
