"""Measures for open-set answers. One that has no samples behind it is None, never 0."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osnnd.core.types import Floats, Ints, Mask

_Z = 1.959964  # for 95% intervals


@dataclass(frozen=True)
class Measures:
    """How well answers match the truth.

    Attributes
    ----------
    aks : share of known samples given their own class
    fu : share of known samples called unknown
    mis : share of known samples given another class
    aus : share of unknown samples called unknown
    na : normalised accuracy, `known_weight * aks + (1 - known_weight) * aus`
    osfm_macro : F-measure of the mean precision and the mean recall of the known classes
    osfm_micro : F-measure of the known classes' pooled counts
    accuracy : share of all samples answered rightly
    known_truths, unknown_truths : how many samples were of each kind
    """

    aks: float | None
    fu: float | None
    mis: float | None
    aus: float | None
    na: float | None
    osfm_macro: float | None
    osfm_micro: float | None
    accuracy: float | None
    known_truths: int
    unknown_truths: int

    @classmethod
    def from_confusion(cls, matrix: ArrayLike, known_weight: float = 0.5) -> Self:
        """The measures of a matrix laid out as `confusion_matrix` returns it."""
        counts = np.asarray(matrix)
        if counts.ndim != 2 or counts.shape[0] != counts.shape[1] or len(counts) < 2:
            raise ValueError(
                f"A confusion matrix is square, with unknown last; got shape {counts.shape}."
            )
        truths, answers = counts.sum(axis=1), counts.sum(axis=0)
        return cls._from_margins(counts.diagonal(), truths, answers, known_weight)

    @classmethod
    def _from_margins(cls, hits: Ints, truths: Ints, answers: Ints, known_weight: float) -> Self:
        """From the matrix's diagonal, row sums and column sums, which is all that is needed."""
        require_weight(known_weight)
        known, unknown = int(truths[:-1].sum()), int(truths[-1])
        right, rejected = int(hits[:-1].sum()), int(answers[-1] - hits[-1])
        aks, aus = share(right, known), share(int(hits[-1]), unknown)
        macro = _f_measure(
            _shares(hits[:-1], answers[:-1]).mean(), _shares(hits[:-1], truths[:-1]).mean()
        )
        micro = _f_measure(share(right, int(answers[:-1].sum())) or 0.0, aks or 0.0)
        return cls(
            aks=aks,
            fu=share(rejected, known),
            mis=share(known - right - rejected, known),
            aus=aus,
            na=weighted_accuracy(aks, aus, known_weight),
            osfm_macro=macro if known + unknown else None,
            osfm_micro=micro if known + unknown else None,
            accuracy=share(int(hits.sum()), known + unknown),
            known_truths=known,
            unknown_truths=unknown,
        )


def evaluate(
    y_true: ArrayLike, y_pred: ArrayLike, classes: ArrayLike, known_weight: float = 0.5
) -> Measures:
    """Score answers. Any label outside `classes`, true or predicted, means unknown.

    >>> evaluate(["a", "b", "new"], ["a", "unknown", "unknown"], classes=["a", "b"]).na
    0.75
    """
    truth, answer, size = _encode(y_true, y_pred, classes)
    hits, truths, answers = (
        np.bincount(codes, minlength=size) for codes in (truth[truth == answer], truth, answer)
    )
    return Measures._from_margins(hits, truths, answers, known_weight)


def confusion_matrix(y_true: ArrayLike, y_pred: ArrayLike, classes: ArrayLike) -> Ints:
    """Counts with truth in rows and answers in columns: `classes` in order, then unknown."""
    truth, answer, size = _encode(y_true, y_pred, classes)
    return np.bincount(truth * size + answer, minlength=size * size).reshape(size, size)


def tally_reasons(reasons: NDArray[Any], truly_known: Mask) -> dict[str, dict[str, Any]]:
    """For each reason of a rejection, its rows, and the share of them that were truly known."""
    kinds = {reason: truly_known[reasons == reason] for reason in ("ambiguous", "far")}
    return {
        reason: {"rows": len(known), "known_share": share(int(known.sum()), len(known))}
        for reason, known in kinds.items()
    }


def openness(
    training_classes: int, testing_classes: int, formula: Literal["osnn", "scheirer"] = "osnn"
) -> float:
    """How open a problem is, from 0 (closed) towards 1. `testing_classes` includes the known.

    With a training and b testing classes, "osnn" is 1 - sqrt(a / b), as in the OSNN paper, and
    "scheirer" is 1 - sqrt(2a / (a + b)), after Scheirer et al. (2013).
    """
    a, b = training_classes, testing_classes
    if not 0 < a <= b:
        raise ValueError(f"Expected 0 < training classes <= testing classes; got {a} and {b}.")
    if formula not in ("osnn", "scheirer"):
        raise ValueError(f"formula must be 'osnn' or 'scheirer'; got {formula!r}.")
    return 1 - math.sqrt(a / b if formula == "osnn" else 2 * a / (a + b))


def share(count: int, total: int) -> float | None:
    return count / total if total else None


def weighted_accuracy(aks: float | None, aus: float | None, weight: float = 0.5) -> float | None:
    """NA, which needs samples of both kinds."""
    return None if aks is None or aus is None else weight * aks + (1 - weight) * aus


def require_weight(known_weight: Any) -> None:
    if not (isinstance(known_weight, float | np.floating) and 0 < known_weight < 1):
        raise ValueError(f"known_weight must be above 0 and below 1; got {known_weight!r}.")


def _encode(y_true: ArrayLike, y_pred: ArrayLike, classes: ArrayLike) -> tuple[Ints, Ints, int]:
    true, predicted, known = (np.asarray(v, dtype=object) for v in (y_true, y_pred, classes))
    if true.ndim != 1 or true.shape != predicted.shape:
        raise ValueError(
            f"Expected two equally long lists of labels; got {true.shape} and {predicted.shape}."
        )
    code_of = {label: code for code, label in enumerate(known)}
    if not code_of or len(code_of) != len(known):
        raise ValueError("classes must list each known class once.")
    truth, answer = (
        np.array([code_of.get(label, len(known)) for label in labels], np.intp)
        for labels in (true, predicted)
    )
    return truth, answer, len(known) + 1


def _shares(counts: Ints, totals: Ints) -> Floats:
    return np.asarray(counts / np.where(totals > 0, totals, 1))


def _f_measure(precision: float, recall: float) -> float:
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def wilson_interval(count: int, total: int) -> list[float] | None:
    """The 95% interval of a share."""
    if not total:
        return None
    middle = count + _Z**2 / 2
    spread = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((middle + side * spread) / (total + _Z**2) for side in (-1, 1))
    return [low if count else 0.0, high if count < total else 1.0]
