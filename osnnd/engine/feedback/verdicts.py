"""Truths that have been matched to their results and judged."""

import zlib
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import NONE, Ints, Mask
from osnnd.wire.fields import Truth

RIGHT, MISNAMED, REJECTED = range(3)  # an unknown vector that gets a class is misnamed too
OUTCOMES = 3


class Verdicts(NamedTuple):
    """Truths about one model's answers, column by column."""

    model: str
    classes: tuple[str, ...]  # what the model's classes are called today
    numbers: Ints  # of the results
    keys: NDArray[np.uint64]  # the hashes of their sources and ids
    slots: Ints
    truths: Ints  # a place in `classes`, or a negative `stranger_code`
    outcomes: Ints
    counted: Mask  # for alarms, which count the frames of one episode once
    names: list[Truth]  # the truths as they were sent; none if they are withdrawn
    withdrawn: bool = False  # these were corrected, so they are to be taken out again

    def only(self, kept: Mask) -> "Verdicts":
        cut = Verdicts._make(its[kept] if isinstance(its, np.ndarray) else its for its in self)
        return cut._replace(names=list(compress(self.names, kept.tolist())))


def stranger_code(truth: Truth) -> int:
    """Stands for a truth that names no class, in a result's record, which has no room for text."""
    return NONE - 1 - (zlib.crc32(truth.encode()) >> 2) if truth else NONE


def outcomes_of(answers: Ints, truths: Ints) -> Ints:
    wrong = np.where(answers == NONE, REJECTED, MISNAMED)
    return np.where(answers == np.maximum(truths, NONE), RIGHT, wrong)
