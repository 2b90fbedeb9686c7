"""A new model from an old one, without a new fit: the scaling, whitening and rule stay."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.holdout import MOST_SAMPLES, hold_out
from osnnd.core.reach import far_distance
from osnnd.core.rows import compact_copy
from osnnd.core.rules import Rule, check_threshold
from osnnd.core.training import Training
from osnnd.core.types import Floats, Ints, Mask, Metric
from osnnd.core.typical import typical_distances
from osnnd.errors import Refused
from osnnd.model.describing import check_limits, describe_rows, describe_rule
from osnnd.model.description import Description
from osnnd.model.model import Model

_HOLD_OUT_WORK = 1e10  # multiplications a side: a fraction of a second
_FEWEST_HELD_OUT = 200


def with_rows(
    model: Model, rows: Floats, codes: Ints, classes: Sequence[str], kept: Mask | None = None
) -> Model:
    """`rows` begin with the model's own, or with those that are `kept`. Any others are new."""
    check_limits(rows.shape[1], classes, model.about.embedder)
    rows, groups = compact_copy(rows), model.groups
    old = np.arange(len(model.rows)) if kept is None else np.flatnonzero(kept)
    if groups is not None:
        groups = np.r_[groups[old], groups.max(initial=0) + 1 + np.arange(len(rows) - len(old))]
    about = model.about.changed(**describe_rows(rows, classes), typical=None)
    draft = replace(model, about=about, rows=rows, codes=codes, groups=groups)
    draft.gallery.take_after(model.gallery)
    if about.rule == "relative":
        typical: Floats | None = _inherited_reach(model, old, codes, len(classes))
    else:
        typical = typical_distances(draft.gallery, about.rule)
    far = far_distance(draft.gallery, groups)
    return _tested(draft, replace(draft.rule, typical=typical, far_distance=far))


def with_threshold(model: Model, value: float) -> Model:
    try:
        check_threshold(model.about.rule, value)
    except ValueError as error:
        raise Refused("bad_request", f"{error} It is still {model.about.threshold:g}.") from error
    rule = replace(model.rule, threshold=float(value))
    return _tested(model, rule, threshold_source="given", target_aks=None, target_aus=None)


def empty_model(
    dim: int,
    metric: Metric,
    threshold: float,
    embedder: str | None = None,
    max_distance: float | None = None,
) -> Model:
    """A model of no class, to which every vector is unknown."""
    check_limits(dim, (), embedder)
    rows, codes = np.empty((0, dim), np.float32), np.empty(0, np.int32)
    rule = Rule("ratio", float(threshold), max_distance, rivalless=True)
    about = Description(
        **describe_rows(rows, ()),
        **describe_rule(rule, hold_out(Training(Gallery(rows, codes, metric)), rule)),
        metric=metric,
        scale="none",
        threshold_source="given",
        known_weight=0.5,
        seed=0,
        embedder=embedder,
    )
    return Model(about, rows, codes, None, int(time.time()))


def _inherited_reach(model: Model, old: Ints, codes: Ints, classes: int) -> Floats:
    """The threshold was found for these distances, so they stay. A new class takes their median."""
    before = np.array(model.about.typical or [1.0])
    reach, inherited = np.full(classes, np.nan), before[model.codes[old]]
    np.fmax.at(reach, codes[: len(old)], inherited)  # merged classes take the wider
    return np.where(np.isnan(reach), np.median(before), reach)


def _tested(model: Model, rule: Rule, **fields: object) -> Model:
    """The model under `rule`, with fresh figures from held-out rows and classes."""
    gallery = model.gallery
    affordable = int(_HOLD_OUT_WORK / max(1, gallery.work_a_query))
    most = min(MOST_SAMPLES, max(_FEWEST_HELD_OUT, affordable))
    held = hold_out(Training(gallery, model.groups), rule, most)
    about = model.about.changed(**describe_rule(rule, held), **fields)
    tested = replace(model, about=about, fitted_at=int(time.time()))
    vars(tested)["gallery"] = gallery  # its index is built, and the rows are the same
    return tested
