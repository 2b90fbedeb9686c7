"""Tell from their names and shapes what several arrays are: vectors and labels, or classes."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osnnd.data.dataset import Selection
from osnnd.data.formats.arrays import array_table, as_rows, without_unit_axes
from osnnd.data.formats.named_arrays import Entry, named_table
from osnnd.data.table.feature_columns import FEWEST_EMBEDDED
from osnnd.data.table.headings import names_identity, names_vector
from osnnd.data.table.table import Table
from osnnd.errors import Refused, listing

_VECTOR_NAMES = ("x", "embeddings", "embedding", "features", "vectors", "data")
_LABEL_NAMES = ("y", "labels", "label", "class", "target", "names")
_UNNAMED = re.compile(r"arr_[0-9]+")


class Stored(NamedTuple):
    """What is known of an array before it is loaded."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def is_matrix(self) -> bool:
        shape = without_unit_axes(self.shape)
        return len(shape) == 2 and shape[1] > 1 and self.dtype.kind in "biuf"


def array_set_table(
    arrays: Mapping[str, Stored], load: Callable[[str], NDArray[Any]], selection: Selection
) -> Table:
    if _are_classes(arrays, selection):
        paths = _paths(list(arrays))
        entries = [Entry(paths[n], as_rows(load(n), repr(n), may_be_one=True)) for n in arrays]
        return named_table(entries, selection)
    name = _find(arrays, selection.vector_column) if selection.vector_column else _vectors(arrays)
    vectors = as_rows(load(name), name, may_be_one=not selection.needs_labels)
    rows = (len(vectors),), (len(vectors), 1)
    columns = [other for other, array in arrays.items() if array.shape in rows and other != name]
    label = _label(arrays, columns, selection) if selection.reads_label_column else None
    keys = [c for c in columns if selection.label_file and arrays[c].dtype.kind in "SUiu"]
    extras = [_find(arrays, wanted) for wanted in selection.extra_columns]
    others = {other: load(other) for other in (label, *extras, *keys) if other}
    return array_table(name, vectors, others, label)


def _are_classes(arrays: Mapping[str, Stored], selection: Selection) -> bool:
    """Whether each array holds vectors, so that its name can only be their class."""
    if selection.vector_column or not arrays or _usual(arrays, _LABEL_NAMES[:2]):
        return False
    if any(map(_UNNAMED.fullmatch, arrays)) or all(map(names_vector, arrays)):
        return False
    if _usual(arrays, _VECTOR_NAMES) and not (selection.fitting and len(arrays) > 2):
        return False
    widths = [without_unit_axes(array.shape)[-1:] for array in arrays.values()]
    kinds = [array.dtype.kind for array in arrays.values()]
    is_alike = set(kinds) == {"f"} or (len(set(widths)) == 1 and set(kinds) <= set("biuf"))
    return is_alike and len(arrays) > 1 and (len(set(widths)) == 1 or len(arrays) > 2)


def _paths(names: list[str]) -> dict[str, tuple[str, ...]]:
    """A zip of a folder starts each name with the folder's. A rare slash is part of a name."""
    if not all("/" in name for name in names):
        return {name: (name,) for name in names}
    has_root = len({name.partition("/")[0] for name in names}) == 1
    return {name: tuple(name.split("/")[has_root:]) for name in names}


def _usual(arrays: Mapping[str, Stored], names: tuple[str, ...]) -> str | None:
    by_case = {name.lower(): name for name in arrays}
    return next((by_case[name] for name in names if name in by_case), None)


def _find(arrays: Mapping[str, Stored], wanted: str) -> str:
    if found := wanted if wanted in arrays else _usual(arrays, (wanted.lower(),)):
        return found
    raise Refused("bad_data", f"There is no array {wanted!r}, only: {listing(arrays)}. Name one.")


def _vectors(arrays: Mapping[str, Stored]) -> str:
    if usual := "X" if "X" in arrays else _usual(arrays, _VECTOR_NAMES):
        return usual
    names = [name for name, array in arrays.items() if array.is_matrix] or list(arrays)
    names = [n for n in names if arrays[n].shape[-1:] >= (FEWEST_EMBEDDED,)] or names
    names = list(filter(names_vector, names)) or names
    if len(names) != 1:
        shapes = listing(f"{name} {array.shape}" for name, array in arrays.items()) or "none"
        raise Refused(
            "bad_data",
            f"It is not clear which of its arrays holds the vectors: {shapes}. "
            "Name it with --vectors, and the labels with --label.",
        )
    return names[0]


def _label(arrays: Mapping[str, Stored], columns: list[str], selection: Selection) -> str | None:
    """`columns` are the arrays that have a value for each vector."""
    if selection.label:
        return _find(arrays, selection.label)
    if usual := _usual(arrays, _LABEL_NAMES):
        return usual
    names = list(filter(names_identity, columns))
    if not names and (selection.needs_labels or all(map(_UNNAMED.fullmatch, arrays))):
        names = [name for name in columns if arrays[name].dtype.kind != "f" or len(columns) == 1]
    if len(names) == 1 or not selection.needs_labels:
        return names[0] if names else None
    shapes = listing(f"{name} {array.shape}" for name, array in arrays.items())
    fault = "Several arrays have" if names else "No array has"
    raise Refused(
        "bad_data",
        f"{fault} a label for each vector: it holds {shapes}. "
        "Name the labels with --label, or give --labels FILE.",
    )
