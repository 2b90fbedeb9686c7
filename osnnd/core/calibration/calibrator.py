"""Settle a rule's numbers on the training rows. `OSNN` and `osnnd fit` both do it here."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from osnnd.core.calibration import sweep
from osnnd.core.calibration.distance_limits import far_distance, max_distance_for
from osnnd.core.calibration.estimate import MOST_CHECKED_ROWS, checked_threshold, estimate_threshold
from osnnd.core.calibration.holdout import HoldOut, hold_out
from osnnd.core.calibration.options import CalibrationOptions
from osnnd.core.calibration.paper_search import DEFAULT_THRESHOLD, Search, search_threshold
from osnnd.core.calibration.rule_choice import choose, keep
from osnnd.core.rules import Rule, make_rule, plain_ratio
from osnnd.core.training import Training
from osnnd.core.transforms import MOST_WHITENED_FEATURES
from osnnd.core.types import LARGEST, NONE, Floats, Step

Source: TypeAlias = Literal["searched", "given", "estimated", "default", "learnt"]

_MOST_SWEPT_ROWS = 20_000
_MOST_ROWS_FOR_A_CHOICE = 10_000  # which holds them out twice: plain and whitened


@dataclass
class Calibration:
    """A rule that is ready to answer, and how its numbers were found."""

    training: Training
    rule: Rule
    source: Source = "searched"
    search: Search = "paper"
    choice: str | None = None  # what `rule="auto"` chose, and why
    held: HoldOut | None = None  # if the search needed one
    warnings: list[str] = field(default_factory=list)


def calibrate(
    training: Training,
    options: CalibrationOptions,
    random: np.random.RandomState,
    step: Step = lambda _: None,
    threads: int = 1,
) -> Calibration:
    """Raises `ValueError` if the rows cannot give what is asked."""
    if training.classes < 2 and options.max_distance is None:
        raise ValueError(
            "The rows have only 1 class, but the ratio compares two classes. "
            "Add rows of another class, or set a maximum distance (--max-distance auto)."
        )
    return _Calibrator(training, options, random, step, threads).run()


class _Calibrator:
    """Chooses the rule, fits it, and then finds its maximum distance and its threshold."""

    def __init__(
        self,
        training: Training,
        options: CalibrationOptions,
        random: np.random.RandomState,
        step: Step,
        threads: int,
    ) -> None:
        self._options, self._random, self._step, self._threads = options, random, step, threads
        name = "ratio" if options.rule == "auto" else options.rule
        rule = make_rule(name, DEFAULT_THRESHOLD, single_class=training.classes < 2)
        search: Search = "sweep" if options.threshold_search == "sweep" else "paper"
        self._result = Calibration(training, rule, search=search)
        # The paper's trial has no place for these, and whitening would have seen its rows.
        self._must_sweep = options.has_target or training.whiten or training.unknowns is not None

    def run(self) -> Calibration:
        result = self._result
        if self._options.rule == "auto":
            self._choose()
        gallery, groups = result.training.gallery, result.training.groups
        self._update_rule(far_distance=far_distance(gallery, groups, self._threads))
        result.rule = result.rule.fit(result.training, lambda: self._held_out().recognised())
        self._update_rule(max_distance=self._max_distance())
        self._update_rule(threshold=self._threshold())
        return result

    def _update_rule(self, **numbers: Any) -> None:
        self._result.rule = replace(self._result.rule, **numbers)

    def _choose(self) -> None:
        result, options, training = self._result, self._options, self._result.training
        if obstacle := training.obstacle() or (result.rule.single_class and "there is one class"):
            result.choice = keep(training, obstacle).reason
            return
        widest = make_rule("local", 0.0)  # what it finds serves the other rules too
        result.held = self._hold_out(training, widest)
        held = {training.whiten: result.held}
        # A maximum distance that was given is in the given units.
        fits = training.given.rows.shape[1] <= MOST_WHITENED_FEATURES
        if not training.whiten and fits and options.max_distance in (None, "auto"):
            held[True] = self._hold_out(replace(training, whiten=True), widest)
        sweeps = self._must_sweep or result.search == "sweep"
        papers = None if sweeps else self._checked(self._papers_threshold)
        chosen = choose(training, held, papers, options.known_weight)
        result.choice = chosen.reason
        if not chosen.is_the_papers:
            result.training = replace(training, whiten=chosen.whiten)
            result.search, result.held = "sweep", held[chosen.whiten]
            result.rule = make_rule(chosen.rule, DEFAULT_THRESHOLD)

    def _max_distance(self) -> float | None:
        result, asked = self._result, self._options.max_distance
        if asked != "auto":
            if result.rule.single_class and self._options.has_target:
                raise ValueError("With one class, a target sets the maximum distance. Give 'auto'.")
            return None if asked is None else float(asked)
        if obstacle := result.training.obstacle(needs_unknown=False):
            raise ValueError(f"The maximum distance cannot be found: {obstacle}. Give a number.")
        held = self._held_out()
        if result.rule.single_class and (
            self._options.has_target or result.training.unknowns is not None
        ):
            return self._swept(held.known.found.distance, held.unknown.found.distance, LARGEST)
        return max_distance_for(held.known.found.distance, result.rule.single_class)

    def _threshold(self) -> float:
        result, options = self._result, self._options
        if options.threshold is not None:
            result.source = "given"
            return float(options.threshold)
        if result.rule.single_class:
            return self._estimated()
        if result.rule.default_threshold is not None and not options.has_target:
            result.source = "default"
            return result.rule.default_threshold
        if not options.has_target and (obstacle := result.training.obstacle()):
            rule_note = "the ratio rule at " * (not result.rule.is_ratio)
            estimate = self._estimated()
            result.warnings.append(
                f"The threshold was not searched: {obstacle}. "
                f"Using {rule_note}{estimate:g}, as estimated from the rows."
            )
            return estimate
        if result.search == "paper" and result.rule.is_ratio and not self._must_sweep:
            return self._checked(self._papers_threshold)
        result.search = "sweep"
        # Without a target, the paper's variants take the threshold of the plain rule.
        is_plain = result.rule.is_ratio and not options.has_target
        rule = plain_ratio(result.rule) if is_plain else result.rule
        swept = self._swept(*self._held_out().critical_thresholds(rule), rule.largest_threshold())
        return self._checked(swept) if is_plain else swept

    def _estimated(self) -> float:
        result = self._result
        result.source = "estimated"
        if not result.rule.is_ratio:
            result.rule = plain_ratio(result.rule)
        if result.rule.single_class:
            return DEFAULT_THRESHOLD
        return estimate_threshold(self._held_out(), result.training.classes)

    def _checked(self, searched: float) -> float:
        training, options = self._result.training, self._options
        if options.threshold_search == "paper" or len(training.given.rows) > MOST_CHECKED_ROWS:
            return searched
        rule = replace(plain_ratio(self._result.rule), threshold=searched)
        exact = options.threshold_search == "sweep"
        return checked_threshold(
            self._held_out(), rule, training.classes, options.known_weight, exact
        )

    @cached_property
    def _papers_threshold(self) -> float:
        training, progress = self._result.training, self._step("Searching the threshold")
        trial = training.gallery, self._options.known_weight, self._random
        return search_threshold(*trial, progress, self._threads, training.groups)

    def _held_out(self) -> HoldOut:
        result = self._result
        result.held = result.held or self._hold_out(result.training, result.rule)
        return result.held

    def _hold_out(self, training: Training, rule: Rule) -> HoldOut:
        progress = self._step(f"Holding out rows and classes{', whitened' * training.whiten}")
        only_chooses = self._options.rule == "auto" and not self._options.has_target
        most = _MOST_ROWS_FOR_A_CHOICE if only_chooses else _MOST_SWEPT_ROWS
        return hold_out(training, rule, most, progress, self._threads)

    def _swept(self, known: Floats, unknown: Floats, largest: float) -> float:
        aks, aus = self._options.target_aks, self._options.target_aus
        if (aus is None and not len(known)) or (aks is None and not len(unknown)):
            obstacle = self._result.training.obstacle(aus is None, aks is None)
            obstacle = obstacle or "no other class is left when a group is held out"
            raise ValueError(
                f"The threshold cannot be searched: {obstacle}. "
                "Add rows or examples of unknowns, or give a threshold."
            )
        training, held = self._result.training, self._held_out()
        if aks is not None:
            _require_enough(len(known), aks, "rows")
            return sweep.threshold_for_aks(known, held.known.units(training.groups), aks)
        if aus is not None:
            all_real = (held.unknown.rows == NONE).all()
            _require_enough(len(unknown), aus, "examples of unknowns" if all_real else "rows")
            if all_real:
                return min(sweep.threshold_for_aus(unknown, held.unknown.units(None), aus), largest)
            units = held.unknown.units(training.given.codes)
            return min(
                sweep.threshold_for_new_classes(known, unknown, units, aus, training.classes),
                largest,
            )
        return sweep.best_threshold(known, unknown, self._options.known_weight)


def _require_enough(samples: int, target: float, kind: str) -> None:
    if samples >= (needed := sweep.samples_needed(target)):
        return
    if needed > _MOST_SWEPT_ROWS:
        raise ValueError(
            f"A target of {target} takes {needed:,} {kind} to vouch for, and at most "
            f"{_MOST_SWEPT_ROWS:,} are held out. Ask for less, or give a threshold."
        )
    raise ValueError(
        f"A target of {target} takes {needed:,} {kind} to vouch for, and only {samples:,} can be "
        f"held out. Add {needed - samples:,} more, ask for less, or give a threshold."
    )
