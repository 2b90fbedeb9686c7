"""The windows and tests that follow one model, for all sources together and for each."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from osnnd.config.schema import Config
from osnnd.core.holdout import RATIO_BINS, ratio_bins
from osnnd.core.types import NONE, Ints
from osnnd.engine.block import Part
from osnnd.engine.drift.accuracy import Accuracy, outcomes
from osnnd.engine.drift.alarms import Findings
from osnnd.engine.drift.cusum import Cusum, Test
from osnnd.engine.drift.episodes import Episodes
from osnnd.engine.drift.recent import Verdicts
from osnnd.engine.drift.ring import Records
from osnnd.engine.drift.unknown_share import UnknownShare
from osnnd.engine.drift.windows import ALL, Windows
from osnnd.limits import MAX_WATCHED_SOURCES
from osnnd.model import Model

_SLOTS = 1 + MAX_WATCHED_SOURCES
_IDLE_SECONDS = 3_600  # at the least, before a source gives up its slot


class Watch:
    def __init__(self, config: Config, model: Model, first_number: int) -> None:
        self.first_number = first_number
        """Truth about earlier results is not for these windows."""
        self.changed = False
        """Set when a test has something new to say."""
        self._accuracy = Accuracy(model.about.classes, _SLOTS, config.drift.window_truths)
        self._ratios = Windows(_SLOTS, config.drift.window_vectors, RATIO_BINS)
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
        self.rebaseline()

    def rebaseline(self) -> None:
        tests = {"aks": Test(), "aus": Test(), "ratio": Test(learns_cut=True)}
        if self._estimator.follows_rejections:
            tests["unknown_share"] = Test()
        self._tests |= {(measure, "baseline"): Cusum(_SLOTS, t) for measure, t in tests.items()}
        self.changed = True

    def follow_edit(self, model: Model, renamed: Mapping[str, str]) -> None:
        """The windows and baselines carry on."""
        self._accuracy.reclassify(model.about.classes, renamed)
        self._adopt(model)
        if self._estimator.follows_rejections:
            self._tests.setdefault(("unknown_share", "baseline"), Cusum(_SLOTS, Test()))
        else:
            self._tests.pop(("unknown_share", "baseline"), None)
        self.changed = True

    def observe(self, part: Part, results: Records, first_number: int, now: float) -> None:
        """Take new results, and mark each with its slot and its episode."""
        slots = np.empty(len(part), np.uint8)
        end = 0
        for source, size in part.stretches:
            slots[end : end + size] = self._slot(source, now)
            end += size
        numbers = np.arange(first_number, first_number + len(part))
        results["slot"], results["episode"] = slots, numbers
        if not self._episodes:
            return
        episodes = self._episodes.of(part.x, slots, results["other_distance"], first_number)
        results["episode"] = episodes
        bins = ratio_bins(results["ratio"])
        self._ratios.add(slots, bins)
        fresh = episodes == numbers
        self._test("ratio", slots[fresh], bins[fresh])
        self._test("unknown_share", slots[fresh], (results["answer"][fresh] == NONE).astype(int))

    def judge(self, verdicts: Verdicts) -> None:
        ours = verdicts.numbers >= self.first_number
        truths, slots, outcome = verdicts.truths, verdicts.slots, outcomes(verdicts)
        self._accuracy.add(verdicts, ours)
        if not (self._episodes or self._model.about.max_distance is not None):
            return  # while every answer must be unknown, none is a baseline
        for measure, kind in (("aks", truths != NONE), ("aus", truths == NONE)):
            counted = ours & kind & verdicts.fresh
            self._test(measure, slots[counted], outcome[counted])

    def findings(self) -> Findings:
        """What the tests object to. A lone source's would only repeat those for all."""
        names: dict[int, str | None] = {ALL: None}
        if len(self._sources) > 1:
            names |= {slot: source for source, (slot, _) in self._sources.items()}
        found: Findings = {}
        for (measure, kind), test in self._tests.items():
            for slot, value, baseline in test.alarms():
                if slot in names:
                    value, baseline = self._shown(measure, value), self._shown(measure, baseline)
                    found[measure, names[slot]] = {
                        "value": value,
                        "baseline": baseline,
                        "test": kind,
                    }
        return found

    def report(self) -> dict[str, Any]:
        learnt = {m: t.baseline() for (m, kind), t in self._tests.items() if kind == "baseline"}
        return {
            **self.figures(),
            "estimates": ["unknown_share"],
            "baselines": {m: b if b is None else self._shown(m, b) for m, b in learnt.items()},
            "worst_classes": self._accuracy.worst_classes(),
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
        return {"model": self._model.id, "sources": list(self._sources.items()), "parts": parts}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._sources.update((name, (slot, at)) for name, (slot, at) in snapshot["sources"])
        for name, part in self._parts().items():
            # After a crash, the snapshot may be from before an edit, and number other classes.
            if name in snapshot["parts"] and (
                name != "classes" or snapshot["model"] == self._model.id
            ):
                part.restore(snapshot["parts"][name])

    def _adopt(self, model: Model) -> None:
        self._model = model
        self._estimator = UnknownShare(model)
        # With fewer than two classes there is no ratio, so nothing to follow without truth.
        self._episodes = Episodes(model, _SLOTS) if len(model.about.classes) > 1 else None

    def _parts(self) -> dict[str, Windows | Cusum]:
        return {**self._parts_with_slots(), "classes": self._accuracy.by_class}

    def _parts_with_slots(self) -> dict[str, Windows | Cusum]:
        tests = {" ".join(name): test for name, test in self._tests.items()}
        return {**tests, **self._accuracy.windows, "ratios": self._ratios}

    def _test(self, measure: str, slots: Ints, values: Ints) -> None:
        for kind in ("baseline", "floor"):
            if test := self._tests.get((measure, kind)):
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
