"""How a model's classes differ from those that a segment was made with. It is usually small."""

from typing import NamedTuple, Self

import numpy as np

from osnnd.core.types import NONE, Ints


class ClassChanges(NamedTuple):
    """The class that most rows with each of a segment's codes have, and the rows that differ."""

    usual: Ints
    odd: Ints
    odd_classes: Ints

    @classmethod
    def between(cls, codes: Ints, classes: Ints) -> Self:
        usual = np.zeros(codes.max(initial=NONE) + 1, np.int32)
        usual[codes] = classes
        odd = np.flatnonzero(usual.take(codes) != classes)
        if 1_000 * len(odd) > len(codes):  # some code's last row may itself be the exception
            is_outvoted = 2 * np.bincount(codes[odd], minlength=len(usual)) > np.bincount(codes)
            voters = odd[is_outvoted[codes[odd]]]
            usual[codes[voters]] = classes[voters]
            odd = np.flatnonzero(usual.take(codes) != classes)
        return cls(usual, odd, classes[odd])

    def applied_to(self, codes: Ints) -> Ints:
        classes = self.usual.take(codes)
        classes[self.odd] = self.odd_classes
        return classes
