"""Vectors of forty classes, and models that know some of those."""

import numpy as np

from osnnd.model import FitOptions, fit

DIM, CLASSES = 128, 40
STRANGERS = range(35, CLASSES)  # no fitted model has these
_CENTRES = np.random.default_rng(0).normal(size=(CLASSES, DIM))


def vectors_of(classes, random):
    return (_CENTRES[classes] + 0.6 * random.normal(size=(len(classes), DIM))).astype("<f4")


def any_vectors(count, random):
    return vectors_of(random.integers(CLASSES, size=count), random)


def fitted_models():
    """Three small ones, of which one lets learning move its threshold, and one of 50 MB."""
    random = np.random.default_rng(1)

    def fitted(rows, classes, threshold):
        codes = np.arange(rows) % classes
        options = FitOptions(threshold, scale="none")
        return fit(vectors_of(codes, random), [f"c{code}" for code in codes], options)[0]

    small = [fitted(1_000, 20, 0.8), fitted(1_500, 25, None), fitted(2_000, 30, 0.8)]
    return small, fitted(100_000, STRANGERS.start, 0.8)
