"""OSNN as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from osnnd.core.calibration.calibrator import calibrate
from osnnd.core.calibration.options import CalibrationOptions
from osnnd.core.calibration.paper_search import Search, ThresholdWarning
from osnnd.core.gallery import Gallery
from osnnd.core.labels import choose_unknown_label, with_unknown_last
from osnnd.core.misuse import missed_the_pipeline, require_no_bagging
from osnnd.core.rows import compact_copy, require_finite
from osnnd.core.search.distance import require_metric
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.threads import usable_cores
from osnnd.core.training import Training, number_groups
from osnnd.core.types import NONE, Floats, Ints, Metric

REMEDY = " Pass threshold= to choose."
_OTHER_UNITS = (
    "The unknowns seem to be in other units than X{outcome}. A Pipeline does not transform "
    "them, so pass them through its earlier steps first."
)

# Other types become float64. Finiteness is checked here instead, so that the row can be named.
_INPUT: dict[str, Any] = {
    "dtype": [np.float64, np.float32, np.float16, np.uint8],
    "ensure_all_finite": False,
}


class OSNN(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Open-Set Nearest Neighbour classifier.

    A sample gets its nearest neighbour's class if that neighbour is clearly nearer than any
    sample of another class. Otherwise it is unknown. `BaggingClassifier` cannot pass that answer
    on, so `fit` refuses to run inside one.

    Parameters
    ----------
    threshold : "auto" or float
        The largest score that is accepted. "auto" searches for it, or estimates it from the rows
        where no search can run. A ratio of 1 never rejects.
    metric : "euclidean", "cosine" or "manhattan"
        Cosine is the Euclidean distance between unit vectors.
    known_weight : float in (0, 1)
        The paper's lambda: the search's weight on known samples. Higher rejects less.
    threshold_search : "auto", "paper" or "sweep"
        The paper's one random trial, or the exact best with every row and class held out in turn.
        "auto" is the paper's, but takes the estimate where that trial has little to go on.
        Other scores than the ratio, a target, whitening and real unknowns always use the sweep.
    rule : "ratio", "local", "auto", "blend", "relative", or a variant
        "ratio" is the paper's d1 / d2. "local" weighs the 32 nearest samples, and is usually the
        most accurate. "auto" chooses between those two, with the search and whitening. "blend" is
        d1 / sqrt(d2), and "relative" (d1 / d2)^2 d1 / r, where r is the class radius. The paper's
        variants are "cv", "maxmin", "meanmin", "medmin", "max", "mean" and "med".
    unknown_label : "auto" or any value
        What `predict` answers for unknown. "auto" is -1 among numbers, "unknown" among text.
    random_state : int, RandomState or None
        Seeds the search's choice of classes and rows.
    n_jobs : int or None
        Threads to search with. None is one, and -1 is every core.
    target_aks, target_aus : float in (0, 1) or None
        Instead of the best NA, search for this accuracy on known or on unknown samples.
    max_distance : float, "auto" or None
        Reject whatever is farther than this from every sample. With it, one class is enough.
    whiten : bool
        Play down the directions in which a class varies most.
    copy : bool
        False lets `fit` keep `X` itself, to save memory. Do not change it afterwards.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    threshold_, max_distance_, rule_, threshold_search_, whiten_ : the values in use
    choice_ : under `rule="auto"`, a sentence on what was chosen and why
    threshold_source_ : "searched", "estimated", "given", or "default" for the rule "cv"
    unknown_label_ : the value that stands for unknown

    References
    ----------
    Mendes Júnior et al., "Nearest neighbors distance ratio open-set classifier",
    Machine Learning 106, 359-386 (2017).

    Examples
    --------
    >>> clf = OSNN(threshold=0.8).fit([[0, 0], [4, 0]], ["a", "b"])
    >>> clf.predict([[1, 0], [2, 0], [1000, 0]]).tolist()
    ['a', 'unknown', 'unknown']
    """

    def __init__(
        self,
        threshold: float | Literal["auto"] = "auto",
        metric: Metric = "euclidean",
        known_weight: float = 0.5,
        threshold_search: Search | Literal["auto"] = "auto",
        rule: str = "ratio",
        unknown_label: Any = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        *,
        target_aks: float | None = None,
        target_aus: float | None = None,
        max_distance: float | Literal["auto"] | None = None,
        whiten: bool = False,
        copy: bool = True,
    ) -> None:
        self.threshold = threshold
        self.metric = metric
        self.known_weight = known_weight
        self.threshold_search = threshold_search
        self.rule = rule
        self.unknown_label = unknown_label
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.target_aks = target_aks
        self.target_aus = target_aus
        self.max_distance = max_distance
        self.whiten = whiten
        self.copy = copy

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        unknowns: ArrayLike | None = None,
    ) -> Self:
        """Store the samples `X` (n_samples, n_features) and settle the threshold.

        Rows that share a value of `groups` (n_samples,), such as a speaker, are held out together.
        `unknowns` (n_unknowns, n_features) are real examples of what is to be rejected.
        """
        options = self._options()
        if options.threshold != 1 or options.rule != "ratio" or options.max_distance is not None:
            require_no_bagging()
        rows, labels = validate_data(self, X, y, **_INPUT)
        with warnings.catch_warnings():
            # Many classes of few samples each are normal here, and no sign of a regression task.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        unknown_label = choose_unknown_label(self.unknown_label, classes)
        training = Training(
            Gallery(compact_copy(rows, bool(self.copy)), codes, self.metric),
            None if groups is None else number_groups(groups, len(rows)),
            None if unknowns is None else self._usable_unknowns(unknowns, rows, len(classes)),
            bool(self.whiten),
        )
        random = check_random_state(self.random_state)
        fitted = calibrate(training, options, random, threads=self._threads())
        for warning in fitted.warnings:
            remedy = REMEDY * (fitted.source == "estimated")
            warnings.warn(warning + remedy, ThresholdWarning, stacklevel=2)
        self.classes_, self.unknown_label_ = classes, unknown_label
        self.threshold_, self.max_distance_ = fitted.rule.threshold, fitted.rule.max_distance
        self.rule_, self.threshold_search_ = fitted.rule.name, fitted.search
        self.whiten_, self.choice_ = fitted.training.whiten, fitted.choice
        self.threshold_source_, self._rule = fitted.source, fitted.rule
        self._gallery, self._whitening = fitted.training.gallery, fitted.training.whitening
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A class, or `unknown_label_`, for each row of `X`."""
        answers = self._answers(self._search(X))
        return with_unknown_last(self.classes_, self.unknown_label_)[answers]

    def ratio(self, X: ArrayLike) -> Floats:
        """d(nearest) / d(nearest of another class) for each row of `X`, in [0, 1]."""
        return self._search(X).ratio

    def rule_score(self, X: ArrayLike) -> Floats:
        """What the threshold is applied to, for each row of `X`. Lower is more surely known."""
        found = self._search(X)
        return self._rule.scores(found)

    def reason(self, X: ArrayLike) -> NDArray[np.object_]:
        """Why each row of `X` is unknown: "ambiguous" or "far". None for one that has a class."""
        found = self._search(X)
        return self._rule.reasons(found, self._answers(found))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, where a label that is not in `classes_` is right when it is rejected."""
        answers, truths = self._answers(self._search(X)), column_or_1d(y).tolist()
        check_consistent_length(answers, truths)
        code_of = {label: code for code, label in enumerate(self.classes_.tolist())}
        codes = np.array([code_of.get(truth, NONE) for truth in truths])
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return float(np.average(answers == codes, weights=weights))

    def _search(self, X: ArrayLike) -> Neighbours:
        check_is_fitted(self, "threshold_")
        queries = self._queries(X)
        points = self._whitening.apply(queries) if self._whitening else queries
        return self._rule.search(self._gallery, points, threads=self._threads())

    def _answers(self, found: Neighbours) -> Ints:
        return replace(self._rule, threshold=self.threshold_).answers(found)  # a user may set it

    def _queries(self, X: ArrayLike) -> Floats:
        queries: Any = X
        if not self._is_plain(X):
            queries = validate_data(self, X, reset=False, **_INPUT)
        require_finite(queries)
        return cast(Floats, queries)

    def _is_plain(self, X: Any) -> bool:
        """Whether scikit-learn's checks, which take as long as a hundred queries, would pass it."""
        is_floats = type(X) is np.ndarray and X.dtype in (np.float32, np.float64) and X.size > 0
        is_unnamed = not hasattr(self, "feature_names_in_")
        return is_floats and is_unnamed and X.shape[1:] == (self.n_features_in_,)

    def _usable_unknowns(self, unknowns: ArrayLike, rows: Floats, classes: int) -> Floats | None:
        real = self._queries(unknowns)
        if not missed_the_pipeline(real, rows, classes):
            return real
        # They would all be rejected with ease, and so leave the threshold far too loose.
        dispensable = classes > 2 or self.target_aus is None
        outcome = ", so they are left out" * dispensable
        warnings.warn(_OTHER_UNITS.format(outcome=outcome), ThresholdWarning, stacklevel=3)
        return None if dispensable else real

    def _options(self) -> CalibrationOptions:
        require_metric(self.metric)
        if self.threshold is None:
            raise ValueError("threshold must be 'auto' or a number; got None.")
        return CalibrationOptions(
            rule=self.rule,
            threshold=None if self.threshold == "auto" else self.threshold,
            threshold_search=self.threshold_search,
            known_weight=self.known_weight,
            target_aks=self.target_aks,
            target_aus=self.target_aus,
            max_distance=self.max_distance,
        )

    def _threads(self) -> int:
        wanted = self.n_jobs or 1
        return wanted if wanted > 0 else max(1, usable_cores() + 1 + wanted)
