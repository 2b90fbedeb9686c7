"""The open-set grid search for any scikit-learn classifier, beside the closed-set one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, GridSearchCV

from osnnd.core.measures import evaluate
from osnnd.core.types import Ints
from osnnd.study.splits import Search, Split, closed_set_splits, open_set_splits


def grid_search(
    estimator: Any,
    grid: Mapping[str, Sequence[Any]],
    search: Search = "open",
    random_state: int | None = 0,
    **options: Any,
) -> GridSearchCV:
    """An unfitted `GridSearchCV`, which is also given `options`.

    "open" lets half of the classes play unknown and scores normalised accuracy, in which any
    answer that is not a class counts as unknown. "closed" scores accuracy over five folds.
    `fit(X, y, groups=...)` holds the rows of a group out together.
    """
    require_search(search)
    folds = _Folds(search, random_state)
    return GridSearchCV(estimator, grid, cv=folds, scoring=_score, **options)


def require_search(search: str) -> None:
    if search not in ("open", "closed"):
        raise ValueError(f"search must be 'open' or 'closed'; got {search!r}.")


def as_codes(values: ArrayLike) -> Ints:
    return np.unique(np.asarray(values), return_inverse=True)[1].ravel()


@dataclass(eq=False, repr=False)
class _Folds(BaseCrossValidator):  # type: ignore[misc]
    """The splits of the open-set or closed-set search, as a scikit-learn splitter."""

    search: Search
    random_state: int | None

    def split(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Iterator[Split]:
        given = as_codes(y), None if groups is None else as_codes(groups), self.random_state
        return iter(
            open_set_splits(*given)[:1] if self.search == "open" else closed_set_splits(*given)
        )

    def get_n_splits(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> int:
        return len(list(self.split(X, y, groups)))


def _score(estimator: Any, X: ArrayLike, y: ArrayLike) -> float | None:
    measures = evaluate(y, estimator.predict(X), estimator.classes_)
    return measures.accuracy if measures.na is None else measures.na
