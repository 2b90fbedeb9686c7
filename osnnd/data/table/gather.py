"""Stream a table's blocks into one array, and their labels into a list."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.data.dataset import Progress, Selection
from osnnd.data.table.conversion import Converter, Part
from osnnd.data.table.missing_values import Gaps
from osnnd.data.table.roles import Roles
from osnnd.data.table.stack import Stack
from osnnd.data.table.table import Column, Job, Table, as_names, spelled
from osnnd.errors import Refused

_WORKERS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True)
class Gathered:
    vectors: NDArray[Any]
    rows: NDArray[np.intp]  # the number from 0 of each row that was taken
    labels: list[str]
    kept: dict[str, list[str]]
    row_count: int  # with those that were dropped

    def where(self, taken: NDArray[np.bool_]) -> "Gathered":
        labels = list(compress(self.labels, taken))
        kept = {name: list(compress(cells, taken)) for name, cells in self.kept.items()}
        return Gathered(self.vectors[taken], self.rows[taken], labels, kept, self.row_count)


def gather(table: Table, roles: Roles, selection: Selection, progress: Progress | None) -> Gathered:
    converter, gaps = Converter(table, roles, selection.form.decimal), Gaps(table, roles)
    texts: dict[Column, list[str]] = {c: [] for c in (roles.label, *roles.kept.values()) if c}
    masks = [np.empty(0, bool)]
    with ThreadPoolExecutor(_WORKERS) as pool:
        stack = Stack(pool)
        for part in _in_order(pool, converter.convert, table.jobs(converter.wanted)):
            cells = {column: spelled(part.block.cells[column.key]) for column in texts}
            complete = part.complete
            if roles.label:
                cells[roles.label] = as_names(cells[roles.label])
            if roles.label and selection.needs_labels and "" in cells[roles.label]:
                complete = complete & (np.array(cells[roles.label], object) != "")
            if not (is_whole := complete.all()):
                gaps.add(part, complete)
            for column, text in texts.items():
                text += cells[column] if is_whole else compress(cells[column], complete)
            masks.append(complete)
            stack.add(part.matrix if is_whole else part.matrix[complete], part.block.share_done)
            if progress:
                progress(round(1000 * part.block.share_done), 1000)
    mask = np.concatenate(masks)
    if not len(mask):
        raise Refused("bad_data", "It has no rows. Save one sample a row.")
    gaps.settle(selection.skip_incomplete, len(mask))
    labels = texts[roles.label] if roles.label else []
    kept = {name: texts[column] for name, column in roles.kept.items()}
    return Gathered(stack.rows(), np.flatnonzero(mask), labels, kept, len(mask))


def _in_order(
    pool: Executor, convert: Callable[[Job], Part | None], jobs: Iterator[Job]
) -> Iterator[Part]:
    """Run a few jobs ahead. The first runs alone, since it settles the length of lists."""
    yield from filter(None, map(convert, islice(jobs, 1)))
    running: deque[Future[Part | None]] = deque()
    for job in jobs:
        running.append(pool.submit(convert, job))
        while running and (running[0].done() or len(running) > _WORKERS):
            yield from filter(None, [running.popleft().result()])
    yield from filter(None, (future.result() for future in running))
