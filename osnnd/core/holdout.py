"""How a gallery treats rows and classes that it has not seen, found by hiding its own."""

from dataclasses import dataclass

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.neighbours import Hidden
from osnnd.core.types import NONE, Floats, Ints, Mask, Progress

_MOST_SAMPLES = 5_000  # a side; the standard error of a share is then under .01
_FEWEST_SAMPLES = 20

RATIO_BINS = 100


@dataclass(frozen=True)
class HoldOut:
    """The ratios of training rows searched as strangers to the gallery."""

    known_ratios: Floats  # each row with itself hidden
    named_rightly: Mask  # whether its nearest class was then its own
    unknown_ratios: Floats  # each row with its whole class hidden

    def aks(self, threshold: float) -> float | None:
        return _share(self.named_rightly & (self.known_ratios <= threshold))

    def aus(self, threshold: float) -> float | None:
        return _share(self.unknown_ratios > threshold)


def hold_out(
    gallery: Gallery,
    random: np.random.RandomState,
    progress: Progress | None = None,
    threads: int = 1,
) -> HoldOut:
    """Let a sample of rows play known, and play unknown where two classes would remain."""
    shuffled = random.permutation(len(gallery.codes))
    known = shuffled[gallery.class_sizes[gallery.codes[shuffled]] > 1][:_MOST_SAMPLES]
    unknown = shuffled[: _MOST_SAMPLES if len(gallery.class_sizes) > 2 else 0]
    rows = np.concatenate([known, unknown])
    hidden_codes = np.concatenate([np.full(len(known), NONE), gallery.codes[unknown]])
    found = gallery.search(gallery.rows[rows], Hidden(rows, hidden_codes), progress, threads)
    return HoldOut(
        known_ratios=found.ratio[: len(known)],
        named_rightly=found.code[: len(known)] == gallery.codes[known],
        unknown_ratios=found.ratio[len(known) :],
    )


def ratio_bins(ratios: Floats) -> Ints:
    """Each ratio's place among equal bins from 0 to 1."""
    return np.minimum(ratios * RATIO_BINS, RATIO_BINS - 1).astype(np.intp)


def ratio_histogram(ratios: Floats) -> Ints:
    return np.bincount(ratio_bins(ratios), minlength=RATIO_BINS)


def _share(outcomes: Mask) -> float | None:
    return float(outcomes.mean()) if len(outcomes) >= _FEWEST_SAMPLES else None
