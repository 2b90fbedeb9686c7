"""The windows and tests that follow one model, for all sources together and for each."""

from collections import OrderedDict
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.calibration.holdout import RATIO_BINS, ratio_bins
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Ints, Mask
from osnnd.engine.drift.accuracy import Accuracy
from osnnd.engine.drift.alarms import Finding, Findings
from osnnd.engine.drift.class_losses import ClassLosses
from osnnd.engine.drift.cusum import Cusum, Test
from osnnd.engine.drift.episodes import Episodes
from osnnd.engine.drift.unknown_share import UnknownShare
from osnnd.engine.drift.windows import ALL, Windows
from osnnd.engine.feedback.ring import Records
from osnnd.engine.feedback.verdicts import Verdicts
from osnnd.engine.input.block import Part
from osnnd.limits import MAX_WATCHED_SOURCES
from osnnd.model import Model

_SLOTS = 1 + MAX_WATCHED_SOURCES
_IDLE_SECONDS = 3_600  # at the least, before a source gives up its slot
# `expected` comes from training rows, which flatter a model, so only a wide gap is an alarm.
_UNDER_EXPECTED = 0.25
_PRECEDENCE = ("expected", "floor", "baseline")  # an alarm shows the last of its tests that object


class Detectors:
    """Follows a model from the time that it is loaded, through any live edits."""

    def __init__(self, config: Config, model: Model, first_number: int) -> None:
        self.first_number = first_number
        """Truth about earlier results is not for these windows."""
        self.changed = False
        """Set when a test has something new to say."""
        self._accuracy = Accuracy(_SLOTS, config.drift.window_truths)
        self._losses = ClassLosses(model.base.header.classes, config.drift.window_truths)
        self._ratios = Windows(_SLOTS, config.drift.window_vectors, RATIO_BINS)
        self._episodes: Episodes | None = None
        self._adopt(model)
        self._sources: OrderedDict[str, tuple[int, float]] = OrderedDict()  # slot, last heard
        # A slot is not handed on while truth about its last source could still come.
        self._idle_seconds = max(_IDLE_SECONDS, config.feedback.keep_seconds)
        floors = {"aks": config.drift.min_aks, "aus": config.drift.min_aus}
        self._tests = {
            (measure, "floor"): Cusum(_SLOTS, Test(fall=0.05, limit=10.0, floor=floor))
            for measure, floor in floors.items()
            if floor
        }
        self._holds_to_expected = True
        self._learn_baselines()

    def rebaseline(self) -> None:
        """Take what comes next as normal, even if it is far below what the fit expected."""
        self._holds_to_expected = False
        self._learn_baselines()

    def _learn_baselines(self) -> None:
        tests = {"aks": Test(), "aus": Test(), "ratio": Test(learns_cut=True)}
        if self._estimator.follows_rejections:
            tests["unknown_share"] = Test()
        self._tests |= {(measure, "baseline"): Cusum(_SLOTS, t) for measure, t in tests.items()}
        self._follow_expected()
        self.changed = True

    def _follow_expected(self) -> None:
        """A baseline is learnt from the stream, so it cannot show a model that began badly."""
        for measure, expected in self._model.header.expected:
            key, floor = (measure, "expected"), (expected or 0) - _UNDER_EXPECTED
            if not self._holds_to_expected or floor < _UNDER_EXPECTED:
                self._tests.pop(key, None)
            elif key in self._tests:
                self._tests[key].move_floor(floor)
            else:
                self._tests[key] = Cusum(_SLOTS, Test(fall=0.1, floor=floor))

    def follow_edit(self, model: Model, renamed: Mapping[str, str]) -> None:
        """The windows and baselines carry on."""
        self._losses.follow_edit(model.base.header.classes, renamed)
        self._adopt(model)
        self._follow_expected()
        if self._estimator.follows_rejections:
            self._tests.setdefault(("unknown_share", "baseline"), Cusum(_SLOTS, Test()))
        else:
            self._tests.pop(("unknown_share", "baseline"), None)
        self.changed = True

    def observe(
        self, part: Part, found: Neighbours, results: Records, first_number: int, now: float
    ) -> None:
        """Take new results, and mark each with its slot and its episode."""
        slots = np.empty(len(part), np.uint8)
        end = 0
        for source, size in part.runs:
            slots[end : end + size] = self._slot(source, now)
            end += size
        numbers = np.arange(first_number, first_number + len(part))
        results["slot"], results["episode"] = slots, numbers
        if self._episodes:
            other = results["other_distance"]
            results["episode"] = self._episodes.of(part.x, slots, other, first_number)
        if part.episodes:  # a track is one episode, so there is no need to guess
            tracked = np.array(part.episodes)
            results["episode"] = np.where(tracked, tracked, results["episode"])
        if not self._episodes:
            return
        bins = ratio_bins(results["ratio"])
        self._ratios.add(slots, bins)
        fresh, rejected = results["episode"] == numbers, results["answer"] == NONE
        if self._model.unlearnt:
            bins, rejected = _beyond_what_was_learnt(self._model, found, rejected)
        for slot, since in self._episodes.found_in_runs(first_number):
            fresh &= (slots != slot) | (numbers >= since)
            self._relearn(slot)
        self._test("ratio", slots[fresh], bins[fresh])
        self._test("unknown_share", slots[fresh], rejected[fresh].astype(int))

    def judge(self, verdicts: Verdicts) -> None:
        ours = verdicts.numbers >= self.first_number
        self._accuracy.follow(verdicts, ours)
        self._losses.add(verdicts, ours)
        if not (self._episodes or self._model.header.max_distance is not None):
            return  # while every answer must be unknown, none is a baseline
        for measure, kind in (("aks", verdicts.truths >= 0), ("aus", verdicts.truths < 0)):
            rows = ours & kind & verdicts.counted
            self._test(measure, verdicts.slots[rows], verdicts.outcomes[rows], verdicts.withdrawn)

    def findings(self) -> Findings:
        """What the tests object to. A lone source's would only repeat those for all."""
        names: dict[int, str | None] = {ALL: None}
        if len(self._sources) > 1:
            names |= {slot: source for source, (slot, _) in self._sources.items()}
        found: Findings = {}
        for measure, kind in sorted(self._tests, key=lambda key: _PRECEDENCE.index(key[1])):
            for slot, value, baseline in self._tests[measure, kind].alarms():
                if slot in names:
                    baseline += _UNDER_EXPECTED * (kind == "expected")
                    value, baseline = self._shown(measure, value), self._shown(measure, baseline)
                    found[measure, names[slot]] = Finding(value, baseline, kind)
        return found

    def report(self) -> dict[str, Any]:
        learnt = {m: t.baseline() for (m, kind), t in self._tests.items() if kind == "baseline"}
        return {
            **self.figures(),
            "estimates": ["unknown_share"],
            "baselines": {m: b if b is None else self._shown(m, b) for m, b in learnt.items()},
            "worst_classes": self._losses.worst(),
            "sources": {name: self.figures(slot) for name, (slot, _) in self._sources.items()},
        }

    def figures(self, slot: int = ALL) -> dict[str, Any]:
        ratios = self._ratios.tally[slot]
        return {
            **self._accuracy.figures(slot),
            "unknown_share": self._estimator.from_ratios(ratios),
            "vectors": int(ratios.sum()),
        }

    def snapshot(self) -> dict[str, Any]:
        parts = {name: part.snapshot() for name, part in self._parts().items()}
        return {
            "model": self._model.base.id,
            "sources": list(self._sources.items()),
            "parts": parts,
            "holds_to_expected": self._holds_to_expected,
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._sources.update((name, (slot, at)) for name, (slot, at) in snapshot["sources"])
        self._holds_to_expected = snapshot.get("holds_to_expected", True)
        self._follow_expected()
        for name, part in self._parts().items():
            # After a crash, the snapshot may be from before an edit, and number other classes.
            if name in snapshot["parts"] and (
                name != "classes" or snapshot["model"] == self._model.base.id
            ):
                part.restore(snapshot["parts"][name])

    def _relearn(self, slot: int) -> None:
        """A source's first frames were each counted, which would spoil a baseline for good."""
        for measure, its in product(("ratio", "unknown_share"), (ALL, slot)):
            if (test := self._tests.get((measure, "baseline"))) and test.is_young(its):
                test.forget(its)

    def _adopt(self, model: Model) -> None:
        self._model = model
        self._estimator = UnknownShare(model)
        # With fewer than two classes there is no ratio, so nothing to follow without truth.
        earlier = self._episodes
        self._episodes = Episodes(model, _SLOTS) if len(model.header.classes) > 1 else None
        if earlier and self._episodes:
            self._episodes.restore(earlier.snapshot())

    def _parts(self) -> dict[str, Windows | Cusum | Episodes]:
        return {**self._parts_with_slots(), "classes": self._losses.window}

    def _parts_with_slots(self) -> dict[str, Windows | Cusum | Episodes]:
        tests = {" ".join(name): test for name, test in self._tests.items()}
        episodes = {"episodes": self._episodes} if self._episodes else {}
        return {**tests, **self._accuracy.windows, "ratios": self._ratios, **episodes}

    def _test(self, measure: str, slots: Ints, values: Ints, withdraw: bool = False) -> None:
        for kind in _PRECEDENCE:
            if (test := self._tests.get((measure, kind))) and withdraw:
                test.withdraw(slots, values)
            elif test:
                self.changed |= test.add(slots, values)

    def _shown(self, measure: str, good_share: float) -> float:
        """A test's share of good values, in the terms of its measure."""
        if measure == "unknown_share":
            return self._estimator.from_accepted(good_share)
        return 1 - good_share if measure == "ratio" else good_share

    def _slot(self, source: str, now: float) -> int:
        if known := self._sources.pop(source, None):
            slot = known[0]
        elif len(self._sources) < MAX_WATCHED_SOURCES:
            slot = len(self._sources) + 1
        else:
            idlest, (slot, heard_at) = next(iter(self._sources.items()))
            if now - heard_at <= self._idle_seconds:
                return ALL
            del self._sources[idlest]
            for part in self._parts_with_slots().values():
                part.forget(slot)
            self.changed = True
        self._sources[source] = slot, now
        return slot


def _beyond_what_was_learnt(model: Model, found: Neighbours, rejected: Mask) -> tuple[Ints, Mask]:
    """Ratio bins and rejections, without what a negative or a stricter threshold accounts for.

    Otherwise learning would itself look like drift.
    """
    ratios, is_negative = found.ratio.copy(), found.other_distance < found.distance
    ratios[is_negative] = found.other_distance[is_negative] / found.distance[is_negative]
    is_beyond = model.rule.critical_thresholds(found) > model.base.rule.threshold
    return ratio_bins(ratios), rejected & is_beyond & ~is_negative
