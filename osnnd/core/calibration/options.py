"""What a user asks of the rule, checked before any work is done."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from osnnd.core.calibration.paper_search import Search
from osnnd.core.measures import require_weight
from osnnd.core.rules import RULES
from osnnd.core.types import LARGEST


@dataclass(frozen=True)
class CalibrationOptions:
    """The options of a fit. A value out of range, or a contradiction, raises `ValueError`."""

    rule: str = "ratio"  # a key of `RULES`, or "auto"
    threshold: float | None = None  # None: search for it
    threshold_search: Search | Literal["auto"] = "auto"
    known_weight: float = 0.5
    target_aks: float | None = None
    target_aus: float | None = None
    max_distance: float | Literal["auto"] | None = None

    def __post_init__(self) -> None:
        require_weight(self.known_weight)
        searches = "auto", "paper", "sweep"
        for name, allowed in ("rule", (*RULES, "auto")), ("threshold_search", searches):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")
        if self.max_distance != "auto" and not _none_or_within(self.max_distance, 0, LARGEST):
            raise ValueError(
                f"max_distance must be 'auto' or at least 0; got {self.max_distance!r}."
            )
        for name, target in ("target_aks", self.target_aks), ("target_aus", self.target_aus):
            if not _none_or_within(target, math.ulp(0), math.nextafter(1, 0)):
                raise ValueError(f"{name} must be above 0 and below 1; got {target!r}.")
        if [self.threshold, self.target_aks, self.target_aus].count(None) < 2:
            raise ValueError("A threshold and each target all set the threshold. Give only one.")
        if self.rule == "auto" and self.threshold is not None:
            raise ValueError(
                "A threshold suits only one rule. Name the rule, or give no threshold."
            )
        if self.threshold is not None:
            RULES[self.rule].check_threshold(self.rule, self.threshold)

    @property
    def has_target(self) -> bool:
        return self.target_aks is not None or self.target_aus is not None


def _none_or_within(value: Any, low: float, high: float) -> bool:
    return value is None or (isinstance(value, Real) and low <= float(value) <= high)
