"""Take out of the gathered vectors the columns that their values show to be no features."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.dataset import Shape
from osnnd.data.table.gather import Gathered
from osnnd.data.table.id_columns import FEWEST_ROWS, label_copies, numbering_places
from osnnd.data.table.roles import Roles, left_out
from osnnd.errors import Refused

_BLOCK_CELLS = 1 << 20
_DWARFS = 1_000  # times any other value: the one sign of an id that a few rows can give


def prune(
    roles: Roles, found: Gathered, shape: Shape | None, notes: list[str]
) -> tuple[Roles, Gathered]:
    if roles.is_listed or roles.matched_by_name:
        return roles, found
    columns, vectors = roles.features, found.vectors
    ids = numbering_places(columns, vectors, found.rows, found.labels)
    if shape and _starts_with_huge_numbers(roles, vectors):
        ids = [0]
    ids = [place for place in ids if columns[place] not in roles.forced]
    if shape and len(columns) == shape.dim:
        if ids and roles.spare:
            raise Refused(
                "bad_dimension",
                f"It has one column more than the model takes. Either {columns[ids[0]]} is an id, "
                f"or {roles.spare} is a label. Leave one of them out with --ignore.",
            )
        return roles, found
    for place in [] if shape else label_copies(vectors, found.labels):
        if (column := columns[place]) not in roles.forced:
            raise Refused(
                "bad_data",
                f"As a feature, {column} would give the answer away: it is the label as a number. "
                f"Leave it out with --ignore {column.argument}, or give --keep {column.argument}.",
            )
    if not ids:
        return roles, found
    notes += [left_out(columns[place], "an id") for place in ids]
    rest = np.delete(np.arange(len(columns)), ids)
    roles = replace(roles, features=[columns[place] for place in rest.tolist()])
    return roles, replace(found, vectors=_narrowed(vectors, rest))


def _starts_with_huge_numbers(roles: Roles, vectors: NDArray[Any]) -> bool:
    if len(vectors) >= FEWEST_ROWS or vectors.shape[1] < 2 or roles.features[0].name:
        return False
    first, largest = vectors[:, 0], max(1.0, float(np.abs(vectors[:, 1:]).max()))
    return bool(((first == np.round(first)) & (first > _DWARFS * largest)).all())


def _narrowed(vectors: NDArray[Any], places: NDArray[np.intp]) -> NDArray[Any]:
    """In the same memory, since there may be no room for a copy."""
    count, step = len(vectors), _BLOCK_CELLS // vectors.shape[1] + 1
    narrow = vectors.reshape(-1)[: count * len(places)].reshape(count, len(places))
    for start in range(0, count, step):
        narrow[start : start + step] = vectors[start : start + step, places]
    return narrow
