"""Running totals since the daemon started."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Counts:
    received: int = 0
    classified: int = 0
    unknown: int = 0
    dropped: int = 0
    invalid_rows: int = 0
    shadow_only: int = 0
    dropped_feedback: int = 0
    missed: int = 0  # messages, by the gaps in each source's `seq`
    invalid_by_code: Counter[str] = field(default_factory=Counter)  # messages and single rows

    @property
    def queued(self) -> int:
        """Every row received ends in exactly one of the four counts."""
        return self.received - self.classified - self.dropped - self.invalid_rows - self.shadow_only
