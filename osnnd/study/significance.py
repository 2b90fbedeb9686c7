"""Whether one entry differs from each of the others, over all data sets together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.stats import rankdata, wilcoxon

from osnnd.study.methods import OSNN_METHODS, Entry
from osnnd.study.results import Result, grouped

LEVEL = 0.05

_TESTED = ("na", "osfm_macro", "osfm_micro", "aks", "aus", "accuracy", "macro_f1")


@dataclass(frozen=True)
class Comparison:
    """The outcome of one paired test between the reference and another entry."""

    reference: Entry
    baseline: Entry
    measure: str
    known_classes: int
    pairs: int
    p: float  # already multiplied by the number of baselines
    mark: Literal["w", "l", "."]  # the reference wins, loses, or neither

    def record(self) -> dict[str, Any]:
        return {
            "reference": str(self.reference),
            "rival": str(self.baseline),
            **{key: value for key, value in vars(self).items() if not isinstance(value, Entry)},
        }


def compare(results: Sequence[Result], measures: Sequence[str]) -> list[Comparison]:
    """Two-sided Wilcoxon signed-rank tests, paired by data set and draw, with Bonferroni's factor.

    The reference is the first OSNN method as it normally runs, or else the first entry.
    """
    by_entry = grouped(results, lambda r: r.entry)
    reference = min(by_entry, key=lambda entry: not _is_plain_osnn(entry))
    own = {(r.dataset, r.known_classes, r.draw): r.scores for r in by_entry.pop(reference)}
    comparisons = []
    for baseline, theirs in by_entry.items():
        for known, cases in grouped(theirs, lambda r: r.known_classes).items():
            for measure in (m for m in measures if m in _TESTED):
                pairs = [
                    (own[r.dataset, known, r.draw].get(measure), r.scores.get(measure))
                    for r in cases
                ]
                differences = [a - b for a, b in pairs if a is not None and b is not None]
                if differences:
                    outcome = _test(differences, len(by_entry))
                    comparisons.append(
                        Comparison(reference, baseline, measure, known, len(differences), *outcome)
                    )
    return comparisons


def _test(differences: list[float], baselines: int) -> tuple[float, Literal["w", "l", "."]]:
    rounded = np.round(differences, 12)  # so that equal differences tie
    nonzero = rounded[rounded != 0]
    if not len(nonzero):
        return 1.0, "."
    p = min(1.0, float(wilcoxon(nonzero).pvalue) * baselines)
    if p >= LEVEL:
        return p, "."
    return p, "w" if rankdata(np.abs(nonzero)) @ np.sign(nonzero) > 0 else "l"


def _is_plain_osnn(entry: Entry) -> bool:
    as_usual = entry.known_weight in (None, 0.5) and entry.simulated_unknowns is None
    return entry.method in OSNN_METHODS and as_usual
