"""Parquet, with a column for each feature or one column of lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from osnnd.data.limits import check_size, check_width
from osnnd.data.table.table import SAMPLE_ROWS, Block, Job, Table, Wanted, typed_column
from osnnd.errors import Refused

PARQUET_MARK = b"PAR1"
_BLOCK_BYTES = 32 << 20
_FEWEST_ROWS = 1_024  # a block costs time for each of its columns
_BUFFER_BYTES = 64 << 10  # for each column; without one, a whole row group is held


def read_parquet(file: IO[bytes]) -> Table:
    with _refusing_damage():
        # By path, Arrow's threads read without taking Python's lock.
        source = pa.OSFile(file.name) if isinstance(file.name, str) else file
        parquet = pq.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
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
    # Odd, since columns a power of two apart collide in the cache when transposed.
    block_rows = max(block_rows, min(len(names), _FEWEST_ROWS)) | 1

    def jobs(wanted: Wanted) -> Iterator[Job]:
        keys = {names[c.number - 1]: c.key for c in (*wanted.numbers, *wanted.others)}
        done = 0
        with _refusing_damage():
            for batch in parquet.iter_batches(block_rows, columns=list(keys)):
                cells = {key: _plain(batch[name]) for name, key in keys.items()}
                places = done + 1 + np.arange(len(batch))
                done += len(batch)
                if done > count:
                    break
                yield partial(Block, pa.record_batch(cells), places, done / count)
            if done != count:
                raise pa.ArrowInvalid(f"its footer wrongly promises {count:,} rows")

    return Table(columns, jobs, place="row {}")


def _plain(cells: Any) -> Any:
    return cells.storage if isinstance(cells, pa.ExtensionArray) else cells


def _checked_cell_count(metadata: Any) -> int:
    """From the footer alone, so that a small file of very many rows is refused unread."""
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
