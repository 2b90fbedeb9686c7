"""The Extreme Value Machine (Rudd et al., 2018): a Weibull of margins around every row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osnnd.core.types import Floats, Ints, Mask
from osnnd.study.baselines.base import Choices, Scorer
from osnnd.study.baselines.calibrated import Thresholded
from osnnd.study.baselines.training_set import Queries, TrainingSet
from osnnd.study.baselines.weibull import Tail, beyond

_TOP_ROWS = 4


@dataclass(eq=False, repr=False, kw_only=True)
class EVM(Thresholded):
    """A class scores the mean probability of the four of its rows that include a query best.

    `tail` is how many rows of other classes shape each row's Weibull. With `cover`, such as 0.5,
    only enough rows are kept to include all of their class with that probability.
    """

    tail: Choices = (12, 25, 50, 100, 200)
    cover: float | None = None

    def _grid(self, sample: TrainingSet) -> dict[str, Any]:
        return {"tail": self.tail}

    def _learn_class(self, sample: TrainingSet, code: int, **setting: Any) -> Scorer:
        rows = sample.members[code]
        distances = sample.own_queries.distances[rows]
        to_others = distances[:, sample.codes != code]
        size = min(int(setting["tail"]), to_others.shape[1])
        margins = np.partition(to_others, size - 1, axis=1)[:, :size] / 2
        if self.cover is not None:
            probabilities = beyond(Tail.of_lowest(margins).log_hazard(distances[:, rows]))
            kept = greedy_cover(probabilities >= self.cover)
            rows, margins = rows[kept], margins[kept]
        return _ExtremeVectors(rows, Tail.of_lowest(margins))


def greedy_cover(covers: Mask) -> list[int]:
    """Few rows that cover every column between them. Each row covers its own."""
    covers = covers | np.eye(len(covers), dtype=bool)
    uncovered, kept = np.ones(len(covers), bool), []
    while uncovered.any():
        kept.append(int(covers[:, uncovered].sum(axis=1).argmax()))
        uncovered &= ~covers[kept[-1]]
    return kept


@dataclass(frozen=True)
class _ExtremeVectors:
    """The rows that stand for one class, each with the Weibull of its margins."""

    rows: Ints
    margins: Tail

    def __call__(self, queries: Queries) -> Floats:
        log_hazards = self.margins.log_hazard(queries.distances[self.rows]).T.copy()
        count = min(_TOP_ROWS, len(self.rows))
        return np.asarray(beyond(np.partition(log_hazards, -count)[:, -count:]).mean(axis=1))
