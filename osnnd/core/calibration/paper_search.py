"""The paper's threshold search: some training classes pretend to be unknown."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.sampling import evenly, places_in_class
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Floats, Ints, Mask, Progress

Search: TypeAlias = Literal["paper", "sweep"]

DEFAULT_THRESHOLD = 0.8
_LOWEST, _HIGHEST = 0.5, 1.0
_LEVELS = 4
_CANDIDATES = 10
_MOST_VALIDATED = 20_000  # of each kind; the standard error of NA is then under .0025
_VALIDATION_CELLS = 1 << 20


class ThresholdWarning(UserWarning):
    """The threshold could not be searched as asked, and the warning says what is in use."""


def search_threshold(
    gallery: Gallery,
    known_weight: float,
    random: np.random.RandomState,
    progress: Progress | None = None,
    threads: int = 1,
    groups: Ints | None = None,
) -> float:
    """The threshold with the best normalised accuracy in one simulated open-set trial."""
    known, fitting = simulate_open_set(gallery.codes, random, groups)
    code_in_trial = np.where(known, np.cumsum(known) - 1, NONE)[gallery.codes]
    sides = (
        np.flatnonzero(~fitting & (code_in_trial != NONE)),
        np.flatnonzero(code_in_trial == NONE),
    )
    validating = np.concatenate([side[evenly(len(side), _MOST_VALIDATED)] for side in sides])
    gallery.expect(len(validating))
    trial = gallery.under_classes(np.where(fitting, code_in_trial, NONE))
    found = Neighbours.unmatched(len(validating))
    step = max(1, _VALIDATION_CELLS // gallery.rows.shape[1])
    for start in range(0, len(validating), step):  # so that the rows are never all copied
        part = slice(start, start + step)
        found.put(part, trial.search(gallery.rows[validating[part]], threads=threads))
        if progress:
            progress(min(start + step, len(validating)), len(validating))
    truth = code_in_trial[validating]
    return refine(
        normalised_accuracy(
            correct=found.ratio[found.code == truth],
            known_count=int((truth != NONE).sum()),
            unknown=found.ratio[truth == NONE],
            known_weight=known_weight,
        )
    )


def simulate_open_set(
    codes: Ints, random: np.random.RandomState, groups: Ints | None = None
) -> tuple[Mask, Mask]:
    """Which classes play known, and which rows are fitted: half of their rows, or of groups."""
    if groups is None:
        return _draw(codes, random)
    # Every class takes its groups in one order, so that a speaker is on one side throughout.
    turns = random.permutation(groups.max() + 1)[groups]
    pairs, pair_of_row = np.unique(np.c_[turns, codes], axis=0, return_inverse=True)
    known, fitted_pairs = _draw(pairs[:, 1], random, in_order=True)
    return known, fitted_pairs[pair_of_row.ravel()]


def _draw(codes: Ints, random: np.random.RandomState, in_order: bool = False) -> tuple[Mask, Mask]:
    sizes = np.bincount(codes)
    drawn = random.permutation(len(sizes))
    chosen = drawn[: max(2, (len(sizes) + 1) // 2)].copy()
    if sizes[chosen].max() < 2:  # such a draw would leave no known row to validate on
        chosen[-1] = drawn[np.argmax(sizes[drawn] >= 2)]
    known = np.isin(np.arange(len(sizes)), chosen)

    order = np.arange(len(codes)) if in_order else random.permutation(len(codes))
    return known, known[codes] & (places_in_class(codes, order) < (sizes[codes] + 1) // 2)


def normalised_accuracy(
    correct: Floats, known_count: int, unknown: Floats, known_weight: float
) -> Callable[[Floats], Floats]:
    """NA as a function of thresholds, from the ratios of rightly named and of unknown samples."""
    correct, unknown = np.sort(correct), np.sort(unknown)

    def score(thresholds: Floats) -> Floats:
        aks = np.searchsorted(correct, thresholds, side="right") / known_count
        aus = 1 - np.searchsorted(unknown, thresholds, side="right") / len(unknown)
        # Rounded so that equal scores tie, however their two terms were rounded.
        return np.asarray(np.round(known_weight * aks + (1 - known_weight) * aus, 14))

    return score


def refine(score: Callable[[Floats], Floats]) -> float:
    """The best threshold on ever finer grids, each spanning half a step around the last winner."""
    low, high = _LOWEST, _HIGHEST
    winner, best = DEFAULT_THRESHOLD, -np.inf
    for _ in range(_LEVELS):
        candidates = np.linspace(low, high, _CANDIDATES)
        scores = score(candidates)
        if scores.max() >= best:  # a finer grid lacks the last winner, so it can score lower
            winner, best = float(candidates[_middle_of_best_run(scores)]), scores.max()
        half_step = (high - low) / (_CANDIDATES - 1) / 2
        low, high = max(_LOWEST, winner - half_step), min(_HIGHEST, winner + half_step)
    return winner


def _middle_of_best_run(scores: Floats) -> int:
    top = np.flatnonzero(scores == scores.max())
    longest = max(np.split(top, np.flatnonzero(np.diff(top) > 1) + 1), key=len)
    return int(longest[0] + longest[-1]) // 2
