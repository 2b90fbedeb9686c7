"""OSNN as a scikit-learn estimator."""

import warnings
from numbers import Number, Real
from typing import Any, Literal, Self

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

from osnnd.core.gallery import Gallery, compact_copy, require_finite
from osnnd.core.measures import require_weight
from osnnd.core.neighbours import Neighbours
from osnnd.core.threads import usable_cores
from osnnd.core.threshold import (
    DEFAULT_THRESHOLD,
    ThresholdWarning,
    search_obstacle,
    search_threshold,
)
from osnnd.core.types import METRICS, Floats, Metric

# Other types become float64. Finiteness is checked here instead, so that the row can be named.
_INPUT: dict[str, Any] = {
    "dtype": [np.float64, np.float32, np.float16, np.uint8],
    "ensure_all_finite": False,
}


class OSNN(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Open-Set Nearest Neighbour classifier.

    A sample gets its nearest neighbour's class if that neighbour is clearly nearer than any
    sample of another class. Otherwise it is unknown.

    Parameters
    ----------
    threshold : "auto" or float in [0, 1]
        The largest distance ratio that is accepted. "auto" searches for it. 1 never rejects.
    metric : "euclidean", "cosine" or "manhattan"
        Cosine is the Euclidean distance between unit vectors.
    known_weight : float in (0, 1)
        The paper's lambda: the search's weight on known samples. Higher rejects less.
    threshold_search : "paper"
    rule : "ratio"
    unknown_label : "auto" or any value
        What `predict` answers for unknown. "auto" is -1 among numbers, "unknown" among text.
    random_state : int, RandomState or None
        Seeds the search's choice of classes and rows.
    n_jobs : int or None
        Threads to search with. None is one, and -1 is every core.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    threshold_ : float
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
        threshold_search: Literal["paper"] = "paper",
        rule: Literal["ratio"] = "ratio",
        unknown_label: Any = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.metric = metric
        self.known_weight = known_weight
        self.threshold_search = threshold_search
        self.rule = rule
        self.unknown_label = unknown_label
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the samples `X` (n_samples, n_features) and settle the threshold.

        An `X` of over 100 MB may be kept without a copy, so do not change it afterwards.
        """
        self._check_parameters()
        rows, labels = validate_data(self, X, y, **_INPUT)
        with warnings.catch_warnings():
            # Many classes of few samples each are normal here, and no sign of a regression task.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        unknown_label = _choose_unknown_label(self.unknown_label, classes)
        gallery = Gallery(compact_copy(rows), codes, self.metric)
        self.threshold_ = self._choose_threshold(gallery)
        self.classes_ = classes
        self.unknown_label_ = unknown_label
        self._gallery = gallery
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A class, or `unknown_label_`, for each row of `X`."""
        answers = self._search(X).answers(self.threshold_)
        return _with_unknown_last(self.classes_, self.unknown_label_)[answers]

    def ratio(self, X: ArrayLike) -> Floats:
        """d(nearest) / d(nearest of another class) for each row of `X`, in [0, 1]."""
        return self._search(X).ratio

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Plain accuracy, whatever the unknown label's type. For open sets, use `evaluate`."""
        answers, truths = self.predict(X).astype(object), column_or_1d(y).astype(object)
        check_consistent_length(answers, truths)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return float(np.average(answers == truths, weights=weights))

    def _search(self, X: ArrayLike) -> Neighbours:
        check_is_fitted(self, "threshold_")
        queries = validate_data(self, X, reset=False, **_INPUT)
        require_finite(queries)
        return self._gallery.search(queries, threads=self._threads())

    def _choose_threshold(self, gallery: Gallery) -> float:
        if self.threshold != "auto":
            return float(self.threshold)
        if obstacle := search_obstacle(gallery):
            warnings.warn(f"{obstacle} Pass threshold= to choose.", ThresholdWarning, stacklevel=3)
            return DEFAULT_THRESHOLD
        random = check_random_state(self.random_state)
        return search_threshold(gallery, self.known_weight, random, threads=self._threads())

    def _threads(self) -> int:
        wanted = self.n_jobs or 1
        return wanted if wanted > 0 else max(1, usable_cores() + 1 + wanted)

    def _check_parameters(self) -> None:
        threshold: Any = self.threshold
        if not (0 <= float(threshold) <= 1 if isinstance(threshold, Real) else threshold == "auto"):
            raise ValueError(f"threshold must be 'auto' or from 0 to 1; got {threshold!r}.")
        require_weight(self.known_weight)
        choices = {"metric": METRICS, "threshold_search": ("paper",), "rule": ("ratio",)}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")


def _choose_unknown_label(wanted: Any, classes: NDArray[Any]) -> Any:
    names = classes.tolist()
    if isinstance(wanted, str) and wanted == "auto":
        wanted = -1 if isinstance(names[0], Number) else "unknown"
    if wanted in names:
        raise ValueError(
            f"A class is named {wanted!r}, so a rejection could not be told from it. "
            "Pass another unknown_label."
        )
    return wanted


def _with_unknown_last(classes: NDArray[Any], unknown: Any) -> NDArray[Any]:
    """The classes, then the unknown label (so `NONE` indexes it), in a type that alters neither."""
    labels = [*classes.tolist(), unknown]
    natural = np.array(labels)
    return natural if natural.tolist() == labels else np.array(labels, dtype=object)
