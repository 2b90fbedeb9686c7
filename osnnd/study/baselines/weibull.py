"""Weibull models of the extreme scores on one side of a boundary.

The likelihood is maximised here rather than by scipy, which takes milliseconds a fit: a search
makes thousands of fits, and the Extreme Value Machine one for every row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from osnnd.core.types import Floats

FEWEST_VALUES = 3

_MAX_SHAPE = 1e4  # a constant tail would have an infinite shape
_MOST_STEPS = 50


@dataclass(frozen=True, eq=False)
class Tail:
    """A Weibull over `1 + direction * (score - edge)`, which is 1 at the tail's inner end.

    The last axis of the fitted values is the tail; other axes make many tails at once.
    """

    direction: int
    edge: Floats
    shape: Floats
    scale: Floats

    @classmethod
    def of_lowest(cls, values: Floats) -> Self:
        edge = values.max(axis=-1, keepdims=True)
        return cls(-1, edge, *fit_weibull(1 + (edge - values)))

    @classmethod
    def of_highest(cls, values: Floats) -> Self:
        edge = values.min(axis=-1, keepdims=True)
        return cls(1, edge, *fit_weibull(1 + (values - edge)))

    def log_hazard(self, scores: Floats) -> Floats:
        """How far out each score is, on a scale that all tails share: the log of the hazard."""
        depth = np.maximum(1 + self.direction * (scores - self.edge), 0)
        with np.errstate(divide="ignore"):
            return np.asarray(self.shape * np.log(depth / self.scale))


def within(log_hazard: Floats) -> Floats:
    """The probability that the tail reaches so far out: the survival function."""
    return np.exp(-_hazard(log_hazard))


def beyond(log_hazard: Floats) -> Floats:
    """The probability that the tail ends sooner: the distribution function."""
    return -np.expm1(-_hazard(log_hazard))


def fit_weibull(values: Floats) -> tuple[Floats, Floats]:
    """The likeliest shape and scale along the last axis, which is kept with length 1."""
    largest = values.max(axis=-1, keepdims=True)
    logs = np.log(values / largest)  # at most 0, so no power of a value overflows
    mean = logs.mean(axis=-1, keepdims=True)
    # Newton's method. The root is above this start, and a step at most halves the shape.
    shape = 1 / np.maximum(-mean, 1 / _MAX_SHAPE)
    for _ in range(_MOST_STEPS):
        weights = np.exp(shape * logs)
        weights /= weights.sum(axis=-1, keepdims=True)
        centre = (weights * logs).sum(axis=-1, keepdims=True)
        slope = (weights * np.square(logs - centre)).sum(axis=-1, keepdims=True) + shape**-2
        last, shape = shape, shape - (centre - mean - 1 / shape) / slope
        shape = np.minimum(np.maximum(shape, last / 2), _MAX_SHAPE)
        if np.abs(shape / last - 1).max() < 1e-6:
            break
    return shape, largest * np.exp(shape * logs).mean(axis=-1, keepdims=True) ** (1 / shape)


def _hazard(log_hazard: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(log_hazard)
