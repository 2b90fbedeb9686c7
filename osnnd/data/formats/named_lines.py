"""A name and its vector on each line, as GloVe, word2vec and Kaldi write them.

This is not a table of cells: a name may hold spaces, or be a quote or a `#`.
"""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from osnnd.data.formats.base import Source
from osnnd.data.table.columns import SAMPLE_ROWS, Column
from osnnd.data.table.feature_columns import FEWEST_EMBEDDED
from osnnd.data.table.lists import is_list
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.data.text.lines import Chunk
from osnnd.errors import Refused

_COUNTS = re.compile(r"([0-9]{1,12}) +([0-9]{1,6})")  # word2vec's first line: rows, then features
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")
_LISTED = re.compile(r"(.{0,1024}?\S)(?: *[:=] *| +)(\[[^\[]*\]|-?[0-9]*\.[0-9e-]+,[0-9.e,+ -]++)")


def matches(source: Source) -> bool:
    selection = source.selection
    is_table = selection.format.delimiter or selection.format.header or selection.ignore
    names_column = selection.label not in (None, "1") and not selection.label_file
    return (
        not (is_table or names_column or selection.forced)
        and _layout(source.text.first) is not None
    )


def read(source: Source) -> Table:
    first = source.text.first
    dim, promised = _layout(first) or (0, None)
    has_counts = promised is not None
    sample = [_split(line, dim)[0] for _, line in first.filled_lines()[has_counts:][:SAMPLE_ROWS]]
    name = Column(1, None, sample, is_key=True, description="the first word of each line")
    vector = Column(2, None, (), holds_lists=True, description="the rest")

    def block(lines: list[tuple[int, str]], share_done: float) -> Block:
        rows = [_split(line, dim) for _, line in lines]
        for (number, _), (word, numbers) in zip(lines, rows, strict=True):
            if not numbers or (" " in word and dim and _is_fraction(word.rpartition(" ")[2])):
                raise Refused(
                    "bad_data",
                    f"Line {number} is not a name and {dim or 'a list of'} numbers, as the others "
                    "are. Mend or remove it.",
                )
        cells = {c.key: pa.array([r[i] for r in rows], pa.string()) for i, c in enumerate(columns)}
        return Block(pa.record_batch(cells), np.array([n for n, _ in lines], np.intp), share_done)

    def loaders(_: ColumnRequest) -> Iterator[BlockLoader]:
        count = 0
        for chunk in source.text:
            lines = chunk.filled_lines()[has_counts and chunk is first :]
            count += len(lines)
            yield partial(block, lines, chunk.share_done)
        if has_counts and count != promised:
            source.notes.append(
                f"Warning: line 1 promises {promised:,} rows, but it has {count:,}."
            )

    columns = [name, vector]
    return Table(columns, loaders, source.notes, label=name, has_fixed_roles=True)


def _layout(chunk: Chunk) -> tuple[int, int | None] | None:
    """How many numbers end a line, or 0 if they are a list; and the rows that are promised."""
    lines = [line for _, line in chunk.filled_lines()[:SAMPLE_ROWS]]
    if len(lines) > 1 and (counts := _COUNTS.fullmatch(lines[0])):
        dim = int(counts[2])
        if dim > 1 and _trailing_numbers(lines[1]) >= dim and len(lines[1].split()) > dim:
            return dim, int(counts[1])
    if not lines or any("\t" in line for line in lines):
        return None
    dim = min(map(_trailing_numbers, lines))
    dim = dim if dim > 1 else 0
    rows = [_split(line, dim) for line in lines]
    names = [word for word, _ in rows]
    has_cells = [
        re.search(r"\w[,;|]", word)
        or (dim and _NUMBER.fullmatch(word))
        or _is_fraction(word.split(" ")[-1])
        for word in names
    ]
    if 2 * sum(map(bool, has_cells)) > len(names) or not all(is_list(cell) for _, cell in rows):
        return None
    if dim:
        # A whole number at either end may be a class or an id, which makes it a table.
        ends = ([numbers.split()[end] for _, numbers in rows] for end in (0, -1))
        is_plain = all(any(map(_is_fraction, end)) for end in ends)
        if dim < FEWEST_EMBEDDED or not is_plain or all(" " in word for word in names):
            return None
    return dim, None


def _trailing_numbers(line: str) -> int:
    """The first word is a name, even if it is a number."""
    words = line.split()[:0:-1]
    return next((i for i, word in enumerate(words) if not _NUMBER.fullmatch(word)), len(words))


def _is_fraction(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word)) and not word.lstrip("+-").isdigit()


def _split(line: str, dim: int) -> tuple[str, str]:
    """The name, and the text of the numbers, which is empty if the line has too few."""
    if dim:
        name, *numbers = line.rsplit(maxsplit=dim)
        rest = line[len(name) :].lstrip() if len(numbers) == dim else ""
    else:
        name, rest = found.groups() if (found := _LISTED.fullmatch(line)) else (line, "")
    is_quoted = len(name) > 2 and name[0] == name[-1] == '"'
    return name[1:-1] if is_quoted else name, rest
