"""What the baselines share: a score for each class, a threshold on the top score, and a search.

A parameter is one value, or several to search among. Of equally good settings the earliest in
the grid wins, and with it the strictest of its equally good thresholds.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from osnnd.core.labels import choose_unknown_label, with_unknown_last
from osnnd.core.search.distance import require_metric
from osnnd.core.types import NONE, Floats, Ints, Mask, Metric
from osnnd.study.baselines.training_set import Fold, Queries, Space, TrainingSet, comparable, folds
from osnnd.study.splits import CannotRun, Search
from osnnd.study.tuning import as_codes, require_search

Choices: TypeAlias = float | Sequence[float]
Setting: TypeAlias = dict[str, Any]
Scorer: TypeAlias = Callable[[Queries], Floats]
"""Gives each query a score for one class, or a row of scores for all classes."""

DELTAS = tuple(2.0**power for power in range(-7, 1))

_ABOVE_ZERO = float(np.finfo(float).tiny)
_CELLS = 1 << 19  # pairs of a query and a training row that are compared at once


@dataclass(frozen=True)
class PerClassScorer:
    """One scorer for each class, as a scorer for all."""

    scorers: Sequence[Scorer]

    def __call__(self, queries: Queries) -> Floats:
        return np.column_stack([score(queries) for score in self.scorers])


@dataclass(eq=False, repr=False, kw_only=True)
class Baseline(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An open-set classifier with OSNN's interface.

    Parameters
    ----------
    search : "open" or "closed"
        Whether settings are judged with half of the classes playing unknown, or on five folds.
    metric : "euclidean", "cosine" or "manhattan"
        Kernels are Euclidean whatever it is; under cosine, between unit vectors.
    unknown_label : "auto" or any value
    random_state : int or None

    Attributes
    ----------
    classes_, unknown_label_ : as for OSNN
    settings_ : the chosen parameters, as one dict or one for each class
    threshold_ : the lowest score that is accepted
    """

    search: Search = "open"
    metric: Metric = "euclidean"
    unknown_label: Any = "auto"
    random_state: int | None = 0

    _fewest_rows: ClassVar[int] = 1

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search and learn. The search holds the rows of a group out together."""
        require_metric(self.metric)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        check_consistent_length(labels, groups)
        group_codes = None if groups is None else as_codes(groups)
        return self.fit_training_set(TrainingSet.of(rows, labels, Space(self.metric), group_codes))

    def fit_training_set(self, sample: TrainingSet) -> Self:
        """`fit`, reusing what other baselines have computed from the same training set."""
        require_search(self.search)
        self._require_rows(sample)
        self.unknown_label_ = choose_unknown_label(self.unknown_label, sample.classes)
        unchecked = config_context(assume_finite=True)  # or each fit would scan its kernel
        with unchecked, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the search judges the outcome
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.settings_, self.threshold_ = self._choose(sample)
            self._score = self._assemble(sample, self.settings_)
        self.classes_ = sample.classes
        self.n_features_in_ = sample.points.shape[1]
        self._training, self._space = sample.points, sample.space
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A class, or `unknown_label_`, for each row of `X`."""
        scores = self.class_scores(X)
        return with_unknown_last(self.classes_, self.unknown_label_)[
            top_class(scores, self.threshold_)
        ]

    def class_scores(self, X: ArrayLike) -> Floats:
        """An array (n_samples, n_classes), in which higher means more like the class."""
        check_is_fitted(self, "classes_")
        points = self._space.place(validate_data(self, X, reset=False, dtype=np.float64))
        scores = np.full((len(points), len(self.classes_)), -np.inf)
        usable = np.flatnonzero(comparable(points))
        # Wide rows take more queries at once, to pay for gathering the support vectors.
        step = max(_CELLS // len(self._training), min(self.n_features_in_, 512))
        for start in range(0, len(usable), step):
            part = usable[start : start + step]
            scores[part] = self._score(Queries(points[part], self._training, self._space.metric))
        return scores

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        """The parameters to search. The last varies fastest, so a kernel's come first."""
        return {}

    def _thresholds(self, sample: TrainingSet) -> Choices:
        return _ABOVE_ZERO

    def _learn(self, sample: TrainingSet, **setting: Any) -> Scorer:
        """A scorer for all classes."""
        codes = range(len(sample.classes))
        return PerClassScorer([self._learn_class(sample, code, **setting) for code in codes])

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        raise NotImplementedError

    def _assemble(self, sample: TrainingSet, settings: Any) -> Scorer:
        return self._learn(sample, **settings)

    def _choose(self, sample: TrainingSet) -> tuple[Any, float]:
        """The external search: one setting for all classes, judged by the final answers."""
        settings = self._settings(sample)
        thresholds = np.sort(_listed("The threshold", self._thresholds(sample)))[::-1]
        qualities = np.zeros((len(settings), len(thresholds)))
        if qualities.size > 1:
            for fold in self._folds(sample, most=1 if self.search == "open" else None):
                is_unknown = fold.truth == NONE
                weights = self._weights(is_unknown)
                for quality, setting in zip(qualities, settings, strict=True):
                    scores = self._learn(fold.sample, **setting)(fold.queries)
                    is_named = scores.argmax(axis=1) == fold.truth
                    gain_if_accepted = weights * is_named - weights * is_unknown
                    quality += gain_if_accepted @ (scores.max(axis=1)[:, None] >= thresholds)
        best, threshold = np.unravel_index(qualities.round(9).argmax(), qualities.shape)
        return settings[best], float(thresholds[threshold])

    def _settings(self, sample: TrainingSet) -> list[Setting]:
        grid = {name: _listed(name, values) for name, values in self._grid(sample).items()}
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def _folds(self, sample: TrainingSet, most: int | None = None) -> Iterator[Fold]:
        for fold in folds(sample, self.search, self.random_state)[:most]:
            self._require_rows(fold.sample)
            yield fold
            fold.drop_matrices()

    def _weights(self, side: Mask) -> Floats:
        """Each row's weight. The open-set search weighs both sides equally."""
        if self.search == "closed":
            return np.ones(len(side))
        return np.asarray(1 / np.bincount(side, minlength=2)[side.astype(np.intp)])

    def _require_rows(self, sample: TrainingSet) -> None:
        after = " once the search has held some out" if sample.is_fold else ""
        if len(sample.classes) < 2:
            raise CannotRun(f"The rows have only 1 class{after}. Add rows of another.")
        if min(map(len, sample.members)) < self._fewest_rows:
            raise CannotRun(f"It needs {self._fewest_rows} training rows of each class{after}.")


class PerClassBaseline(Baseline):
    """A baseline with the internal search, which chooses each class's setting separately."""

    def _assemble(self, sample: TrainingSet, settings: Any) -> Scorer:
        if isinstance(settings, dict):
            return super()._assemble(sample, settings)
        return PerClassScorer(
            [self._learn_class(sample, c, **own) for c, own in enumerate(settings)]
        )

    def _choose(self, sample: TrainingSet) -> tuple[Any, float]:
        settings = self._settings(sample)
        qualities = np.zeros((len(settings), len(sample.classes)))
        if len(settings) > 1:
            for fold in self._folds(sample):
                is_own = fold.truth[:, None] == np.arange(len(fold.codes_in_whole))
                weights = np.column_stack([self._weights(side) for side in is_own.T])
                for quality, setting in zip(qualities, settings, strict=True):
                    accepted = self._learn(fold.sample, **setting)(fold.queries) > 0
                    quality[fold.codes_in_whole] += (weights * (accepted == is_own)).sum(axis=0)
        return [settings[best] for best in qualities.round(9).argmax(axis=0)], _ABOVE_ZERO


def top_class(scores: Floats, threshold: float) -> Ints:
    """The code of each row's best class, or `NONE` if its score is below the threshold."""
    return np.where(scores.max(axis=1) >= threshold, scores.argmax(axis=1), NONE)


def _listed(name: str, choices: Any) -> list[Any]:
    values: list[Any] = np.ravel(choices).tolist()
    if not values or not all(isinstance(value, int | float) for value in values):
        raise ValueError(f"{name} must be a number, or numbers to search; got {choices!r}.")
    return values
