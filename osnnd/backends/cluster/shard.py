"""Split a gallery into shards for the workers, and merge what they find."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.rules import Rule
from osnnd.core.search.distance import measure_pairs
from osnnd.core.search.merge import Candidates
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Floats, Ints, Metric


class ShardData(NamedTuple):
    """Every `step`-th row of a gallery from `first` on, and the rule that it is searched for."""

    rows: Floats
    codes: Ints
    metric: Metric
    rule: Rule
    first: int
    step: int

    @classmethod
    def of(cls, gallery: Gallery, rule: Rule, first: int, step: int) -> "ShardData":
        rows, codes = gallery.rows[first::step], gallery.codes[first::step]
        return cls(rows, codes, gallery.metric, rule, first, step)


class Shard:
    """A searchable part of a gallery, which numbers rows as the whole gallery does."""

    def __init__(self, data: ShardData) -> None:
        _, codes = np.unique(data.codes, return_inverse=True)
        self.gallery = Gallery(np.ascontiguousarray(data.rows), codes, data.metric)
        self._rule, self._first, self._step = data.rule, data.first, data.step

    def search(self, queries: Floats, threads: int = 1) -> Candidates:
        gallery = self.gallery
        rows = self._rule.deciding_rows(self._rule.find(gallery, queries, threads=threads))
        query, row = np.nonzero(rows != NONE)[0], rows[rows != NONE]
        # Measured again, as a float64 cannot put the extreme distances in order.
        points = gallery.normalising.apply(queries)
        distances = measure_pairs(points, query, gallery.points, row, gallery.metric)
        return Candidates(query, self._first + row * self._step, *distances)


def merge(parts: Sequence[Candidates], gallery: Gallery, rule: Rule, queries: int) -> Neighbours:
    pairs = Candidates.joined(parts)
    found = rule.from_pairs(pairs.distances, pairs.query, pairs.row, gallery.codes, queries)
    return rule.conclude(gallery, found)
