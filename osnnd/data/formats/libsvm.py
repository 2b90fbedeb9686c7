"""libsvm's sparse lines: `label index:value ...`, where an absent index means zero."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from osnnd.data.dataset import Selection
from osnnd.data.formats.arrays import as_lists
from osnnd.data.formats.base import Source
from osnnd.data.limits import check_size, check_width
from osnnd.data.table.columns import Column
from osnnd.data.table.numbers import Notation
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.data.text.lines import Chunk
from osnnd.errors import Refused
from osnnd.limits import MAX_DIMENSION

_PAIR = r"[0-9]{1,9}:[^\s:]+"
_LINE = re.compile(rf"([^\s:]+\s+)?(qid:\S+\s+)?{_PAIR}(\s+{_PAIR})*")
_COMMENT = re.compile(r"(^|\s)#.*")
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class _Sparse:
    """The rows of one chunk, as their index:value pairs."""

    lines: NDArray[np.intp]  # for each row
    labels: list[str]
    rows: NDArray[Any]  # for each pair, in order of row
    indices: NDArray[Any]
    values: NDArray[np.float64]

    def line_of(self, pair: int | np.integer[Any]) -> int:
        return int(self.lines[self.rows[pair]])


def matches(source: Source) -> bool:
    if source.selection.format.delimiter:
        return False
    top = _content(source.text.first)[:100]
    lines = [line for _, line in top if len(line.split(maxsplit=1)) > 1 or ":" in line]
    pairs = [
        line for line in lines if _LINE.fullmatch(line) and not re.search("[,;]", line.split()[-1])
    ]
    return 2 * len(pairs) > len(lines)


def read(source: Source) -> Table:
    selection, notes, progress = source.selection, source.notes, source.progress
    parts = []
    for chunk in source.text:  # the width is known only at the end
        parts.append(_parse(chunk))
        if progress:
            progress(round(1000 * chunk.share_done), 1000)
    base = _index_base(parts, selection, notes)
    dim = max(int(part.indices.max(initial=base)) for part in parts) - base + 1
    if selection.shape:
        dim = selection.shape.dim
    check_width(dim, MAX_DIMENSION)
    for part in parts:
        _check_range(part, base, dim)
    count = sum(len(part.lines) for part in parts)
    check_size("Its vectors would take", 8 * count * dim)
    listed, label = (
        Column(2, "features", (), holds_lists=True, description="the index:value pairs"),
        Column(1, "label", (), description="the first word of each line"),
    )

    def block(part: _Sparse, start: int, end: int, share_done: float) -> Block:
        pairs = slice(*np.searchsorted(part.rows, [start, end]))
        dense = np.zeros((end - start, dim))
        dense[part.rows[pairs] - start, part.indices[pairs] - base] = part.values[pairs]
        cells = {listed.key: as_lists(dense), label.key: pa.array(part.labels[start:end])}
        return Block(pa.record_batch(cells), part.lines[start:end], share_done)

    def loaders(_: ColumnRequest) -> Iterator[BlockLoader]:
        done, step = 0, _BLOCK_CELLS // dim
        for part in parts:
            for start in range(0, len(part.lines), step):
                end = min(start + step, len(part.lines))
                done += end - start
                yield partial(block, part, start, end, done / count)

    return Table(
        [label, listed], loaders, notes, label=label, has_fixed_roles=True, index_base=base
    )


def _content(chunk: Chunk) -> list[tuple[int, str]]:
    lines = chunk.filled_lines()
    if b"#" in chunk.data:
        lines = [(number, _COMMENT.sub("", line).strip()) for number, line in lines]
    return [(number, line) for number, line in lines if line]


def _parse(chunk: Chunk) -> _Sparse:
    lines, labels, tails = [], [], []
    for number, line in _content(chunk):
        label, *tail = ["", line] if re.match(r"[0-9]+:", line) else line.split(maxsplit=1)
        if tail and tail[0].startswith("qid:"):
            tail = tail[0].split(maxsplit=1)[1:]
        lines.append(number)
        labels.append(label)
        tails.append(tail[0] if tail else None)
    split = pc.utf8_split_whitespace(pa.array(tails, pa.string()))
    pairs, rows = split.flatten(), np.asarray(pc.list_parent_indices(split), np.int32)

    def refuse(pair: int | np.integer[Any], fault: str) -> Refused:
        cell = pairs[int(pair)].as_py()[:40]
        return Refused("bad_data", f"Line {lines[rows[pair]]}: {cell!r} {fault}. Mend the line.")

    if len(bad := np.flatnonzero(~np.asarray(pc.match_substring_regex(pairs, f"^{_PAIR}$")))):
        raise refuse(bad[0], "is not index:value")
    halves = pc.split_pattern(pairs, ":")
    indices = np.asarray(pc.list_element(halves, 0).cast(pa.int32()))
    values, bad = Notation().parse(pc.list_element(halves, 1))
    if len(bad):
        raise refuse(bad[0], "has a value that is not a number")
    cells = rows.astype(np.int64) << 32 | indices
    order = np.argsort(cells, kind="stable")
    if len(bad := np.flatnonzero(np.diff(cells[order]) == 0)):
        raise refuse(order[bad[0] + 1], "repeats an index")
    return _Sparse(np.array(lines, np.intp), labels, rows, indices, values)


def _index_base(parts: list[_Sparse], selection: Selection, notes: list[str]) -> int:
    of_model = selection.shape.index_base if selection.shape else None
    for given in (selection.format.index_base, of_model):
        if given is not None:
            return given
    if any(part.indices.min(initial=1) == 0 for part in parts):
        return 0
    notes.append("Took the indices to count from 1; --index-base 0 counts them from 0.")
    return 1


def _check_range(part: _Sparse, base: int, dim: int) -> None:
    if len(bad := np.flatnonzero((part.indices < base) | (part.indices >= base + dim))):
        raise Refused(
            "bad_dimension",
            f"Line {part.line_of(bad[0])} has index {part.indices[bad[0]]}, but the {dim} features "
            f"are numbered {base} to {base + dim - 1}. Use vectors from the same extractor, "
            "or say where this file's indices start with --index-base.",
        )
