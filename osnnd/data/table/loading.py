"""Stream a table's blocks into one array, and their labels into a list."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.dataset import Progress, Selection
from osnnd.data.table.cells import normal_labels, texts_of
from osnnd.data.table.columns import Column
from osnnd.data.table.conversion import ConvertedBlock, Converter
from osnnd.data.table.growing_array import GrowingArray, empty_rows
from osnnd.data.table.missing_values import IncompleteRows
from osnnd.data.table.roles import Roles
from osnnd.data.table.table import BlockLoader, Table
from osnnd.errors import Refused

_WORKERS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True)
class Samples:
    """The rows that were loaded, with their labels and extra columns."""

    vectors: NDArray[Any]
    rows: NDArray[np.intp]  # the number from 0 of each row that was taken
    labels: list[str]
    texts: dict[Column, list[str]]  # the extra columns and the keys
    row_count: int  # with those that were dropped

    def where(self, taken: NDArray[np.bool_], scratch: Path | None = None) -> "Samples":
        labels = list(compress(self.labels, taken))
        texts = {column: list(compress(cells, taken)) for column, cells in self.texts.items()}
        rows = np.flatnonzero(taken)
        vectors = empty_rows(len(rows), self.vectors.shape[1], self.vectors.dtype, scratch)
        self.vectors.take(rows, 0, vectors, "clip")  # in its default mode it makes a copy
        return Samples(vectors, self.rows[taken], labels, texts, self.row_count)


def load_samples(
    table: Table, roles: Roles, selection: Selection, progress: Progress | None
) -> Samples:
    converter, incomplete = Converter(table, roles, selection), IncompleteRows(table, roles)
    texts: dict[Column, list[str]] = {column: [] for column in roles.text_columns}
    masks = [np.empty(0, bool)]
    with ThreadPoolExecutor(_WORKERS) as pool:
        array = GrowingArray(pool, selection.scratch, table.vectors)
        for part in _in_order(pool, converter.convert, table.loaders(converter.request)):
            cells = {column: texts_of(part.block.cells[column.key]) for column in texts}
            complete = part.complete
            if roles.label:
                cells[roles.label] = normal_labels(cells[roles.label])
            if roles.label and selection.needs_labels and "" in cells[roles.label]:
                complete = complete & (np.array(cells[roles.label], object) != "")
            if not (is_whole := complete.all()):
                incomplete.add(part, complete)
            for column, text in texts.items():
                text += cells[column] if is_whole else compress(cells[column], complete)
            masks.append(complete)
            array.add(part.matrix if is_whole else part.matrix[complete], part.block.share_done)
            if progress:
                progress(round(1000 * part.block.share_done), 1000)
    mask = np.concatenate(masks)
    if not len(mask):
        raise Refused("bad_data", "It has no rows. Save one sample a row.")
    incomplete.refuse_or_note(selection.skip_incomplete, len(mask))
    labels = texts[roles.label] if roles.label else []
    others = {column: texts[column] for column in (*roles.extras.values(), *roles.keys)}
    return Samples(array.rows(), np.flatnonzero(mask), labels, others, len(mask))


def _in_order(
    pool: Executor,
    convert: Callable[[BlockLoader], ConvertedBlock | None],
    loaders: Iterator[BlockLoader],
) -> Iterator[ConvertedBlock]:
    """Run a few loaders ahead. The first runs alone, since it settles the length of lists."""
    yield from filter(None, map(convert, islice(loaders, 1)))
    running: deque[Future[ConvertedBlock | None]] = deque()
    for loader in loaders:
        running.append(pool.submit(convert, loader))
        while running and (running[0].done() or len(running) > _WORKERS):
            yield from filter(None, [running.popleft().result()])
    yield from filter(None, (future.result() for future in running))
