"""Arrays that are filed under their class's name, in a folder or an archive."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osnnd.data.dataset import Selection
from osnnd.data.formats.arrays import array_table
from osnnd.data.table.headings import names_vector
from osnnd.data.table.table import Table
from osnnd.errors import Refused, suggestion

_PART = re.compile(r"part|shard|batch|chunk", re.IGNORECASE)
_COUNTER = re.compile(r"[\W_]*[0-9]+\)?$")


class Entry(NamedTuple):
    """The vectors of one file, and their labels if it has its own."""

    path: tuple[str, ...]  # within the folder, without the extension
    vectors: NDArray[Any]
    labels: Sequence[str] = ()
    features: tuple[str, ...] | None = None


_NAMINGS: dict[str, tuple[str, Callable[[tuple[str, ...]], str]]] = {
    "folder": ("each one's name or folder", lambda path: path[0]),
    "parent": ("the folder that each file is in", lambda path: "".join(path[-2:-1])),
    "file": ("each one's name", lambda path: path[-1]),
    "prefix": ("each one's name without its number", lambda path: _COUNTER.sub("", path[-1])),
}


def named_table(entries: Sequence[Entry], selection: Selection) -> Table:
    ((dim, _),) = Counter(entry.vectors.shape[1] for entry in entries).most_common(1)
    for entry in entries:
        if entry.vectors.shape[1] != dim:
            raise Refused(
                "bad_dimension",
                f"{'/'.join(entry.path)!r} has {entry.vectors.shape[1]:,} features, but the "
                f"others have {dim:,}. Remove it, or save one vector a row.",
            )
    if len({entry.features for entry in entries} - {None}) > 1:
        raise Refused(
            "bad_data", "Its files differ in their columns, or in their order. Align them."
        )
    counts = [len(entry.vectors) for entry in entries]
    columns = {
        "file": np.repeat(np.array(["/".join(entry.path) for entry in entries], object), counts)
    }
    description = None
    if selection.reads_label_column and all(entry.labels for entry in entries):
        columns["label"] = np.array([name for entry in entries for name in entry.labels], object)
        description = "each file's own labels"
    elif selection.reads_label_column and (naming := _naming(entries, selection)):
        description, name_of = _NAMINGS[naming]
        columns["label"] = np.repeat(np.array([name_of(e.path) for e in entries], object), counts)
    vectors = np.concatenate([entry.vectors for entry in entries])
    table = array_table("vectors", vectors, columns, "label" if description else None)
    listed, file, *labels = table.columns
    listed = replace(listed, description=f"{len(entries):,} arrays")
    file = replace(file, is_key=True)
    labels = [replace(column, description=description) for column in labels]
    label = labels[0] if labels else None
    return replace(
        table, columns=[listed, file, *labels], label=label, origin=file, is_ordered=False
    )


def _naming(entries: Sequence[Entry], selection: Selection) -> str | None:
    """Which part of a path is the class. None if the files are merely numbered."""
    if selection.label:
        if selection.label not in _NAMINGS:
            hint = suggestion(selection.label, _NAMINGS)
            raise Refused("bad_data", f"--label {selection.label} is no part of a path. {hint}")
        return selection.label
    paths = [entry.path for entry in entries]
    deepest = max(paths, key=len)
    if len(deepest) > 2:
        if len({path[:-2] for path in paths}) == 1:
            return "parent"
        raise Refused(
            "bad_data",
            f"The class of {'/'.join(deepest)!r} may be {deepest[0]!r} or {deepest[-2]!r}. "
            "Give --label folder for the first, or --label parent for the second.",
        )
    prefixes = Counter(_COUNTER.sub("", path[-1]) for path in paths if len(path) == 1)
    if len(deepest) == len(prefixes) == 1 < len(paths):
        if not selection.needs_labels:
            return None
        if names_vector(prefix := next(iter(prefixes))) or _PART.fullmatch(prefix):
            raise Refused(
                "bad_data",
                f"Its files, such as {deepest[0]!r}, are parts of one array and have no labels. "
                "Join them and give --labels FILE, or give --label file if each is a class.",
            )
    if len(repeated := [prefix for prefix, count in prefixes.items() if count > 1]) > 1:
        raise Refused(
            "bad_data",
            f"Several names are {repeated[0]!r} and a number. Give --label prefix if they are one "
            "class, or --label file if each is a class of its own.",
        )
    return "folder"
