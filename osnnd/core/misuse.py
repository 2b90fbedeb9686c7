"""Detect ways of combining `OSNN` with scikit-learn that would silently name unknowns.

A wrapper does not tell its estimators about itself, so only the call stack shows it.
"""

import traceback

import numpy as np

from osnnd.core.sampling import evenly
from osnnd.core.types import Floats

_SAMPLES = 256
_FARTHER, _FARTHER_THAN_ONE_CLASS = 3, 10
_TIGHTER = 1.5


def require_no_bagging() -> None:
    """Bagging uses each answer as an index, so -1 is a vote for the last class."""
    if _called_from("sklearn.ensemble._bagging"):
        raise ValueError(
            "BaggingClassifier cannot answer unknown, and would give every stranger a class. "
            "Use OSNN alone, or give it threshold=1 for a closed set."
        )


def missed_the_pipeline(unknowns: Floats, rows: Floats, classes: int) -> bool:
    """A `Pipeline` transforms the rows, but hands other arguments of `fit` on as they are."""
    return _called_from("sklearn.pipeline") and _seem_in_other_units(unknowns, rows, classes)


def _called_from(module: str) -> bool:
    return any(frame.f_globals.get("__name__") == module for frame, _ in traceback.walk_stack(None))


def _seem_in_other_units(unknowns: Floats, rows: Floats, classes: int) -> bool:
    """Whether they lie far outside all the rows, or far nearer to each other than rows do."""
    from scipy.spatial.distance import cdist  # slow to import

    unknowns, rows = (a[evenly(len(a), _SAMPLES)].astype(float) for a in (unknowns, rows))
    among_rows, among_unknowns = cdist(rows, rows), cdist(unknowns, unknowns)
    if not among_rows.any():
        return False
    radius = np.quantile(cdist(rows, rows.mean(axis=0, keepdims=True)), 0.9)
    away = np.median(cdist(unknowns, rows.mean(axis=0, keepdims=True)))
    to_nearest = np.median(np.where(among_rows > 0, among_rows, np.inf).min(axis=1))
    return bool(
        away / (_FARTHER if classes > 1 else _FARTHER_THAN_ONE_CLASS) > radius
        or 0 < np.median(among_unknowns) < to_nearest / _TIGHTER
    )
