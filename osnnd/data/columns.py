"""Decide which column of a table is the label and which are features."""

from collections.abc import Sequence

import numpy as np

from osnnd.data.dataset import Dataset, Selection
from osnnd.data.table import LABEL_NAMES, Column, Table
from osnnd.errors import Refused, listing, suggestion


def select(table: Table, selection: Selection) -> Dataset:
    left_out = [_find(table.columns, wanted) for wanted in selection.ignore]
    notes = []
    if table.columns[0].name == "":
        left_out.append(table.columns[0])
        notes.append("Left out the unnamed first column, as a row index.")
    free = [column for column in table.columns if column not in left_out]

    features = _features_by_name(free, selection)
    label = _find(table.columns, selection.label) if selection.label else None
    if features is None:
        unlabelled = selection.shape and len(free) == selection.shape.dim
        if label is None and (selection.needs_labels or not unlabelled):
            label = _guess_label(free)
        features = [column for column in free if column is not label]
    elif label is None and selection.needs_labels:
        taken = set(features)
        label = _guess_label([column for column in free if column not in taken])
    if not features:
        raise Refused("bad_data", "It has no feature columns. Separate the columns with commas.")

    labels = []
    if label and selection.needs_labels:
        labels = _labels(table, label)
        if not selection.label:
            notes.append(f"Took {label} as the label; --label chooses another.")
    vectors = np.empty((len(table.lines), len(features)))
    for place, column in enumerate(features):
        vectors[:, place] = _finite_numbers(table, column)
    return Dataset(vectors, labels, _names(features), notes)


def _find(columns: Sequence[Column], wanted: str) -> Column:
    by_number = {str(column.number): column for column in columns}
    by_name = {column.name: column for column in columns if column.name}
    if found := by_name.get(wanted) or by_number.get(wanted):
        return found
    hint = suggestion(wanted, by_name) if by_name else f"Give a number from 1 to {len(columns)}."
    raise Refused("bad_data", f"There is no column {wanted!r}. {hint}")


def _names(columns: Sequence[Column]) -> tuple[str, ...] | None:
    """The columns' names, if each has its own."""
    names = tuple(column.name for column in columns if column.name)
    return names if len(set(names)) == len(columns) else None


def _features_by_name(columns: Sequence[Column], selection: Selection) -> list[Column] | None:
    """The model's features in its order, if both it and the table have names."""
    by_name = {column.name: column for column in columns if column.name}
    if not (selection.shape and selection.shape.features and by_name):
        return None
    if missing := [repr(name) for name in selection.shape.features if name not in by_name]:
        raise Refused(
            "bad_dimension",
            f"It lacks {len(missing)} of the model's {selection.shape.dim} feature columns: "
            f"{listing(missing)}. Add or rename them.",
        )
    return [by_name[name] for name in selection.shape.features]


def _guess_label(columns: Sequence[Column]) -> Column:
    if not columns:
        raise Refused("bad_data", "It has no label column. Add one with each row's class.")
    for name in LABEL_NAMES:
        for column in columns:
            if (column.name or "").lower() == name:
                return column
    text = [column for column in columns if column.is_text]
    if len(text) > 1:
        raise Refused(
            "bad_data",
            f"Several columns hold text: {listing(map(str, text))}. "
            "Name the label with --label, and leave the others out with --ignore.",
        )
    return text[0] if text else columns[-1]


def _labels(table: Table, column: Column) -> list[str]:
    labels: list[str] = column.cells.to_pylist()
    if "" in labels:
        line = table.lines[labels.index("")]
        raise Refused("bad_data", f"Line {line} has no label in {column}. Label or remove it.")
    return labels


def _finite_numbers(table: Table, column: Column) -> np.ndarray:
    numbers = column.numbers()
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        cell = column.cells[int(bad[0])].as_py()
        raise Refused(
            "not_finite",
            f"Line {table.lines[bad[0]]}, {column}: {cell[:40]!r} is not a finite number. "
            "Mend the row, or leave the column out with --ignore.",
        )
    return numbers
