"""A Gaussian process on the nearest rows of one query, compiled.

Let q be the rows' squared distances from the query, s their mean, and Q their squared distances
from each other. Under Manhattan, the distances are not squared. With k = exp(-q / s) and
K = exp(-Q / s), the weights w solve (K + RIDGE I) w = k.

The class whose rows' weights have the highest sum, f, is the answer. v = 1 - w.k is the share of
the query that the rows leave unexplained, and r is s as a distance. The score is v sqrt(r) exp(-f).

Only sums, products, quotients and square roots are used, in a fixed order, so that every CPU gives
the same bits.
"""

import math
from typing import Any

import numpy as np

from osnnd.core import jit
from osnnd.core.jit import compiled_for_threads, inner
from osnnd.core.rows import in_both_types
from osnnd.core.rules.pair_distances import add_distances
from osnnd.core.types import LARGEST, NONE, Floats, Ints
from osnnd.core.types import LOCAL_ROWS as K

RIDGE = 0.1
_FEATURES = 64  # that are laid out at a time, which then stay in the first-level cache


def weigh_rows(
    points: Floats, rows: Ints, distances: Floats, codes: Ints, manhattan: bool
) -> tuple[Floats, Ints, Floats]:
    """Each query's score, its class, and the weights of its `rows`, whose classes are `codes`."""
    singles, doubles = in_both_types(points)
    rows, codes = np.ascontiguousarray(rows), np.ascontiguousarray(codes)
    return _weigh_all(singles, doubles, rows, np.ascontiguousarray(distances), codes, manhattan)


def is_ready() -> bool:
    return jit.is_disabled() or jit.is_compiled_or_cached(_weigh_all)


@compiled_for_threads
def _weigh_all(
    singles: Any, doubles: Any, rows: Any, distances: Any, codes: Any, manhattan: bool
) -> tuple[Floats, Ints, Floats]:
    scores, best = np.full(len(rows), LARGEST), np.full(len(rows), NONE)
    weights = np.full(rows.shape, -math.inf)
    coordinates = np.zeros((_FEATURES, K))
    table, pivots, affinities, solved = np.empty((K, K)), np.empty(K), np.empty(K), np.empty(K)
    for query in range(len(rows)):
        count = 0
        while count < K and rows[query, count] != NONE:
            count += 1
        if not count:
            continue
        unit = distances[query, count - 1] or 1.0  # taken out, so that no square overflows
        if len(singles):
            _measure_pairs(singles, rows[query, :count], unit, manhattan, coordinates, table)
        else:
            _measure_pairs(doubles, rows[query, :count], unit, manhattan, coordinates, table)
        spread = 0.0
        for i in range(count):
            share = distances[query, i] / unit
            affinities[i] = share if manhattan else share * share
            spread += affinities[i] / count
        rate = 1 / spread if spread else 0.0
        for i in range(count):
            affinities[i] = solved[i] = _decay(rate * affinities[i])
            for j in range(K):
                table[i, j] = _decay(rate * table[i, j])
            table[i, i] = 1 + RIDGE
        _solve(table, solved, count, pivots)

        unexplained, most = 1.0, -math.inf
        for i in range(count):
            weights[query, i] = solved[i]
            unexplained -= solved[i] * affinities[i]
            if i and codes[query, i] == best[query]:
                continue
            total = 0.0
            for j in range(count):
                total += solved[j] if codes[query, j] == codes[query, i] else 0.0
            if total > most:
                most, best[query] = total, codes[query, i]
        radius = unit * (spread if manhattan else math.sqrt(spread))
        score = max(unexplained, 0.0) * math.sqrt(radius) * _decay(most)
        if score < LARGEST and unit < LARGEST:
            scores[query] = score
        else:  # the distances are beyond float64
            best[query] = codes[query, 0]
    return scores, best, weights


@inner
def _measure_pairs(
    points: Any, rows: Any, unit: float, manhattan: bool, coordinates: Any, table: Any
) -> None:
    """The rows are taken as offsets from the first, and halved so that none can overflow."""
    factor = 2 / unit if unit > 1e-300 else 0.0
    for i in range(K):
        for j in range(K):
            table[i, j] = 0
    for start in range(0, points.shape[1], _FEATURES):
        first = points[rows[0], start : start + _FEATURES]
        for i in range(1, len(rows)):
            own = points[rows[i], start : start + _FEATURES]
            for j in range(len(own)):
                coordinates[j, i] = (0.5 * np.float64(own[j]) - 0.5 * np.float64(first[j])) * factor
        add_distances(coordinates[: len(first)], manhattan, table)
    for i in range(K):
        for j in range(i):
            table[j, i] = table[i, j]


@inner
def _decay(x: float) -> float:
    """exp(-x), as a series for exp(-x / 256) that is squared eight times. x is at most 4 K."""
    step, value = x * (-1 / 256), 1 / 720
    value = ((((value * step + 1 / 120) * step + 1 / 24) * step + 1 / 6) * step + 1 / 2) * step + 1
    value = value * step + 1
    for _ in range(8):
        value *= value
    return value


@inner
def _solve(matrix: Any, vector: Any, count: int, pivots: Any) -> None:
    """Gaussian elimination, in place. The matrix is positive definite, so it needs no exchanges."""
    for p in range(count):
        inverse = 1 / matrix[p, p]
        for j in range(K):
            pivots[j] = matrix[p, j]
        for i in range(p + 1, count):
            row, factor = matrix[i], pivots[i] * inverse
            vector[i] -= factor * vector[p]
            for j in range(K):  # whole rows, since a loop of fixed length is quicker
                row[j] -= factor * pivots[j]
    for p in range(count - 1, -1, -1):
        vector[p] /= matrix[p, p]
        for i in range(p):
            vector[i] -= matrix[i, p] * vector[p]
