"""The paper's class verification, which looks at the second nearest row."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.rules.ratio import RatioRule
from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.types import NONE, Floats, Ints, Progress


@dataclass
class _WithSecond(Neighbours):
    """Also the class of the second nearest row."""

    second_code: Ints


class VerificationRule(RatioRule):
    """Accepts a query only if its two nearest rows are of one class."""

    default_threshold, tried_by_auto, overruled_by = 1.0, False, "second_neighbour"

    def _critical_threshold(self, found: Neighbours) -> Floats:
        return np.where(cast(_WithSecond, found).second_code == found.code, found.ratio, np.inf)

    def find(
        self,
        gallery: Gallery,
        queries: Floats,
        excluded: Exclusion | None = None,
        progress: Progress | None = None,
        threads: int = 1,
    ) -> Neighbours:
        found = gallery.search(queries, excluded, progress, threads)
        if excluded:
            excluded = excluded.and_row(found.row, len(gallery.rows))
        excluded = excluded or Exclusion(found.row, np.full(len(queries), NONE))
        second = gallery.search(queries, excluded, progress, threads)
        return _WithSecond(**vars(found), second_code=second.code)
