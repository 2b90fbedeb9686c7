"""Search a model for its own rows, each as if it were new."""

import numpy as np

from osnnd.core.search.neighbours import Exclusion, Neighbours
from osnnd.core.types import NONE, Ints, Progress
from osnnd.model.model import Model


def held_out(model: Model, rows: Ints) -> Neighbours:
    return search_without(model, rows, leave_out(model, rows))


def leave_out(model: Model, rows: Ints) -> Exclusion:
    """Each row and its group. Without groups, its copies in its own class."""
    groups = model.groups if model.groups is not None else _copies(model, rows)
    return Exclusion(
        rows, np.full(len(rows), NONE), None if groups is None else groups[rows], groups
    )


def search_without(
    model: Model,
    rows: Ints,
    excluded: Exclusion,
    progress: Progress | None = None,
    threads: int = 1,
) -> Neighbours:
    queries = model.scaled(model.rows[rows])
    return model.rule.search(model.gallery, queries, excluded, progress, threads)


def _copies(model: Model, rows: Ints) -> Ints | None:
    """A number for each row of the model that copies of these share. None if they have none."""
    wanted = np.zeros(len(model.header.classes), bool)
    wanted[model.codes[rows]] = True
    classmates = np.flatnonzero(wanted.take(model.codes))
    keys = model.table.view("fingerprints")[classmates] + model.codes[classmates].astype(np.uint64)
    _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) == len(classmates):
        return None
    groups = np.arange(len(model.codes))
    groups[classmates] = classmates[firsts[copy_of]]
    return groups
