"""How a gallery treats rows and classes that it has not seen, found by holding out its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from osnnd.core.rules import Rule
from osnnd.core.sampling import assign_folds, evenly
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.training import Training
from osnnd.core.transforms import Whitening
from osnnd.core.types import NONE, Floats, Ints, Mask, Progress

MOST_SAMPLES = 5_000  # of each kind; the standard error of a share is then under .01
FEWEST_SAMPLES = 20
FOLDS = 5
RATIO_BINS = 100


class Samples(NamedTuple):
    """Held-out samples of one kind, known or unknown, and their neighbours."""

    rows: Ints  # `NONE` for a real unknown
    folds: Ints  # by row or group for the known, and by class for the unknown
    found: Neighbours

    def units(self, of_rows: Ints | None) -> Ints:
        """Each sample's unit: its row's entry in `of_rows`, or else a number of its own."""
        own = -1 - np.arange(len(self.rows))
        return own if of_rows is None else np.where(self.rows == NONE, own, of_rows[self.rows])

    def take(self, kept: Ints | Mask) -> "Samples":
        return Samples(self.rows[kept], self.folds[kept], self.found.take(kept))


@dataclass(frozen=True)
class HoldOut:
    """The neighbours of samples that stand in for new known vectors and for unknown ones."""

    known: Samples  # rows searched with themselves and their group excluded
    unknown: Samples  # rows with their whole class excluded as well, or real unknowns
    known_codes: Ints  # the true class of each known sample

    @property
    def named_rightly(self) -> Mask:
        """Whether each known sample's nearest class was its own."""
        return np.asarray(self.known.found.code == self.known_codes)

    def recognised(self) -> Neighbours:
        return self.known.found.take(self.named_rightly)

    def critical_thresholds(self, rule: Rule) -> tuple[Floats, Floats]:
        """The least thresholds at which the known are answered rightly and the unknown wrongly."""
        is_right = rule.best_classes(self.known.found) == self.known_codes
        known = np.where(is_right, rule.critical_thresholds(self.known.found), np.inf)
        return known, rule.critical_thresholds(self.unknown.found)

    def accuracies(self, rule: Rule) -> tuple[float | None, float | None]:
        """AKS and AUS, or None for one that has too few samples."""
        known, unknown = self.critical_thresholds(rule)
        return _share(known <= rule.threshold), _share(unknown > rule.threshold)


def hold_out(
    training: Training,
    rule: Rule,
    most: int = MOST_SAMPLES,
    progress: Progress | None = None,
    threads: int = 1,
) -> HoldOut:
    """Let up to `most` rows play known, and as many play unknown where two classes would remain.

    Enough real unknowns take the place of the latter, and fewer join them.
    """
    codes, real = training.given.codes, training.unknowns
    real = training.given.rows[:0] if real is None else real[evenly(len(real), most)]
    able = np.flatnonzero(training.can_play_known)
    known = able[evenly(len(able), most)]
    simulates = training.classes > 2 and len(real) < FEWEST_SAMPLES
    unknown = evenly(len(codes), most if simulates else 0)

    row_folds, class_folds = assign_folds(codes, training.groups, FOLDS), codes % FOLDS
    rows = np.r_[known, unknown, np.full(len(real), NONE)]
    folds = np.r_[row_folds[known], class_folds[unknown], np.arange(len(real)) % FOLDS]
    excluded = Exclusion(rows, np.r_[np.full(len(known), NONE), codes[unknown], rows[rows == NONE]])
    if (groups := training.groups) is not None:
        excluded = excluded._replace(
            group=np.where(rows == NONE, NONE, groups[rows]), groups=groups
        )
    own_folds = np.where(rows == NONE, folds, row_folds[rows])

    places, parts = [], []
    for at, whitening in _spaces(training, row_folds, own_folds):
        first_real = np.searchsorted(at, len(rows) - len(real))
        points = training.given.rows[rows[at[:first_real]]]
        if first_real < len(at):
            points = np.concatenate([points, real[at[first_real:] - len(rows)]])
        points = whitening.apply(points) if whitening else points
        gallery = training.gallery_under(whitening)
        if whitening:
            gallery.expect_only(len(at), rule.nearest_rows)
        parts.append(rule.search(gallery, points, excluded.take(at), progress, threads))
        places.append(at)
    played = Samples(rows, folds, Neighbours.joined(parts).take(np.argsort(np.concatenate(places))))
    # Excluding a group can take away every other class, and there is then no ratio.
    judged = (played.found.row if rule.single_class else played.found.other_row) != NONE
    as_known = played.take(judged & (np.arange(len(rows)) < len(known)))
    as_unknown = played.take(judged & (np.arange(len(rows)) >= len(known)))
    return HoldOut(as_known, as_unknown, codes[as_known.rows])


def _spaces(
    training: Training, row_folds: Ints, sample_folds: Ints
) -> Iterator[tuple[Ints, Whitening | None]]:
    """Which samples to search under which whitening: one that was not learnt from them."""
    given = training.given
    if not (training.whiten and len(sample_folds)):
        yield np.arange(len(sample_folds)), None
        return
    for fold in np.unique(sample_folds):
        others = np.flatnonzero(row_folds != fold)
        among = others if len(others) else None  # all the rows are one group
        whitening = Whitening.learn(given.rows, given.codes, given.metric, among)
        yield np.flatnonzero(sample_folds == fold), whitening


def ratio_bins(ratios: Floats) -> Ints:
    """Each ratio's place among equal bins from 0 to 1."""
    return np.minimum(ratios * RATIO_BINS, RATIO_BINS - 1).astype(np.intp)


def ratio_histogram(ratios: Floats) -> Ints:
    return np.bincount(ratio_bins(ratios), minlength=RATIO_BINS)


def _share(outcomes: Mask) -> float | None:
    return float(outcomes.mean()) if len(outcomes) >= FEWEST_SAMPLES else None
