"""Find, describe, remove and move single rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Raw

from osnnd.core.types import NONE, Ints
from osnnd.errors import Refused, listing
from osnnd.model.edits.revision import successors_in, with_rows
from osnnd.model.model import Model
from osnnd.model.segment import Origin

_MOST_META_BYTES = 16 << 20


def find_rows(model: Model, row_ids: Sequence[int]) -> Ints:
    """Each id's row in the model, or `NONE`."""
    ids, wanted = model.table.row_ids, np.array(row_ids, model.table.row_ids.dtype)
    rows = np.searchsorted(ids, wanted)
    return np.where(ids.take(rows, mode="clip") == wanted, rows, NONE) if len(ids) else rows + NONE


def rows_named(model: Model, row_ids: Sequence[int]) -> Ints:
    """The rows that have these ids, each once and in order. All must be there."""
    rows = find_rows(model, row_ids)
    if missing := [str(row_ids[place]) for place in np.flatnonzero(rows == NONE).tolist()]:
        raise Refused(
            "not_found",
            f"The model has no row with the id(s) {listing(missing)}. "
            "`osnnctl rows CLASS` lists the rows of a class.",
        )
    return np.unique(rows)


def describe_rows(model: Model, rows: Ints) -> list[dict[str, Any]]:
    """What is known of each row, or of the first that fit in a reply. `meta` is still packed."""
    table, classes = model.table, [*[None] * model.header.negatives, *model.classes]
    columns = (table.view(name)[rows].tolist() for name in ("row_ids", "origins", "added"))
    described, size = [], 0
    for code, row_id, origin, added, note in zip(
        model.codes[rows].tolist(), *columns, table.notes(rows), strict=True
    ):
        if (size := size + len(note.meta or b"")) > _MOST_META_BYTES:
            break
        told = {"source": note.source, "id": note.id, "meta": note.meta and Raw(note.meta)}
        described.append(
            {"row_id": row_id, "class": classes[code], "origin": Origin(origin).name.lower()}
            | {"added": added}
            | {key: value for key, value in told.items() if value is not None}
        )
    return described


def classes_ending_with(model: Model, rows: Ints) -> list[str]:
    """The classes that have no other rows than these."""
    codes, counts = np.unique(model.codes[rows], return_counts=True)
    ending = codes[counts == model.gallery.class_sizes[codes]]
    return [model.header.classes[code] for code in ending.tolist()]


def without_rows(model: Model, rows: Ints) -> Model:
    """A class ends with its last row."""
    ending = set(classes_ending_with(model, rows))
    classes = [name for name in model.header.classes if name not in ending]
    successors = successors_in(model, classes)
    table = model.table.with_class_at(rows, NONE).with_classes(successors)
    return with_rows(model, table, classes, successors, successors[model.codes[rows]])


def moved(model: Model, rows: Ints, name: str) -> Model:
    """With rows of other classes in this one, which may be new. They keep their ids and order."""
    if not len(rows):
        return model
    classes = sorted({*model.header.classes, name}.difference(classes_ending_with(model, rows)))
    successors, code = successors_in(model, classes), classes.index(name)
    table = model.table.with_class_at(rows, len(successors))
    table = table.with_classes(np.append(successors, code))
    changed = np.append(successors[model.codes[rows]], np.full(len(rows), code))
    return with_rows(model, table, classes, successors, changed)
