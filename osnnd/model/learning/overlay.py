"""Lay what was learnt over the operator's model.

Negatives are vectors that truth has called strangers. They are the rows of a first class that has
no name and is never an answer, so every index and back end searches them as it does other rows.
"""

from dataclasses import replace

import numpy as np

from osnnd.core.types import NONE
from osnnd.model.edits.revision import successors_in
from osnnd.model.header import NEGATIVES, Header
from osnnd.model.header_fields import row_fields
from osnnd.model.learning.examples import Examples
from osnnd.model.learning.learnt import Learnt
from osnnd.model.model import Model
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Note, Origin, Segment


def overlaid(base: Model, learnt: Learnt) -> Model:
    """The model to serve. It is `base` itself if nothing that was learnt applies."""
    examples, threshold = learnt.in_service(), None if learnt.is_set_aside else learnt.threshold
    if not takes_negatives(base):
        examples = examples.take(~examples.facts["is_stranger"])
    follows_truth = threshold is not None and _threshold_may_move(base.header)
    if not (len(examples) or follows_truth):
        return base
    model = with_examples(base, examples)
    fields = {"threshold": threshold, "threshold_source": "learnt"} if follows_truth else {}
    header = model.header.changed(**fields)
    return replace(model, header=header, fitted_at=learnt.stepped_at, unlearnt=base).with_gallery(
        model.gallery
    )


def takes_negatives(base: Model) -> bool:
    """A lone class is judged by its distance alone, since there is no other."""
    return len(base.classes) > 1


def with_examples(base: Model, examples: Examples) -> Model:
    """With the examples as its last rows. Its figures stay, as truths now measure it."""
    if not len(examples):
        return replace(base, version_1_id=None).with_gallery(base.gallery)
    facts, header = examples.facts, base.header
    classes = list(header.classes)
    if facts["is_stranger"].any() and not header.negatives:
        classes.insert(0, NEGATIVES)
        header = header.changed(threshold_without_negatives=header.threshold)
    code_of = {name: code for code, name in enumerate(classes)}
    codes = np.where(facts["is_stranger"], 0, [code_of.get(name, 0) for name in examples.names])
    groups = None if base.groups is None else base.groups.max() + 1 + np.arange(len(codes))
    notes = [Note(*note) for note in examples.notes]
    vectors = examples.vectors.astype(base.rows.dtype)
    segment = replace(
        Segment.of(vectors, codes, 0, groups, notes, origin=Origin.LEARNT),
        row_ids=facts["row_id"].copy(),
        added=facts["time"].copy(),
    )
    table = base.table.with_classes(successors_in(base, classes)).with_segment(segment)
    return _with_table(base, header, table, classes)


def without_negatives(model: Model) -> Model:
    """A threshold that was learnt beside them goes too, as it would be too loose."""
    header = model.header
    if not header.negatives:
        return model
    if header.threshold_source == "learnt":
        earlier = header.threshold_without_negatives
        header = header.changed(threshold=earlier, threshold_source="searched")
    header = header.changed(
        negatives=False, threshold_without_negatives=None, next_row_id=model.next_row_id
    )
    table = model.table.with_classes(np.arange(NONE, len(model.classes)))
    return _with_table(model, header, table.without_removed(), list(model.classes))


def _with_table(model: Model, header: Header, table: RowTable, classes: list[str]) -> Model:
    gallery = model.gallery_of(table)
    gallery.reuse_plan_of(model.gallery)
    rule = model.rule.after_edit(gallery, successors_in(model, classes), np.zeros(0, int))
    header = header.changed(
        **row_fields(table.vectors, classes),
        **{key: tuple(numbers.tolist()) for key, numbers in rule.learnt.items()},
        negatives=classes[0] == NEGATIVES and header.threshold_without_negatives is not None,
    )
    changed = replace(model, header=header, table=table, version_1_id=None, unlearnt=None)
    return changed.with_gallery(gallery)


def _threshold_may_move(header: Header) -> bool:
    """Not one that the operator set, or asked to meet a rate."""
    is_set = header.threshold_source == "given" or header.target_aks or header.target_aus
    return not is_set and len(header.classes) > 1 and header.rule != "cv"
