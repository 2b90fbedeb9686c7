"""Whether columns in different units need scaling, judged on rows that are held out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from osnnd.core.calibration.holdout import FEWEST_SAMPLES, hold_out
from osnnd.core.calibration.paper_search import DEFAULT_THRESHOLD
from osnnd.core.calibration.sweep import best_threshold
from osnnd.core.gallery import Gallery
from osnnd.core.rules import make_rule
from osnnd.core.sampling import evenly, variance_of_mean
from osnnd.core.training import Training
from osnnd.core.transforms import Scale, Scaling, column_ranges
from osnnd.core.types import Floats, Ints, Metric
from osnnd.errors import Refused

# A range n times another's has n * n times its weight in a distance.
_WORTH_A_TRIAL, _WORTH_A_WARNING = 4, 20
_TRIAL_ROWS, _TRIAL_SAMPLES = 3_000, 1_000
_CLEAR_LEAD, _CLEAR_ERRORS = 0.01, 2
_CANDIDATES: tuple[Scale, ...] = "standard", "minmax"


class _Outcomes(NamedTuple):
    right: Floats  # 1 for each sample that was answered rightly
    units: Ints


def choose_scale(rows: Floats, codes: Ints, groups: Ints | None, metric: Metric) -> Scale | None:
    """A scaling that is clearly better than none. None if the rows leave the question open."""
    if _imbalance(rows)[0] < _WORTH_A_TRIAL:
        return "none"
    sample = Training(Gallery(rows, codes, metric), groups).part(evenly(len(rows), _TRIAL_ROWS))
    if sample.classes < 2 or len((plain := _outcomes(sample))[0].right) < FEWEST_SAMPLES:
        return None
    leads = {scale: _lead(sample, scale, plain) for scale in _CANDIDATES}
    best = max(leads, key=leads.__getitem__)
    lead, error = leads[best]
    if lead > max(_CLEAR_LEAD, _CLEAR_ERRORS * error):
        return best
    return None if lead > _CLEAR_LEAD else "none"


def range_warnings(rows: Floats, features: Sequence[str] | None) -> list[str]:
    times, wide, narrow = _imbalance(rows)
    if times < _WORTH_A_WARNING:
        return []
    ranges = column_ranges(rows)
    widest, narrower = (repr(features[i]) if features else f"feature {i}" for i in (wide, narrow))
    return [
        f"Column ranges differ widely: {widest} spans {ranges[wide]:.4g} but {narrower} only "
        f"{ranges[narrow]:.4g}, so the wide columns decide every distance. "
        "Consider --scale standard or --scale minmax."
    ]


def _imbalance(rows: Floats) -> tuple[float, int, int]:
    """How many times the widest column's range is a narrow one's, and which the two are."""
    ranges = column_ranges(rows)
    varying = np.flatnonzero(ranges)
    if not len(varying):
        return 1.0, 0, 0
    # The lower quartile, not the least: images and embeddings have a few almost dead columns.
    by_range = varying[np.argsort(ranges[varying], kind="stable")].tolist()
    narrow, wide = by_range[(len(by_range) - 1) // 4], by_range[-1]
    return float(ranges[wide]) / float(ranges[narrow]), wide, narrow


def _lead(sample: Training, scale: Scale, plain: list[_Outcomes]) -> tuple[float, float]:
    """What the scaling gains over none, and the standard error of that."""
    given = sample.given
    try:
        scaling = Scaling.learn(given.rows[:], scale, given.metric)
        assert scaling
        gallery = Gallery(scaling.apply(given.rows[:]), given.codes, given.metric)
    except (Refused, ValueError):  # a range beyond float64, or a row made zero under cosine
        return -1.0, 0.0
    sides = list(zip(_outcomes(replace(sample, given=gallery)), plain, strict=True))
    gains = [new.right - old.right for new, old in sides]
    variance = sum(map(variance_of_mean, gains, (side.units for side in plain)))
    return float(np.mean([gain.mean() for gain in gains])), math.sqrt(variance) / len(gains)


def _outcomes(sample: Training) -> list[_Outcomes]:
    """For knowns and unknowns at their best threshold, or else for the nearest row alone."""
    rule = make_rule("ratio", DEFAULT_THRESHOLD)
    held = hold_out(sample, rule, _TRIAL_SAMPLES)
    known, unknown = held.critical_thresholds(rule)
    known_units, unknown_units = (side.units(sample.groups) for side in (held.known, held.unknown))
    if not (len(known) and len(unknown)):
        return [_Outcomes(1.0 * held.named_rightly, known_units)]
    threshold = best_threshold(known, unknown, 0.5)
    return [
        _Outcomes(1.0 * (known <= threshold), known_units),
        _Outcomes(1.0 * (unknown > threshold), unknown_units),
    ]
