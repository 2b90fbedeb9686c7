"""Cheap scores that rule rows out of a search, each with a bound on its own error.

The promise of a prefilter: if `score[q, j] > score[q, i] + slack[q, i]`, then row `j` is strictly
farther from query `q` than row `i` is, by the definition in `distance`.
"""

import math
from typing import Protocol

import numpy as np

from osnnd.core.joined import Rows
from osnnd.core.rows import chunks
from osnnd.core.types import Floats, Ints

_COPY_CELLS = 1 << 18  # rows are converted this many numbers at a time


class Prefilter(Protocol):
    """Scores every stored row cheaply, within a known slack of the true order."""

    def terms(self, queries: Floats) -> tuple[Floats, Floats]:
        """The queries as they are scored, and each one's share of the slack."""

    def score(self, rows: slice, columns: Floats) -> Floats:
        """A finite score for each of these rows and each query, whose terms are a column."""

    def score_runs(self, terms: Floats, runs: Ints, length: int) -> Floats:
        """For each query, the scores of its own run of so many consecutive rows."""

    def row_slack(self) -> Floats:
        """Each row's share of the slack."""


class DotPrefilter:
    """Euclidean scores, |g|^2 - 2 q.g, from one float32 matrix product.

    Points are centred, and scaled by a power of two to sit well inside float32's range. Rounding
    them to float32 and summing D products in any order then errs by at most e (|q|^2 + |g|^2),
    where e = 2 ((1 + 2^-24)^(D + 8) - 1); the 8 also covers the float64 steps and the definition's
    own rounding. With the row's part of that taken off the score in advance, two scores can
    mislead by at most 2e |q|^2 + 2e |g_i|^2, plus a constant for underflow.
    """

    _ROW_BITS = 30  # the largest stored coordinate is just under 2^30
    _QUERY_LIMIT = 2.0**60  # past this, products could overflow

    def __init__(self, points: Rows, order: Ints) -> None:
        dim = points.shape[1]
        self._error = 2 * math.expm1((dim + 8) * 2.0**-24)
        self._underflow = dim * 2.0**-118
        self._centre, spread = centre_and_spread(points)
        self._shift = self._ROW_BITS - math.frexp(spread)[1]
        self._rows = np.empty((len(order), dim + 1), np.float32)
        self._squares = np.empty(len(order))
        step = max(1, _COPY_CELLS // dim)
        for start in range(0, len(order), step):
            part = slice(start, start + step)
            moved = self._moved(points[order[part]])
            self._squares[part] = np.einsum("ij,ij->i", moved, moved)
            self._rows[part, :dim] = moved
        self._rows[:, dim] = self._squares * (1 - self._error)

    def terms(self, queries: Floats) -> tuple[Floats, Floats]:
        moved = self._moved(queries)
        too_far = np.abs(moved).max(axis=1) > self._QUERY_LIMIT
        moved[too_far] = 0
        slack = 2 * self._error * np.einsum("ij,ij->i", moved, moved) + self._underflow
        slack[too_far] = np.inf
        terms = np.ones((len(queries), self._rows.shape[1]), np.float32)
        terms[:, :-1] = -2 * moved
        return terms, slack

    def score(self, rows: slice, columns: Floats) -> Floats:
        return self._rows[rows] @ columns

    def score_runs(self, terms: Floats, runs: Ints, length: int) -> Floats:
        rows = self._rows.reshape(-1, length, terms.shape[1]).take(runs, axis=0)
        return np.asarray(np.matvec(rows, terms))

    def row_slack(self) -> Floats:
        return 2 * self._error * self._squares

    def _moved(self, points: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(points - self._centre, self._shift))


class ManhattanPrefilter:
    """The logarithm of the distance itself, summed in whatever order scipy likes.

    Two float64 sums of the same D terms differ by a factor of at most 1 + D 2^-52, which the
    logarithm turns into a constant slack. Clipping keeps the order and makes every score finite.
    """

    def __init__(self, points: Rows, order: Ints) -> None:
        self._rows = points[order].astype(np.float64, copy=False)
        self._slack = points.shape[1] * 2.0**-50 + 1e-9  # and the logarithm's own rounding

    def terms(self, queries: Floats) -> tuple[Floats, Floats]:
        return queries, np.full(len(queries), self._slack)

    def score(self, rows: slice, columns: Floats) -> Floats:
        from scipy.spatial.distance import cdist  # slow to import, and only this metric needs it

        return _logarithms(cdist(self._rows[rows], columns.T, "cityblock"))

    def score_runs(self, terms: Floats, runs: Ints, length: int) -> Floats:
        rows = self._rows.reshape(-1, length, terms.shape[1])[runs]
        with np.errstate(over="ignore"):
            return _logarithms(np.abs(rows - terms[:, None]).sum(axis=2))

    def row_slack(self) -> Floats:
        return np.zeros(len(self._rows))


def _logarithms(sums: Floats) -> Floats:
    limits = np.finfo(np.float64)
    return np.log(np.clip(sums, limits.tiny, limits.max, out=sums), out=sums)


def centre_and_spread(points: Rows) -> tuple[Floats, float]:
    """A typical point that outliers do not move, and the largest coordinate's offset from it."""
    sample = np.sort(points[:: max(1, len(points) // 256)], axis=0)
    centre = sample[len(sample) // 2].astype(np.float64)
    blocks = (points[part] for part in chunks(points))
    extremes = np.concatenate([[block.min(axis=0), block.max(axis=0)] for block in blocks])
    with np.errstate(over="ignore"):
        spread = float(np.abs(extremes - centre).max())
    if math.isinf(spread):
        return np.zeros_like(centre), float(np.abs(extremes).max())
    return centre, spread
