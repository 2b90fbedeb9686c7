"""OSNN's threshold search, with a chosen number of classes playing unknown."""

import numpy as np

from osnnd.core.calibration.paper_search import normalised_accuracy, refine
from osnnd.core.gallery import Gallery
from osnnd.core.types import NONE, Floats, Ints, Metric
from osnnd.study.splits import CannotRun, codes_among, halve


def threshold_with_unknowns(
    rows: Floats, codes: Ints, groups: Ints | None, metric: Metric, unknowns: int, seed: int
) -> float:
    """The best threshold. With no unknown classes, it maximises the accuracy on known rows."""
    random = np.random.default_rng(seed)
    known = np.sort(random.permutation(int(codes.max()) + 1)[unknowns:])
    train, test = halve(codes, known, groups, random, round_up=True)
    truth = codes_among(codes, known)
    found = Gallery(rows[train], truth[train], metric).search(rows[test])
    is_unknown = truth[test] == NONE
    if is_unknown.all():
        raise CannotRun("The search needs 2 training rows of a class.")
    return refine(
        normalised_accuracy(
            correct=found.ratio[found.code == truth[test]],
            known_count=int((~is_unknown).sum()),
            unknown=found.ratio[is_unknown] if is_unknown.any() else np.array([np.inf]),
            known_weight=0.5,
        )
    )
