"""numpy's .npy: one array of vectors, without labels."""

from numpy.lib.format import MAGIC_PREFIX

from osnnd.data.formats.arrays import array_table, load_array
from osnnd.data.formats.base import Source
from osnnd.data.opening import size_of
from osnnd.data.table.table import Table
from osnnd.errors import Refused


def matches(source: Source) -> bool:
    return source.start.startswith(MAGIC_PREFIX)


def read(source: Source) -> Table:
    file, selection = source.file, source.selection
    if selection.needs_labels and not selection.label_file:
        raise Refused("bad_data", "An .npy file holds no labels. Give them with --labels FILE.")
    vectors = load_array(file, "X", size_of(file))
    is_one_vector = vectors.ndim == 1 and not selection.needs_labels
    return array_table("X", vectors[None] if is_one_vector else vectors, {}, None)
