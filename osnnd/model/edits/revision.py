"""A new model from an old one, without a new fit: the scaling, whitening and rule stay.

So does a threshold that was given or searched. Any other is estimated again, along with the
expected figures. A large gallery does that only once enough of its rows have changed.
"""

import time
from collections.abc import Mapping, Sequence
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
from osnnd.core.rules import Rule
from osnnd.core.training import Training
from osnnd.core.types import NONE, Ints
from osnnd.errors import Refused
from osnnd.model.header import Header
from osnnd.model.header_fields import check_limits, row_fields, rule_fields, with_real_unknowns
from osnnd.model.model import Model
from osnnd.model.row_table import RowTable

_HOLD_OUT_WORK = 1e10  # multiplications a side: a fraction of a second
_FEWEST_HELD_OUT = 200
_ALWAYS_ASSESSED_WORK = 2e6  # for each query
_NEGLIGIBLE_SHARE = 0.01  # of the rows; that is less than the error of the figures themselves
_FEW_CLASSES = 10  # among so few, one more or less changes what every stranger is nearest to


def with_rows(
    model: Model, table: RowTable, classes: Sequence[str], successors: Ints, changed: Ints
) -> Model:
    """The model with other rows. `successors` has each of its classes' new code, or `NONE`.

    `changed` has the new code of each row that came or moved, and of its former class for each
    that went or moved. That is `NONE` if the class has ended.
    """
    check_limits(table.vectors.shape[1], classes, model.header.embedder)
    table = table.compact() if table.is_small else table
    gallery = model.gallery_of(table)
    gallery.reuse_plan_of(model.gallery)
    rule = model.rule.after_edit(gallery, successors, np.unique(changed[changed != NONE]))
    rule = replace(rule, single_class=len(classes) < 2)
    unassessed = model.header.unassessed_rows + len(changed)
    fields = row_fields(table.vectors, classes) | {"next_row_id": _next_row_id(model, table)}
    is_negligible = (
        gallery.work_a_query > _ALWAYS_ASSESSED_WORK
        and unassessed < _NEGLIGIBLE_SHARE * len(table)
        and min(len(classes), _FEW_CLASSES) == min(len(successors), _FEW_CLASSES)
    )
    lacks_estimate = model.header.threshold_source == "default" and rule.default_threshold is None
    if (is_negligible or not len(changed)) and not lacks_estimate:
        header = model.header.changed(**fields, **rule.stored(), unassessed_rows=unassessed)
        return _revised(replace(model, table=table), header, gallery)
    rule = replace(rule, far_distance=far_distance(gallery, table.groups))
    header = model.header.changed(**fields, **rule.stored())
    draft = _revised(replace(model, table=table), header, gallery)
    return _reassessed(draft, rule, _held_out(draft), model.header)


def successors_in(model: Model, classes: Sequence[str], names: Mapping[str, str] = {}) -> Ints:
    """The place in `classes` of each of the model's, under any new name; `NONE` if it has none."""
    code_of = {name: code for code, name in enumerate(classes)}
    return np.array([code_of.get(names.get(c, c), NONE) for c in model.header.classes], np.int32)


def _next_row_id(model: Model, table: RowTable) -> int:
    """0 where the last row's id tells it, so that a rename and its undoing give the same id."""
    following = int(table.view("row_ids")[-1:].max(initial=NONE)) + 1
    return model.next_row_id if model.next_row_id > following else 0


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
    return _revised(model, header.changed(unassessed_rows=0), model.gallery)


def _revised(model: Model, header: Header, gallery: Gallery) -> Model:
    revised = replace(model, header=header, fitted_at=int(time.time()), version_1_id=None)
    return revised.with_gallery(gallery)
