"""Enrol, rename, merge and remove classes."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from osnnd.core.calibration.holdout import hold_out
from osnnd.core.calibration.paper_search import DEFAULT_THRESHOLD
from osnnd.core.gallery import Gallery
from osnnd.core.rows import compact_copy
from osnnd.core.rules import make_rule
from osnnd.core.training import Training
from osnnd.core.types import NONE, Floats, Ints, Metric
from osnnd.errors import Refused, suggestion
from osnnd.model.edits.revision import with_header, with_rows
from osnnd.model.fingerprints import row_fingerprints
from osnnd.model.header import Header
from osnnd.model.header_fields import check_limits, row_fields, rule_fields
from osnnd.model.model import Model
from osnnd.model.space import are_usable

_NO_DIM = 1  # a model must have a dimension, so a blank one has the least


def blank_model(
    metric: Metric,
    threshold: float | None,
    embedder: str | None = None,
    max_distance: float | None = None,
    dim: int | None = None,
) -> Model:
    """A model of no class. The first enrolment gives it a dimension if it has none.

    A threshold of None is estimated from the rows after each edit.
    """
    dim = dim or _NO_DIM
    check_limits(dim, (), embedder)
    rows, codes = np.empty((0, dim), np.float32), np.empty(0, np.int32)
    start = DEFAULT_THRESHOLD if threshold is None else float(threshold)
    rule = make_rule("ratio", start, max_distance=max_distance, single_class=True)
    header = Header(
        **row_fields(rows, ()),
        **rule_fields(rule, hold_out(Training(Gallery(rows, codes, metric)), rule)),
        metric=metric,
        scale="none",
        threshold_source="estimated" if threshold is None else "given",
        known_weight=0.5,
        seed=0,
        embedder=embedder,
    )
    return Model(header, rows, codes, None, int(time.time()))


def is_blank(model: Model) -> bool:
    return model.header.dim == _NO_DIM and not model.header.classes and not model.scaling


def enrolled(model: Model, name: str, vectors: Floats) -> Model:
    """With the vectors as the last rows, in a class that may be new."""
    header = model.header
    if is_blank(model):
        given = header.threshold if header.threshold_source == "given" else None
        model = blank_model(
            header.metric, given, header.embedder, header.max_distance, vectors.shape[1]
        )
    if vectors.shape[1] != model.header.dim:
        raise Refused(
            "bad_dimension",
            f"The vectors have {vectors.shape[1]} features but the model takes {header.dim}. "
            "Enrol vectors from the model's extractor.",
        )
    vectors = compact_copy(vectors)
    for row in np.flatnonzero(~are_usable(model, vectors)).tolist():
        reason = model.why_unmatched(vectors[row])
        raise Refused(reason.code, f"Row {row} (counting from 0): {reason}")
    classes = sorted({*header.classes, name})
    codes = np.concatenate([_recoded(model, classes), np.full(len(vectors), classes.index(name))])
    rows = np.concatenate([model.rows, vectors])
    return with_rows(model, rows, codes.astype(np.int32), classes)


def has_all(model: Model, name: str, vectors: Floats) -> bool:
    """Whether the class has these very vectors, as when an enrolment is sent again."""
    own = model.rows[model.codes == model.code_of.get(name, NONE)]
    if not len(own) or own.shape[1] != vectors.shape[1]:
        return False
    # Fingerprints round to float32, so they only narrow the search.
    alike = own[np.isin(row_fingerprints(own), row_fingerprints(vectors))]
    return set(map(tuple, alike.tolist())).issuperset(map(tuple, vectors.tolist()))


def renamed(model: Model, old: str, new: str) -> Model:
    _require_class(model, old)
    if new in model.code_of and new != old:
        raise Refused(
            "exists", f"There is a class {new!r} already. To join the two, use `osnnctl merge`."
        )
    result, before = _relabelled(model, {old: new}), model.header
    after = result.header
    if result is model or (after.threshold, after.max_distance) != (
        before.threshold,
        before.max_distance,
    ):
        return result
    # The answers are the same, and the fit's figures come from more samples than an edit's.
    return with_header(result, after.changed(expected=before.expected, ratios=before.ratios))


def merged(model: Model, names: Sequence[str], into: str) -> Model:
    for name in (*names, into):
        _require_class(model, name)
    if into in names:
        raise Refused("bad_request", f"{into!r} cannot be merged into itself. Name another class.")
    return _relabelled(model, dict.fromkeys(names, into))


def without_class(model: Model, name: str) -> Model:
    _require_class(model, name)
    classes = [other for other in model.header.classes if other != name]
    kept = model.codes != model.code_of[name]
    codes = model.codes[kept]
    return with_rows(model, model.rows[kept], codes - (codes > model.code_of[name]), classes, kept)


def no_such_class(model: Model, name: str) -> Refused:
    hint = suggestion(name, model.header.classes) if model.code_of else "It has none at all."
    return Refused("not_found", f"The model has no class {name!r}. {hint}")


def _require_class(model: Model, name: str) -> None:
    if name not in model.code_of:
        raise no_such_class(model, name)


def _relabelled(model: Model, names: Mapping[str, str]) -> Model:
    if all(old == new for old, new in names.items()):
        return model
    classes = sorted({names.get(name, name) for name in model.header.classes})
    return with_rows(model, model.rows, _recoded(model, classes, names), classes)


def _recoded(model: Model, classes: Sequence[str], names: Mapping[str, str] = {}) -> Ints:
    """Each row's place in `classes`."""
    code_of = {name: code for code, name in enumerate(classes)}
    places = [code_of[names.get(name, name)] for name in model.header.classes]
    return np.array(places, np.int32)[model.codes]
