"""Remove from the loaded vectors the columns whose values show that they are not features."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.dataset import Shape
from osnnd.data.table.id_columns import FEWEST_ROWS, id_positions, label_copies
from osnnd.data.table.loading import Samples
from osnnd.data.table.roles import AN_ID, Roles
from osnnd.errors import Refused

_BLOCK_CELLS = 1 << 20
_HUGE_RATIO = 1_000  # times any other value: the one sign of an id that a few rows can give


def prune(roles: Roles, samples: Samples, shape: Shape | None) -> tuple[Roles, Samples]:
    if roles.has_list_column or roles.matched_by_name:
        return roles, samples
    columns, vectors = roles.features, samples.vectors
    ids = id_positions(columns, vectors, samples.rows, samples.labels)
    if shape and _starts_with_huge_numbers(roles, vectors):
        ids = [0]
    ids = [position for position in ids if columns[position] not in roles.forced]
    if shape and len(columns) == shape.dim:
        if ids and roles.spare:
            raise Refused(
                "bad_dimension",
                f"It has one column more than the model takes. Either {columns[ids[0]]} is an id, "
                f"or {roles.spare} is a label. Leave one of them out with --ignore.",
            )
        return roles, samples
    for position in [] if shape else label_copies(vectors, samples.labels):
        if (column := columns[position]) not in roles.forced:
            raise Refused(
                "bad_data",
                f"As a feature, {column} would give the answer away: it is the label as a number. "
                f"Leave it out with --ignore {column.argument}, or give --keep {column.argument}.",
            )
    if not ids:
        return roles, samples
    left_out = roles.left_out | {columns[position]: AN_ID for position in ids}
    rest = np.delete(np.arange(len(columns)), ids)
    roles = replace(roles, features=[columns[i] for i in rest.tolist()], left_out=left_out)
    return roles, replace(samples, vectors=_select_columns(vectors, rest))


def _starts_with_huge_numbers(roles: Roles, vectors: NDArray[Any]) -> bool:
    if len(vectors) >= FEWEST_ROWS or vectors.shape[1] < 2 or roles.features[0].name:
        return False
    first, largest = vectors[:, 0], max(1.0, float(np.abs(vectors[:, 1:]).max()))
    return bool(((first == np.round(first)) & (first > _HUGE_RATIO * largest)).all())


def _select_columns(vectors: NDArray[Any], positions: NDArray[np.intp]) -> NDArray[Any]:
    """The given columns, moved within the same memory, since there may be no room for a copy."""
    count, step = len(vectors), _BLOCK_CELLS // vectors.shape[1] + 1
    narrow = vectors.reshape(-1)[: count * len(positions)].reshape(count, len(positions))
    for start in range(0, count, step):
        narrow[start : start + step] = vectors[start : start + step, positions]
    return narrow
