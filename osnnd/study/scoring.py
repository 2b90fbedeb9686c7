"""Measures for the answers of one method. Classes are codes from 0, and unknown is `NONE`."""

from dataclasses import asdict

import numpy as np

from osnnd.core.measures import Measures, confusion_matrix, share, weighted_accuracy
from osnnd.core.types import NONE, Ints, Mask
from osnnd.study.results import MEASURES, Scores


def score_answers(truth: Ints, answers: Ints, classes: int) -> Scores:
    """The open-set measures, and macro F1 with unknown as one more class."""
    matrix = confusion_matrix(truth, answers, range(classes))
    measures = asdict(Measures.from_confusion(matrix))
    f1 = 2 * matrix.diagonal() / np.maximum(matrix.sum(axis=0) + matrix.sum(axis=1), 1)
    measures["macro_f1"] = float(f1.mean()) if len(truth) else None
    return {name: measures[name] for name in MEASURES}


def score_detections(truth: Ints, accepted: Mask) -> Scores:
    """Each class decides alone whether a row is its own, and the decisions are pooled."""
    is_own = truth[:, None] == np.arange(accepted.shape[1])
    hits, is_unknown = int((accepted & is_own).sum()), truth == NONE
    aks = share(hits, int(is_own.sum()))
    aus = share(int((~accepted[is_unknown].any(axis=1)).sum()), int(is_unknown.sum()))
    return {
        "aks": aks,
        "aus": aus,
        "na": weighted_accuracy(aks, aus),
        "osfm_micro": share(2 * hits, int(accepted.sum() + is_own.sum())),
        "accuracy": share(int((accepted == is_own).sum()), is_own.size),
    }
