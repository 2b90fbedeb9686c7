"""Parquet, with a column for each feature or one column of lists, which may be nested."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from osnnd.data.formats.base import Source
from osnnd.data.limits import check_size, check_width, most_bytes
from osnnd.data.table.cells import is_list_type
from osnnd.data.table.columns import SAMPLE_ROWS, typed_column
from osnnd.data.table.feature_columns import FEWEST_EMBEDDED
from osnnd.data.table.nested import Records, nested_table
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.errors import Refused

_SIGNATURE = re.compile(rb"PAR1(?![\t\r\n])[\0-\x1f]")  # not a text file that starts with PAR1
_BLOCK_BYTES = 32 << 20
_FEWEST_ROWS = 1_024  # a block costs time for each of its columns
_BUFFER_BYTES = 64 << 10  # for each column; without one, a whole row group is held
_PLAIN_TYPES = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}


def matches(source: Source) -> bool:
    return bool(_SIGNATURE.match(source.start))


def read(source: Source) -> Table:
    file, limit = source.file, most_bytes(source.selection.scratch)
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
        array_bytes = cell_bytes * _checked_cell_count(parquet.metadata, limit)
        block_rows = max(1, _BLOCK_BYTES * count // array_bytes)
        first = next(parquet.iter_batches(min(block_rows, 5 * SAMPLE_ROWS)))
        classes, index = _class_names(parquet.schema_arrow), _index_names(parquet.schema_arrow)
        sample = _flattened(first, classes)
        columns = [
            replace(
                typed_column(i, path.strip(), cells),
                classes=classes.get(path, ()),
                is_index=path in index,
            )
            for i, (path, (_, cells)) in enumerate(sample.items(), 1)
        ]
    # The count is odd, since columns a power of two apart collide in the cache when transposed.
    block_rows = max(block_rows, min(len(names), _FEWEST_ROWS)) | 1

    def batches(paths: list[str], rows: int) -> Iterator[tuple[dict[str, Any], range, float]]:
        done, fields = 0, list(dict.fromkeys(sample[path][0] for path in paths))
        with _refusing_damage():
            for batch in parquet.iter_batches(rows, columns=fields):
                flat, start, done = _flattened(batch, classes), done + 1, done + len(batch)
                if done > count:
                    break
                yield {path: flat[path][1] for path in paths}, range(start, done + 1), done / count
            if done != count:
                raise pa.ArrowInvalid(f"its footer wrongly promises {count:,} rows")

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        paths = list(sample)
        keys = {paths[c.number - 1]: c.key for c in (*request.numbers, *request.others)}
        for cells, numbers, share_done in batches(list(keys), block_rows):
            block = pa.record_batch({key: cells[path] for path, key in keys.items()})
            yield partial(Block, block, np.arange(numbers.start, numbers.stop), share_done)

    def records() -> Iterator[Records]:
        with _refusing_damage():
            for cells, numbers, share_done in batches(list(sample), block_rows // 16 + 1):
                yield Records(pa.record_batch(cells).to_pylist(), numbers, share_done)

    items = [cells.type.value_type for _, cells in sample.values() if is_list_type(cells.type)]
    has_vectors = any(c.holds_lists and c.length >= FEWEST_EMBEDDED for c in columns)
    if any(map(pa.types.is_nested, items)) and not has_vectors:
        return nested_table(records(), source.selection, source.notes, "row {}")
    return Table(columns, loaders, source.notes, "row {}")


def _flattened(batch: Any, classes: dict[str, list[str]]) -> dict[str, tuple[str, Any]]:
    """A column for each field of a struct, by its path, with the name of the column it is in."""

    def leaves(path: str, cells: Any) -> Iterator[tuple[str, Any]]:
        cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
        if pa.types.is_struct(cells.type):
            for field, inner in zip(cells.type, cells.flatten(), strict=True):
                yield from leaves(f"{path}.{field.name}", inner)
        elif path in classes and pa.types.is_integer(cells.type):
            is_named = pc.and_(pc.greater_equal(cells, 0), pc.less(cells, len(classes[path])))
            yield path, pa.array(classes[path]).take(pc.if_else(is_named, cells, None))
        else:
            yield (
                path,
                cells.cast(_PLAIN_TYPES[cells.type]) if cells.type in _PLAIN_TYPES else cells,
            )

    return {
        path: (name, cells)
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
        for path, cells in leaves(name, column)
    }


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face stores a class as a number, and the names of the numbers in the schema."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: list(map(str, feature["names"]))
            for name, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


def _index_names(schema: Any) -> list[Any]:
    with suppress(ValueError, LookupError, TypeError):
        return list(json.loads(schema.metadata[b"pandas"])["index_columns"])
    return []


def _checked_cell_count(metadata: Any, limit: int) -> int:
    """Counted from the footer, so that a small file of very many rows is refused unread."""
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    check_size("It unpacks to", sum(group.total_byte_size for group in groups), limit)
    lists = [
        i for i in range(metadata.num_columns) if metadata.schema.column(i).max_repetition_level
    ]
    cells: int = metadata.num_rows * (metadata.num_columns - len(lists))
    cells += sum(group.column(i).num_values for group in groups for i in lists)
    check_size("Its cells would take at least", 4 * cells, limit)
    return max(1, cells)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration) as error:
        raise Refused(
            "bad_data", f"It cannot be read as Parquet ({str(error)[:200]}). Copy or save it again."
        ) from error
