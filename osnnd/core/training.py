"""The rows that a classifier is fitted to, and the space in which they are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from osnnd.core.gallery import Gallery
from osnnd.core.transforms import Whitening
from osnnd.core.types import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Training:
    """What a fit is given. Its whitening and whitened gallery are made on first use."""

    given: Gallery  # before any whitening
    groups: Ints | None = None  # rows with one number are held out together
    unknowns: Floats | None = None  # real examples of what is to be rejected
    whiten: bool = False

    @cached_property
    def whitening(self) -> Whitening | None:
        given = self.given
        return Whitening.learn(given.rows, given.codes, given.metric) if self.whiten else None

    @cached_property
    def gallery(self) -> Gallery:
        return self.gallery_under(self.whitening)

    def gallery_under(self, whitening: Whitening | None) -> Gallery:
        given = self.given
        return (
            Gallery(whitening.apply(given.rows), given.codes, given.metric) if whitening else given
        )

    @property
    def classes(self) -> int:
        return len(self.given.class_sizes)

    @cached_property
    def can_play_known(self) -> Mask:
        """For each row, whether its class has other rows when it and its group are held out."""
        codes = self.given.codes
        units = codes if self.groups is None else np.unique(np.c_[codes, self.groups], axis=0)[:, 0]
        return np.asarray(np.bincount(units)[codes] > 1)

    def obstacle(self, needs_known: bool = True, needs_unknown: bool = True) -> str | None:
        """Why these rows cannot play known or unknown, if they cannot."""
        if needs_unknown and self.classes < 3 and self.unknowns is None:
            classes = "two classes" if self.classes == 2 else "one class"
            return f"with {classes}, none is left to play unknown"
        if needs_known and not self.can_play_known.any():
            unit = "sample" if self.groups is None else "group"
            return f"with one {unit} a class, none is left to play known"
        return None

    def part(self, rows: Ints) -> Self:
        _, codes = np.unique(self.given.codes[rows], return_inverse=True)
        given = Gallery(self.given.rows[rows], codes, self.given.metric)
        return replace(self, given=given, groups=None if self.groups is None else self.groups[rows])


def number_groups(names: ArrayLike, rows: int) -> Ints:
    """Each row's group as a number, in order of first appearance."""
    given = np.asarray(names, dtype=object)
    if given.shape != (rows,):
        raise ValueError(f"groups must have one entry for each of {rows} rows; got {given.shape}.")
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in given], np.intp)
