"""Fit any entry to the training rows of one draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from osnnd.core.estimator import OSNN
from osnnd.core.sampling import places_in_class
from osnnd.core.transforms import Whitening
from osnnd.core.types import Floats, Ints
from osnnd.study.baselines.base import Baseline
from osnnd.study.baselines.calibrated import Thresholded
from osnnd.study.baselines.training_set import Space, TrainingSet
from osnnd.study.methods import BASELINES, OSNN_METHODS, Entry, Options
from osnnd.study.simulation import threshold_with_unknowns


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits methods to one draw's training rows.

    Estimators learn class codes, so no class name can be taken for their unknown label.
    """

    rows: Floats
    codes: Ints
    groups: Ints | None
    names: list[str]
    options: Options
    seed: int

    def fit(self, entry: Entry, delta: float | None = None) -> OSNN | Baseline:
        """`delta` replaces the search for it, in the baselines that have one."""
        return self._osnn(entry) if entry.method in OSNN_METHODS else self._baseline(entry, delta)

    def rows_for(self, entry: Entry) -> int:
        count = len(self.codes)
        return count if entry.method in OSNN_METHODS else len(self._baseline_rows)

    def _osnn(self, entry: Entry) -> OSNN:
        options = self.options
        settings: dict[str, Any] = {"threshold_search": "paper", **OSNN_METHODS[entry.method]}
        if entry.known_weight is not None:
            settings["known_weight"] = entry.known_weight
        if entry.simulated_unknowns is not None:
            given = self.rows, self.codes, self.groups, options.metric
            settings["threshold"] = threshold_with_unknowns(
                *given, entry.simulated_unknowns, self.seed
            )
        elif entry.method != "osnn-cv":  # which has no threshold to aim
            settings |= {"target_aus": options.target_aus, "target_aks": options.target_aks}
        settings |= {"whiten": options.whiten, "max_distance": options.max_distance}
        osnn = OSNN(metric=options.metric, random_state=self.seed, **settings)
        return osnn.fit(self.rows, self.codes, self.groups)

    def _baseline(self, entry: Entry, delta: float | None) -> Baseline:
        baseline = BASELINES[entry.method](
            search=entry.search or "open", metric=self.options.metric, random_state=self.seed
        )
        if delta is not None and isinstance(baseline, Thresholded):
            baseline.delta = delta
        if entry.with_priors and (priors := self.options.priors):
            baseline.set_params(priors={code: priors[name] for code, name in enumerate(self.names)})
        return baseline.fit_training_set(self._sample)

    @cached_property
    def _baseline_rows(self) -> Ints:
        """The rows that baselines learn from: from each class in turn, and at least one of each."""
        order = np.random.default_rng(self.seed).permutation(len(self.codes))
        ranks = places_in_class(self.codes, order)
        most = max(self.options.baseline_rows, len(self.names))
        return np.sort(np.argsort(ranks, kind="stable")[:most])

    @cached_property
    def _sample(self) -> TrainingSet:
        taken = self._baseline_rows
        groups = None if self.groups is None else self.groups[taken]
        rows, codes, metric = self.rows[taken], self.codes[taken], self.options.metric
        whitening = Whitening.learn(rows, codes, metric) if self.options.whiten else None
        return TrainingSet.of(rows, codes, Space(metric, whitening), groups)


def describe(model: Any) -> str:
    """What a fitted estimator's search chose."""
    if isinstance(model, OSNN):
        return model.choice_ or f"threshold={model.threshold_:.6g}"
    chosen = model.get_params(deep=False)
    settings = model.settings_ if isinstance(model.settings_, list) else [model.settings_]
    if "delta" in chosen:
        settings = [{**settings[0], "delta": model.threshold_}]
    elif "radius" in chosen and not chosen["per_class"]:
        settings = [{"radius": -model.threshold_}]
    return "; ".join(" ".join(f"{k}={v:.6g}" for k, v in own.items()) for own in settings)
