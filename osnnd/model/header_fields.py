"""The fields of a `Header` that follow from a model's rows, for fitting and for edits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from osnnd.core.calibration.holdout import FEWEST_SAMPLES, MOST_SAMPLES, HoldOut, ratio_histogram
from osnnd.core.joined import Rows
from osnnd.core.rules import Rule
from osnnd.core.sampling import evenly
from osnnd.core.types import LARGEST, NONE
from osnnd.errors import Refused
from osnnd.limits import MAX_CLASS_BYTES, MAX_DIMENSION, MAX_NAME_BYTES
from osnnd.model.header import Expected, Header, HeldOutRatios, RealUnknowns


def row_fields(rows: Rows, classes: Sequence[str]) -> dict[str, Any]:
    return {
        "rows": len(rows),
        "dim": rows.shape[1],
        "dtype": "<f4" if rows.dtype == np.float32 else "<f8",
        "classes": tuple(classes),
    }


def rule_fields(rule: Rule, held: HoldOut) -> dict[str, Any]:
    aks, aus = held.accuracies(rule)
    sides = held.known.found, held.unknown.found
    known, unknown = (ratio_histogram(side.ratio[side.other_row != NONE]) for side in sides)
    known_accepted, unknown_accepted = (
        np.count_nonzero(rule.answers(side) != NONE) / max(1, len(side.code)) for side in sides
    )
    return {
        **rule.stored(),
        "expected": Expected(aks=aks, aus=aus),
        "ratios": HeldOutRatios(
            known=tuple(known.tolist()),
            unknown=tuple(unknown.tolist()),
            accepted=(float(known_accepted), float(unknown_accepted)),
        ),
    }


def record_unknowns(rule: Rule, held: HoldOut) -> RealUnknowns | None:
    """None unless real unknowns took the place of the held-out classes."""
    side = held.unknown
    if len(side.rows) < FEWEST_SAMPLES or (side.rows != NONE).any():
        return None
    found = side.found.take(evenly(len(side.rows), MOST_SAMPLES))
    scores = replace(rule, max_distance=LARGEST).critical_thresholds(found)
    return RealUnknowns(
        scores=tuple(np.minimum(scores, LARGEST).tolist()),
        distances=tuple(np.minimum(found.distance, LARGEST).tolist()),
    )


def with_real_unknowns(header: Header, before: Header) -> Header:
    """The header, with its figures for unknowns taken from the fit's real ones, if any."""
    real = before.real_unknowns
    if real is None or min(len(header.classes), 2) != min(len(before.classes), 2):
        return header.changed(real_unknowns=None)  # a lone class's scores are of another kind
    no_limit = LARGEST if len(header.classes) > 1 else -1.0
    limit = no_limit if header.max_distance is None else header.max_distance
    passing = (np.array(real.scores) <= header.threshold) & (np.array(real.distances) <= limit)
    return header.changed(
        expected=Expected(aks=header.expected.aks, aus=float(np.mean(~passing))),
        ratios=HeldOutRatios(
            known=header.ratios.known,
            unknown=before.ratios.unknown,
            accepted=(header.ratios.accepted[0], float(passing.mean())),
        ),
    )


def check_limits(dim: int, classes: Sequence[str], embedder: str | None) -> None:
    """Refuse a model whose dimension or names no message could carry."""
    if dim > MAX_DIMENSION:
        raise Refused(
            "too_large",
            f"The data has {dim:,} features, over the limit of {MAX_DIMENSION:,}. "
            "Reduce the dimension first.",
        )
    for kind, names, limit in (
        ("class", classes, MAX_CLASS_BYTES),
        ("embedder", [embedder or ""], MAX_NAME_BYTES),
    ):
        for name in names:
            encoded = name.encode(errors="replace")
            if len(encoded) > limit or encoded.decode() != name:
                raise Refused(
                    "bad_data",
                    f"The {kind} name starting {name[:30]!r} must be valid text of at most "
                    f"{limit:,} bytes. Rename it.",
                )
