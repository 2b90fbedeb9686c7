"""Parquet, with a column for each feature or one column of lists."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from osnnd.data.formats.base import Source
from osnnd.data.limits import check_size, check_width
from osnnd.data.table.columns import SAMPLE_ROWS, typed_column
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.errors import Refused

_SIGNATURE = re.compile(rb"PAR1(?![\t\r\n])[\0-\x1f]")  # not a text file that starts with PAR1
_BLOCK_BYTES = 32 << 20
_FEWEST_ROWS = 1_024  # a block costs time for each of its columns
_BUFFER_BYTES = 64 << 10  # for each column; without one, a whole row group is held


def matches(source: Source) -> bool:
    return bool(_SIGNATURE.match(source.start))


def read(source: Source) -> Table:
    file = source.file
    with _refusing_damage():
        # Given a path, Arrow's threads read without taking Python's lock.
        stream = pa.OSFile(file.name) if isinstance(file.name, str) else file
        parquet = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        names, count = parquet.schema_arrow.names, parquet.metadata.num_rows
        check_width(len(names))
        if not count or not names:
            raise Refused("bad_data", "It has no rows. Save one sample a row.")
        if len(set(names)) < len(names):
            raise Refused("bad_data", "Two of its columns have the same name. Rename one.")
        cell_bytes = 8 if pa.float64() in parquet.schema_arrow.types else 4
        array_bytes = cell_bytes * _checked_cell_count(parquet.metadata)
        block_rows = max(1, _BLOCK_BYTES * count // array_bytes)
        first = next(parquet.iter_batches(min(block_rows, 5 * SAMPLE_ROWS)))
        columns = [
            typed_column(i + 1, name.strip(), _plain(first.column(i)))
            for i, name in enumerate(names)
        ]
    # The count is odd, since columns a power of two apart collide in the cache when transposed.
    block_rows = max(block_rows, min(len(names), _FEWEST_ROWS)) | 1

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        keys = {names[c.number - 1]: c.key for c in (*request.numbers, *request.others)}
        done = 0
        with _refusing_damage():
            for batch in parquet.iter_batches(block_rows, columns=list(keys)):
                cells = {key: _plain(batch[name]) for name, key in keys.items()}
                row_numbers = done + 1 + np.arange(len(batch))
                done += len(batch)
                if done > count:
                    break
                yield partial(Block, pa.record_batch(cells), row_numbers, done / count)
            if done != count:
                raise pa.ArrowInvalid(f"its footer wrongly promises {count:,} rows")

    return Table(columns, loaders, row_template="row {}")


def _plain(cells: Any) -> Any:
    return cells.storage if isinstance(cells, pa.ExtensionArray) else cells


def _checked_cell_count(metadata: Any) -> int:
    """Counted from the footer, so that a small file of very many rows is refused unread."""
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    check_size("It unpacks to", sum(group.total_byte_size for group in groups))
    lists = [
        i for i in range(metadata.num_columns) if metadata.schema.column(i).max_repetition_level
    ]
    cells: int = metadata.num_rows * (metadata.num_columns - len(lists))
    cells += sum(group.column(i).num_values for group in groups for i in lists)
    check_size("Its cells would take at least", 4 * cells)
    return max(1, cells)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, OverflowError, StopIteration) as error:
        raise Refused(
            "bad_data", f"It cannot be read as Parquet ({str(error)[:200]}). Copy or save it again."
        ) from error
