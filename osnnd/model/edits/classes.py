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
from osnnd.core.types import NONE, Floats, Metric
from osnnd.errors import Refused, suggestion
from osnnd.limits import MAX_ROW_ID
from osnnd.model.edits.revision import successors_in, with_rows
from osnnd.model.edits.rows import without_rows
from osnnd.model.fingerprints import row_fingerprints
from osnnd.model.header import Header
from osnnd.model.header_fields import check_limits, row_fields, rule_fields
from osnnd.model.model import Model
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Note, Origin, Segment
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
    now = int(time.time())
    return Model(header, RowTable.of(Segment.of(rows, codes, now)), None, now)


def is_blank(model: Model) -> bool:
    return model.header.dim == _NO_DIM and not model.header.classes and not model.scaling


def enrolled(
    model: Model, name: str, vectors: Floats, notes: Sequence[Note] = (), first_id: int = 0
) -> Model:
    """With the vectors as the last rows, in a class that may be new. No id is below `first_id`."""
    header, first_id = model.header, max(first_id, model.next_row_id)
    if first_id + len(vectors) > MAX_ROW_ID:
        raise Refused("too_large", "All row ids are used. Refit, and start a new state folder.")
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
    sent, vectors = vectors, _as_stored(model, vectors)
    for row in np.flatnonzero(~are_usable(model, vectors)).tolist():
        reason = model.why_unmatched(vectors[row])
        if np.isfinite(sent[row]).all() and not np.isfinite(vectors[row]).all():
            reason = Refused(
                "not_finite", "x is too large for the model's float32. Check its units."
            )
        raise Refused(reason.code, f"Row {row} (counting from 0): {reason}")
    classes = sorted({*header.classes, name})
    successors, codes = successors_in(model, classes), np.full(len(vectors), classes.index(name))
    groups = None
    if model.groups is not None:
        groups = model.groups.max(initial=0) + 1 + np.arange(len(vectors))
    added = Segment.of(vectors, codes, int(time.time()), groups, notes, first_id, Origin.ENROLLED)
    table = model.table.with_classes(successors).with_segment(added)
    return with_rows(
        model, table.compact() if model.table.is_small else table, classes, successors, codes
    )


def has_all(model: Model, name: str, vectors: Floats) -> bool:
    """Whether the class has these very vectors, as when an enrolment is sent again."""
    own = np.flatnonzero(model.codes == model.code_of.get(name, NONE))
    if not len(own) or model.header.dim != vectors.shape[1]:
        return False
    # Fingerprints round to float32, so they only narrow the search.
    own = own[np.isin(model.table.view("fingerprints")[own], row_fingerprints(vectors))]
    wanted = map(tuple, _as_stored(model, vectors).tolist())
    return set(map(tuple, model.rows[own].tolist())).issuperset(wanted)


def renamed(model: Model, old: str, new: str) -> Model:
    _require_class(model, old)
    if new in model.code_of and new != old:
        raise Refused(
            "exists", f"There is a class {new!r} already. To join the two, use `osnnctl merge`."
        )
    return _relabelled(model, {old: new})


def merged(model: Model, names: Sequence[str], into: str) -> Model:
    for name in (*names, into):
        _require_class(model, name)
    if into in names:
        raise Refused("bad_request", f"{into!r} cannot be merged into itself. Name another class.")
    return _relabelled(model, dict.fromkeys(names, into))


def without_class(model: Model, name: str) -> Model:
    _require_class(model, name)
    return without_rows(model, np.flatnonzero(model.codes == model.code_of[name]))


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
    successors = successors_in(model, classes, names)
    merging = [model.code_of[old] for old, new in names.items() if new in model.code_of]
    changed = successors[model.codes[np.isin(model.codes, merging)]] if merging else successors[:0]
    return with_rows(model, model.table.with_classes(successors), classes, successors, changed)


@np.errstate(over="ignore", under="ignore")
def _as_stored(model: Model, vectors: Floats) -> Floats:
    """A large gallery keeps its type of number, since widening it would copy every row."""
    return compact_copy(vectors) if model.table.is_small else vectors.astype(model.rows.dtype)
