"""Pair the rows of a file of labels with the vectors, by a column that names them in both."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from osnnd.data.table.columns import Column, Kind
from osnnd.data.table.headings import last_word
from osnnd.data.table.label_column import holds_file_names
from osnnd.errors import Refused
from osnnd.names import normal_name

Cells = Mapping[Column, list[str]]

_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$")
_COUNTED = re.compile(r"\D*([0-9]{1,12})")
_NEARLY_DISTINCT = 0.8
_REMEDY = "If the rows of both are in one order all the same, give --in-order."


class Key(NamedTuple):
    """The column of the labels that names the vectors, and the name that each vector has."""

    column: Column
    names: list[str]


def join(labels: Cells, vectors: Cells) -> tuple[Key | None, list[int | None]]:
    """The key, if there is one, and the row that each vector has among the labels."""
    pairs = [(column, key) for key in vectors for column in labels if _may_match(column, key)]
    for spell in _spellings():
        for column, key in pairs if len(labels) > 1 else ():
            row_of = {spell(cell): row for row, cell in enumerate(labels[column])}
            sample = vectors[key][:: len(vectors[key]) // 100 + 1]
            if len(row_of) < _NEARLY_DISTINCT * len(labels[column]):
                continue
            if 2 * sum(spell(cell) in row_of for cell in sample) <= len(sample):
                continue
            names = list(map(spell, vectors[key]))
            if names == list(map(spell, labels[column])):
                return Key(column, vectors[key]), list(range(len(names)))
            if len(row_of) < len(labels[column]):
                raise Refused(
                    "bad_data",
                    f"Its {column} names the vectors, in another order and some more than once. "
                    "Give each vector a name of its own.",
                )
            return Key(column, vectors[key]), [row_of.get(name) for name in names]
    return None, []


def require_one_order(labels: Cells, vectors: Cells) -> None:
    """Refuse to pair by order where the files themselves say that their orders may differ."""
    if any(cells in vectors.values() for cells in labels.values()):
        return
    for column, key in ((column, key) for key in vectors for column in labels):
        if holds_file_names(column) and holds_file_names(key):
            raise Refused(
                "bad_data",
                f"The names in its {column}, such as {labels[column][0]!r}, are not those of the "
                f"vectors, such as {vectors[key][0]!r}. {_REMEDY}",
            )
    for whose, columns in ("its", labels), ("the vectors'", vectors):
        for column, cells in columns.items():
            if _counts_out_of_order(cells):
                raise Refused(
                    "bad_data",
                    f"The rows are numbered out of order in {whose} {column}, so the labels may "
                    f"land on the wrong vectors. Sort the file by that column. {_REMEDY}",
                )


def _may_match(column: Column, key: Column) -> bool:
    """Two columns of numbers may both merely count the rows, so they need one name."""
    if len(set(column.sample)) < _NEARLY_DISTINCT * len(column.sample) or column.holds_fractions:
        return False
    names = {last_word(c.name).removesuffix("s") for c in (column, key)}
    is_alike = len(names) == 1 and "" not in names
    return is_alike or key.is_key or Kind.NUMBER not in (column.kind, key.kind)


def _spellings() -> list[Callable[[str], str]]:
    """As it is written, and then as ever less of a path."""
    return [normal_name, *(partial(_end_of_path, parts=count) for count in (99, 3, 2, 1))]


def _end_of_path(name: str, parts: int) -> str:
    path = _EXTENSION.sub("", normal_name(name).casefold().replace("\\", "/"))
    return "/".join(path.split("/")[-parts:])


def _counts_out_of_order(cells: list[str]) -> bool:
    """Whether they number the rows from 0 or 1, as `request-7` does, but are sorted in no way."""
    if not all(map(_COUNTED.fullmatch, cells)):
        return False
    numbers = [int(_COUNTED.sub(r"\1", cell)) for cell in cells]
    counts = any(sorted(numbers) == list(range(n, n + len(cells))) for n in (0, 1))
    return counts and numbers != sorted(numbers) and cells != sorted(cells)
