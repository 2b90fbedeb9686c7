"""A new model from an old one, without a new fit: the scaling, whitening and rule stay.

So does a threshold that was given or searched. Any other is estimated again at each edit.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from osnnd.core.calibration.distance_limits import (
    far_distance,
    max_distance_for,
    single_class_limit,
)
from osnnd.core.calibration.estimate import estimate_threshold
from osnnd.core.calibration.holdout import MOST_SAMPLES, HoldOut, hold_out
from osnnd.core.calibration.options import CalibrationOptions
from osnnd.core.calibration.sweep import best_threshold
from osnnd.core.gallery import Gallery
from osnnd.core.rows import compact_copy
from osnnd.core.rules import Rule
from osnnd.core.training import Training
from osnnd.core.types import Floats, Ints, Mask
from osnnd.errors import Refused
from osnnd.model.header import Header
from osnnd.model.header_fields import check_limits, row_fields, rule_fields, with_real_unknowns
from osnnd.model.model import Model

_HOLD_OUT_WORK = 1e10  # multiplications a side: a fraction of a second
_FEWEST_HELD_OUT = 200


def with_rows(
    model: Model, rows: Floats, codes: Ints, classes: Sequence[str], kept: Mask | None = None
) -> Model:
    """`rows` begin with the model's own, or with those that are `kept`. Any others are new."""
    check_limits(rows.shape[1], classes, model.header.embedder)
    rows, groups = compact_copy(rows), model.groups
    old = np.arange(len(model.rows)) if kept is None else np.flatnonzero(kept)
    if groups is not None:
        groups = np.r_[groups[old], groups.max(initial=0) + 1 + np.arange(len(rows) - len(old))]
    gallery = model.gallery_of(rows, codes)
    gallery.reuse_plan_of(model.gallery)
    rule = model.rule.after_edit(gallery, model.codes[old])
    rule = replace(rule, far_distance=far_distance(gallery, groups), single_class=len(classes) < 2)
    header = model.header.changed(**row_fields(rows, classes), **rule.stored())
    draft = _with_gallery(
        replace(model, header=header, rows=rows, codes=codes, groups=groups), gallery
    )
    return _reassessed(draft, rule, _held_out(draft), model.header)


def with_threshold(model: Model, value: float | None) -> Model:
    """None hands the threshold back to the rows. The same model is returned if nothing changes."""
    header = model.header
    if value is None:
        is_own = header.threshold_source in ("estimated", "searched")
        return model if is_own else _with_own_threshold(model)
    try:
        model.rule.check_threshold(header.rule, value)
    except ValueError as error:
        raise Refused("bad_request", f"{error} It is still {header.threshold:g}.") from error
    if (value, "given") == (header.threshold, header.threshold_source):
        return model
    rule = replace(model.rule, threshold=float(value))
    return _without_targets(model, rule, _held_out(model), threshold_source="given")


def with_max_distance(model: Model, value: float | Literal["auto"] | None) -> Model:
    """Set the limit, measure it once on held-out rows ("auto"), or lift it (None).

    Without one, a lone class is still bounded by its own spread.
    """
    header = model.header
    try:
        CalibrationOptions(max_distance=value)
    except ValueError as error:
        raise Refused("bad_request", str(error)) from error
    if value == (None if header.max_distance_estimated else header.max_distance):
        return model
    held = _held_out(model)
    if value == "auto":
        if not held.known.found.distance.any():
            raise Refused(
                "bad_request",
                "The maximum distance cannot be measured, since no class has two different rows. "
                "Enrol more, or give a number.",
            )
        value = max_distance_for(held.known.found.distance, model.rule.single_class)
    rule = replace(model.rule, max_distance=None if value is None else float(value))
    return _without_targets(model, rule, held, max_distance_estimated=False)


def _with_own_threshold(model: Model) -> Model:
    rule, held = model.rule, _held_out(model)
    if rule.default_threshold is not None:
        rule = replace(rule, threshold=rule.default_threshold)
        return _without_targets(model, rule, held, threshold_source="default")
    if rule.is_ratio:
        return _without_targets(model, rule, held, threshold_source="estimated")
    known, unknown = held.critical_thresholds(rule)
    if not (len(known) and len(unknown)):
        raise Refused(
            "bad_request",
            f"Under the {rule.name} rule the threshold can only be searched, which takes three "
            "classes and two rows in one of them. Give a number.",
        )
    rule = replace(rule, threshold=best_threshold(known, unknown, model.header.known_weight))
    return _without_targets(
        model, rule, held, threshold_source="searched", threshold_search="sweep"
    )


def _without_targets(model: Model, rule: Rule, held: HoldOut, **fields: Any) -> Model:
    """The rule's numbers change, so a target that was met no longer holds."""
    return _reassessed(model, rule, held, model.header, target_aks=None, target_aus=None, **fields)


def _held_out(model: Model) -> HoldOut:
    affordable = int(_HOLD_OUT_WORK / max(1, model.gallery.work_a_query))
    most = min(MOST_SAMPLES, max(_FEWEST_HELD_OUT, affordable))
    return hold_out(Training(model.gallery, model.groups), model.rule, most)


def _reassessed(model: Model, rule: Rule, held: HoldOut, before: Header, **fields: Any) -> Model:
    """The model under `rule`, with fresh estimates and figures from what was held out."""
    header = model.header.changed(**fields, threshold=rule.threshold)
    if header.threshold_source in ("estimated", "default") and rule.default_threshold is None:
        rule = replace(rule, threshold=estimate_threshold(held, len(header.classes)))
        header = header.changed(threshold_source="estimated")
    if header.max_distance_estimated or rule.max_distance is None:
        rule = replace(rule, max_distance=single_class_limit(held) if rule.single_class else None)
        header = header.changed(max_distance_estimated=rule.max_distance is not None)
    header = with_real_unknowns(header.changed(**rule_fields(rule, held)), before)
    return with_header(model, header)


def with_header(model: Model, header: Header) -> Model:
    """The rows are the same, so the gallery and its index are shared."""
    return _with_gallery(replace(model, header=header, fitted_at=int(time.time())), model.gallery)


def _with_gallery(model: Model, gallery: Gallery) -> Model:
    vars(model)["gallery"] = gallery  # fills the cached property
    return model
