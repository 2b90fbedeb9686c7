"""One draw of one data set, for several methods: the unit of parallel work.

A trial carries all that it needs and touches no file, so it can run on another machine.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osnnd.core.estimator import OSNN, REMEDY
from osnnd.core.transforms import Scaling
from osnnd.core.types import Floats, Ints
from osnnd.study.baselines.base import Baseline, top_class
from osnnd.study.baselines.calibrated import Thresholded, delta_from_openness
from osnnd.study.baselines.neighbours import NN
from osnnd.study.draws import Draw, StudySet
from osnnd.study.fitting import Fitter, describe
from osnnd.study.methods import Entry, Options
from osnnd.study.results import Result, Scores
from osnnd.study.scoring import score_answers, score_detections


@dataclass(frozen=True)
class Protocol:
    """How a fitted method is tested."""

    levels: int = 1  # of openness. With several, they start from none, and each sets delta
    detects: bool = False  # whether each class decides alone

    def unknown_counts(self, most: int) -> list[int]:
        if self.levels == 1:
            return [most]
        return sorted({round(count) for count in np.linspace(0, most, self.levels)})


@dataclass(frozen=True, eq=False)
class Trial:
    """One draw and the entries to fit and test on it."""

    data: StudySet
    known_count: int
    number: int
    entries: tuple[Entry, ...]
    protocol: Protocol
    options: Options

    def run(self) -> dict[Entry, list[Result]]:
        evaluator = _Evaluator(self)
        return {entry: evaluator.results(entry) for entry in self.entries}


class _Evaluator:
    """Fits and tests the entries of one trial, which share its draw and scaling."""

    def __init__(self, trial: Trial) -> None:
        data, options = trial.data, trial.options
        self.trial = trial
        self.draw: Draw = data.draw(
            options.seed, trial.known_count, trial.number, options.train_rows, options.test_rows
        )
        rows = self.draw.training
        self.scaling = Scaling.learn(data.vectors[rows], options.scale, options.metric)
        self.fitter = Fitter(
            rows=data.scaled(rows, self.scaling),
            codes=data.truth(rows, self.draw.known),
            groups=None if data.groups is None else data.groups[rows],
            names=[data.classes[code] for code in self.draw.known],
            options=options,
            seed=self.draw.seed,
        )
        self.truth = data.truth(self.draw.testing, self.draw.known)
        self.unknown_counts = trial.protocol.unknown_counts(len(self.draw.unknown))

    def results(self, entry: Entry) -> list[Result]:
        trial = self.trial
        cases = [(trial.data.name, entry, trial.known_count, n) for n in self.unknown_counts]
        if not len(self.truth):
            return [Result(*c, trial.number, note="No row is left to test on.") for c in cases]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                model = self.fitter.fit(entry, self._delta(self.unknown_counts[-1]))
            except ValueError as error:
                return [Result(*c, trial.number, note=f"Cannot run. {error}") for c in cases]
        notes = list(dict.fromkeys(str(w.message).removesuffix(REMEDY) for w in caught))
        if (rows := self.fitter.rows_for(entry)) < len(self.fitter.codes):
            notes.append(f"Learnt from only {rows:,} rows; --rival-rows raises that.")
        return [
            Result(*case, trial.number, scores, rows, tested, describe(model), " ".join(notes))
            for case, (scores, tested) in zip(cases, self._test(model), strict=True)
        ]

    def _test(self, model: OSNN | Baseline) -> Iterator[tuple[Scores, int]]:
        """The scores and the number of rows at each level of openness."""
        class_scores, threshold = self._class_scores(model)
        for count in self.unknown_counts:
            rows = self._rows_with(count)
            if isinstance(model, Thresholded) and (delta := self._delta(count)) is not None:
                threshold = delta
            truth, scores = self.truth[rows], class_scores[rows]
            if self.trial.protocol.detects:
                yield score_detections(truth, scores >= threshold), len(rows)
            else:
                answers = top_class(scores, threshold)
                yield score_answers(truth, answers, self.trial.known_count), len(rows)

    def _class_scores(self, model: OSNN | Baseline) -> tuple[Floats, float]:
        if isinstance(model, OSNN | NN):  # these only ever accept the nearest class
            is_answer = model.predict(self._queries)[:, None] == np.arange(self.trial.known_count)
            return is_answer.astype(np.float32), 1.0
        return model.class_scores(self._queries), model.threshold_

    def _rows_with(self, unknown_count: int) -> Ints:
        codes = self.trial.data.codes[self.draw.testing]
        return np.flatnonzero(~np.isin(codes, self.draw.unknown[unknown_count:]))

    def _delta(self, unknown_count: int) -> float | None:
        known = self.trial.known_count
        varies = self.trial.protocol.levels > 1
        return delta_from_openness(known, known + unknown_count) if varies else None

    @cached_property
    def _queries(self) -> Floats:
        return self.trial.data.scaled(self.draw.testing, self.scaling)
