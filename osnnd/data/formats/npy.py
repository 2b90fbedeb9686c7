"""numpy's .npy: one array of vectors, or of records that each hold one."""

from numpy.lib.format import MAGIC_PREFIX

from osnnd.data import limits
from osnnd.data.formats.array_set import Stored, array_set_table
from osnnd.data.formats.arrays import array_table, as_rows, load_array, map_array
from osnnd.data.formats.base import Source
from osnnd.data.opening import size_of
from osnnd.data.table.table import Table
from osnnd.errors import Refused


def matches(source: Source) -> bool:
    return source.start.startswith(MAGIC_PREFIX)


def read(source: Source) -> Table:
    file, selection = source.file, source.selection
    if (size := size_of(file)) >= limits.MAPPED_BYTES:
        array = map_array(file, "X", limits.most_bytes(selection.scratch))
    else:
        array = load_array(file, "X", size)
    if fields := array.dtype.names:
        stored = {name: Stored(array[name].shape, array[name].dtype) for name in fields}
        return array_set_table(stored, array.__getitem__, selection)
    if selection.needs_labels and not selection.label_file:
        raise Refused("bad_data", "An .npy file holds no labels. Give them with --labels FILE.")
    return array_table("X", as_rows(array, "X", not selection.needs_labels), {}, None)
