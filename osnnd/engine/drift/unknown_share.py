"""Estimate the share of truly unknown vectors, with no truth at all.

The stream's ratios are taken as a mix of the two histograms that `fit` made from held-out rows
and held-out classes, and the likeliest mix is the estimate.
"""

import numpy as np

from osnnd.core.calibration.holdout import RATIO_BINS
from osnnd.core.types import Floats, Ints
from osnnd.model import Model

_BINS = 20
_FEWEST = 20  # ratios in each histogram
_SHARES = np.linspace(0, 1, 201)
# Training rows lie nearer to each other than later rows do to them. So the known ratios may also
# have risen, from r to r^(1/power); without that, the estimate runs high.
_POWERS = np.geomspace(1, 1.6, 11)
_LEAST_CONTRAST = 0.2


class UnknownShare:
    """The estimator for one model."""

    def __init__(self, model: Model) -> None:
        known, unknown = np.array(model.header.ratios.known), np.array(model.header.ratios.unknown)
        self._usable = min(known.sum(), unknown.sum()) >= _FEWEST
        self._log_chances = np.stack(
            [
                np.log(
                    np.outer(1 - _SHARES, _chances(known, p)) + np.outer(_SHARES, _chances(unknown))
                )
                for p in _POWERS
            ]
        )
        self._known_pass, self._unknown_pass = model.header.ratios.accepted

    @property
    def follows_rejections(self) -> bool:
        """Whether the threshold separates well enough for `from_accepted` to mean anything."""
        return bool(self._usable and self._known_pass - self._unknown_pass >= _LEAST_CONTRAST)

    def from_ratios(self, histogram: Ints) -> float | None:
        if not self._usable or histogram.sum() < _FEWEST:
            return None
        likelihoods = self._log_chances @ histogram.reshape(_BINS, -1).sum(axis=1).astype(float)
        return float(_SHARES[likelihoods.max(axis=0).argmax()])

    def from_accepted(self, accepted: float) -> float:
        """A rougher estimate, from the share of vectors that got a class."""
        estimate = (self._known_pass - accepted) / (self._known_pass - self._unknown_pass)
        return min(1.0, max(0.0, estimate))


def _below(counts: Ints, ratios: Floats) -> Floats:
    edges = np.linspace(0, 1, RATIO_BINS + 1)
    return np.asarray(np.interp(ratios, edges, np.concatenate([[0], np.cumsum(counts)])))


def _chances(counts: Ints, power: float = 1.0) -> Floats:
    smoothed = np.diff(_below(counts, np.linspace(0, 1, _BINS + 1) ** power)) + 0.5
    return np.asarray(smoothed / smoothed.sum())
