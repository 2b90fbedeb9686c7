"""Read a table that need hold no numbers, such as labels or truths, from a file of any format."""

from collections.abc import Iterator
from typing import Any

from osnnd.data.formats import npy, npz, parquet, unsupported, xlsx
from osnnd.data.formats.arrays import as_cells, load_array
from osnnd.data.formats.base import Source
from osnnd.data.opening import size_of
from osnnd.data.table.cells import texts_of
from osnnd.data.table.columns import Kind
from osnnd.data.table.table import ColumnRequest, Table
from osnnd.data.text.layout import Row
from osnnd.errors import Refused


def binary_rows(source: Source) -> tuple[list[str] | None, list[Row]] | None:
    """The names of the columns, if the format has them, and the rows. None if the file is text."""
    if npy.matches(source):
        return _of_arrays({"y": load_array(source.file, "y", size_of(source.file))})
    if parquet.matches(source):
        return table_rows(parquet.read(source))
    if xlsx.matches(source):
        return None, next(filter(None, xlsx.read_sheets(source.file).values()), [])
    if npz.matches(source):
        with npz.array_archive(source) as (stored, load):
            return _of_arrays({n: load(n) for n, array in stored.items() if not array.is_matrix})
    if unsupported.matches(source):
        unsupported.read(source)
    return None


def table_rows(table: Table) -> tuple[list[str], list[Row]]:
    """The names and the text of a typed table's columns, apart from those that hold vectors."""
    columns = [column for column in table.columns if column.kind is not Kind.LIST]

    def rows() -> Iterator[Row]:
        for loader in table.loaders(ColumnRequest([], columns, ".")):
            block = loader()
            texts = zip(*(texts_of(block.cells[column.key]) for column in columns), strict=True)
            yield from map(Row, block.row_numbers.tolist(), map(list, texts))

    return [column.name or "" for column in columns], list(rows()) if columns else []


def _of_arrays(arrays: dict[str, Any]) -> tuple[list[str], list[Row]]:
    counts = {array.shape[:1] for array in arrays.values()}
    if len(counts) != 1 or not (count := counts.pop()):
        raise Refused("bad_data", "Its arrays are not lists of one length. Save one label a row.")
    columns = [texts_of(as_cells(array, name, *count)) for name, array in arrays.items()]
    return list(arrays), [Row(i, list(row)) for i, row in enumerate(zip(*columns, strict=True), 1)]
