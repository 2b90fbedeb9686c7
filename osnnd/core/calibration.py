"""Settle a rule's numbers on the training rows. `OSNN` and `osnnd fit` both do it here."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from osnnd.core import sweep
from osnnd.core.choice import choose
from osnnd.core.holdout import HoldOut, hold_out
from osnnd.core.measures import require_weight
from osnnd.core.reach import far_distance, gate
from osnnd.core.rules import LARGEST, RULES, Rule, RuleName, largest_threshold
from osnnd.core.threshold import DEFAULT_THRESHOLD, Search, search_threshold
from osnnd.core.training import Training
from osnnd.core.types import Floats, Step
from osnnd.core.typical import typical_distances

Source: TypeAlias = Literal["searched", "given", "default"]

_MOST_SWEPT_ROWS = 20_000


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the rule. Raises `ValueError` if that makes no sense."""

    rule: RuleName | Literal["auto"] = "ratio"
    threshold: float | None = None  # None: search for it
    threshold_search: Search = "paper"
    known_weight: float = 0.5
    target_aks: float | None = None
    target_aus: float | None = None
    max_distance: float | Literal["auto"] | None = None

    def __post_init__(self) -> None:
        require_weight(self.known_weight)
        for name, allowed in ("rule", (*RULES, "auto")), ("threshold_search", ("paper", "sweep")):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")
        if not _none_or_within(self.threshold, 0, largest_threshold(self.rule)):
            span = "at least 0" if self.rule == "blend" else "from 0 to 1"
            raise ValueError(f"threshold must be 'auto' or {span}; got {self.threshold!r}.")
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

    @property
    def has_target(self) -> bool:
        return self.target_aks is not None or self.target_aus is not None


@dataclass
class Calibration:
    training: Training
    rule: Rule
    source: Source = "searched"
    search: Search = "paper"
    choice: str | None = None  # what `rule="auto"` chose, and why
    warnings: list[str] = field(default_factory=list)


def calibrate(
    training: Training,
    wishes: Wishes,
    random: np.random.RandomState,
    step: Step = lambda _: None,
    threads: int = 1,
) -> Calibration:
    """Raises `ValueError` if the rows cannot give what is wished."""
    return _Calibrator(training, wishes, random, step, threads).run()


class _Calibrator:
    def __init__(
        self,
        training: Training,
        wishes: Wishes,
        random: np.random.RandomState,
        step: Step,
        threads: int,
    ) -> None:
        self._wishes, self._random, self._step, self._threads = wishes, random, step, threads
        name = "ratio" if wishes.rule == "auto" else wishes.rule
        rule = Rule(name, DEFAULT_THRESHOLD, rivalless=training.classes < 2)
        self._made = Calibration(training, rule, search=wishes.threshold_search)

    def run(self) -> Calibration:
        made, wishes = self._made, self._wishes
        if made.rule.rivalless and wishes.max_distance is None:
            raise ValueError(
                "The rows have only 1 class, but the ratio compares two classes. "
                "Add rows of another class, or set a maximum distance."
            )
        if wishes.rule == "auto":
            self._choose()
        self._settle(
            max_distance=self._max_distance(),
            typical=typical_distances(made.training.gallery, made.rule.name),
            far_distance=far_distance(made.training.gallery, made.training.groups, self._threads),
        )
        threshold = self._threshold()
        self._settle(threshold=threshold)
        return made

    def _settle(self, **numbers: Any) -> None:
        self._made.rule = replace(self._made.rule, **numbers)

    def _choose(self) -> None:
        made, wishes = self._made, self._wishes
        may_whiten = wishes.max_distance in (None, "auto")  # a given one is in the given units
        self._step("Choosing the rule")
        chosen = choose(made.training, wishes.known_weight, may_whiten, self._threads)
        made.training = replace(made.training, whiten=chosen.whiten)
        made.search, made.choice = chosen.search, chosen.reason
        self._settle(name=chosen.rule)

    def _max_distance(self) -> float | None:
        made, wished = self._made, self._wishes.max_distance
        if wished != "auto":
            if made.rule.rivalless and self._wishes.has_target:
                raise ValueError("With one class, a target sets the maximum distance. Give 'auto'.")
            return None if wished is None else float(wished)
        if obstacle := made.training.obstacle(needs_unknown=False):
            raise ValueError(f"The maximum distance cannot be found: {obstacle}. Give a number.")
        if made.rule.rivalless and (self._wishes.has_target or made.training.unknowns is not None):
            held = self._held_out()
            return self._swept(held.known.found.distance, held.unknown.found.distance, LARGEST)
        return gate(self._held_out().known.found.distance, made.rule.rivalless)

    def _threshold(self) -> float:
        made, wishes, training = self._made, self._wishes, self._made.training
        if wishes.threshold is not None:
            made.source = "given"
            return float(wishes.threshold)
        if made.rule.rivalless:
            return self._default(DEFAULT_THRESHOLD, "ratio")
        if made.rule.name == "cv" and not wishes.has_target:
            return self._default(1.0, "cv")
        if not wishes.has_target and (obstacle := training.obstacle()):
            using = f"{'the ratio rule at ' * (made.rule.name == 'blend')}{DEFAULT_THRESHOLD}"
            made.warnings.append(f"The threshold was not searched: {obstacle}. Using {using}.")
            return self._default(DEFAULT_THRESHOLD, made.rule.name)
        if wishes.has_target or made.rule.name == "blend" or training.unknowns is not None:
            made.search = "sweep"
        if made.search == "paper":
            progress = self._step("Searching the threshold")
            trial = training.gallery, wishes.known_weight, self._random
            return search_threshold(*trial, progress, self._threads, training.groups)
        # As in the paper, the variants take the plain rule's threshold; but a target must hold.
        rule = made.rule if wishes.has_target else replace(made.rule, typical=None)
        return self._swept(*self._held_out().hurdles(rule), largest_threshold(rule.name))

    def _default(self, threshold: float, name: RuleName) -> float:
        self._made.source = "default"
        self._settle(name="ratio" if name == "blend" else name)  # no default suits every unit
        return threshold

    def _held_out(self) -> HoldOut:
        made, progress = self._made, self._step("Holding out each row and class")
        return hold_out(made.training, made.rule, _MOST_SWEPT_ROWS, progress, self._threads)

    def _swept(self, known: Floats, unknown: Floats, largest: float) -> float:
        aks, aus = self._wishes.target_aks, self._wishes.target_aus
        if (aus is None and not len(known)) or (aks is None and not len(unknown)):
            obstacle = self._made.training.obstacle(aus is None, aks is None)
            obstacle = obstacle or "no rival is left when a group is held out"
            raise ValueError(
                f"The threshold cannot be searched: {obstacle}. "
                "Add rows or examples of unknowns, or give a threshold."
            )
        if aks is not None:
            self._warn_if_few(len(known), aks)
            return sweep.threshold_for_aks(known, aks)
        if aus is not None:
            self._warn_if_few(len(unknown), aus)
            return sweep.threshold_for_aus(unknown, aus, largest)
        return sweep.best_threshold(known, unknown, self._wishes.known_weight)

    def _warn_if_few(self, samples: int, target: float) -> None:
        if samples < (needed := sweep.samples_needed(target)):
            self._made.warnings.append(
                f"{samples:,} held-out samples cannot vouch for a target of {target:g}, which "
                f"takes {needed:,}. The threshold makes no error on those that it can."
            )


def _none_or_within(value: Any, low: float, high: float) -> bool:
    return value is None or (isinstance(value, Real) and low <= float(value) <= high)
