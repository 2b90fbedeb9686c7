"""Turn nested records into a table that has a row for each vector.

An object gives a column for each key, named by its path, as in `meta.label`. Along the path that
leads to the vectors, two things give a row for each of their items: a list, and an object whose
keys are names rather than fields. The names become a column, and the fields around are repeated.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from osnnd.data.dataset import Selection
from osnnd.data.limits import check_width
from osnnd.data.table.cells import all_to_text
from osnnd.data.table.columns import typed_column
from osnnd.data.table.headings import names_identity, names_label, names_vector, names_wrapper
from osnnd.data.table.lists import is_list
from osnnd.data.table.table import Block, BlockLoader, ColumnRequest, Table
from osnnd.errors import Refused, listing

_SAMPLED = 20  # items of a list or an object, which stand for the rest
_DEEPEST = 32
_NOT_A_FIELD = re.compile(r"[0-9]+|.+\.\w{3,4}")  # a number, or the name of a file
_CONTAINERS = {list, dict}


class Records(NamedTuple):
    """Consecutive records of a file."""

    values: list[Any]
    numbers: Sequence[int]  # where each is in the file
    share_done: float


class _Flat(NamedTuple):
    """Columns of equal length. `parents` has each row's value, unless each value gave one row."""

    columns: dict[str, list[Any]]
    parents: list[int] | None = None


class _Lead(NamedTuple):
    """How likely a value is to hold the vectors. The greater is the likelier."""

    is_named: bool = False
    has_fractions: bool = False
    length: int = 0


def nested_table(
    batches: Iterator[Records], selection: Selection, notes: list[str], row_template: str
) -> Table:
    flattener = Flattener(selection.vector_column)
    first = next(batches)
    has_names = not isinstance(first.values[0], list)
    if len(first.values) == 1 and first.share_done == 1:
        row_template = "vector {}"
    parts = ((batch, flattener.flatten(batch.values)) for batch in chain([first], batches))
    start = next(parts)
    paths = list(start[1].columns)
    check_width(len(paths))
    columns = [
        replace(
            typed_column(i + 1, path.strip() if has_names else None, _cells(values[:5_000])),
            is_key=path in flattener.key_paths,
        )
        for i, (path, values) in enumerate(start[1].columns.items())
    ]

    def block(batch: Records, flat: _Flat, request: ColumnRequest) -> Block:
        numbers = np.array(batch.numbers, np.intp)
        if flat.parents is not None:
            is_one = row_template == "vector {}"
            numbers = 1 + np.arange(len(flat.parents)) if is_one else numbers[flat.parents]
        cells = {
            column.key: _cells(flat.columns.get(paths[column.number - 1], [None] * len(numbers)))
            for column in (*request.numbers, *request.others)
        }
        return Block(pa.record_batch(cells), numbers, batch.share_done)

    def loaders(request: ColumnRequest) -> Iterator[BlockLoader]:
        late: set[str] = set()
        for batch, flat in chain([start], parts):
            late.update(flat.columns.keys() - paths)
            yield partial(block, batch, flat, request)
        if late:
            notes.append(f"Left out keys that the first lines lack: {listing(sorted(late))}.")

    origin = next((column for column in columns if column.is_key), None)
    return Table(columns, loaders, notes, row_template, origin=origin)


class Flattener:
    """Flattens the batches of one file. The first settles what each path holds for the rest."""

    def __init__(self, vector_path: str | None = None) -> None:
        self.key_paths: set[str] = set()
        self._vector_path = vector_path
        self._is_mapping: dict[tuple[str, int], bool] = {}
        self._leading_key: dict[tuple[str, int], str | None] = {}

    def flatten(self, records: list[Any]) -> _Flat:
        """A record that is a list is a row, with a column for each place."""
        objects = [
            {str(i): item for i, item in enumerate(record)} if isinstance(record, list) else record
            for record in records
        ]
        if len(objects) == 1 and (rows := _parallel_lists(objects[0])):
            return _Flat(self._objects(rows, "", 0, False).columns, [0] * len(rows))
        return self._objects(objects, "", 0, True, may_map=objects[0] is records[0])

    def _values(self, values: list[Any], path: str, depth: int, may_repeat: bool) -> _Flat:
        if _CONTAINERS.isdisjoint(map(type, values)):
            return _Flat({path: values})
        if depth > _DEEPEST:
            raise Refused("bad_data", f"It is nested over {_DEEPEST} deep. Save flatter records.")
        values = list(map(_plain, values))
        if any(map(_is_nested_list, values)):
            if not may_repeat and any(_is_nested_list(v) and len(v) > 1 for v in values):
                return _Flat({path: values})
            # An empty list stays as a row without a vector, so that its loss is not silent.
            groups = [value if _is_nested_list(value) else [value or None] for value in values]
            inner = self._values(list(chain.from_iterable(groups)), path, depth + 1, may_repeat)
            return _repeated(inner, groups) if may_repeat else inner
        if dict in map(type, values):
            objects = [value if type(value) is dict else {} for value in values]
            return self._objects(objects, path, depth, may_repeat)
        return _Flat({path: values})

    def _objects(
        self, objects: list[Any], path: str, depth: int, may_repeat: bool, may_map: bool = True
    ) -> _Flat:
        place = path, depth
        if place not in self._is_mapping:
            self._is_mapping[place] = may_repeat and may_map and _are_mappings(objects)
            self._leading_key[place] = self._find_leading_key(objects, path) if may_repeat else None
        if self._is_mapping[place]:
            return self._mappings(objects, path, depth)
        keys = list(dict.fromkeys(chain.from_iterable(objects)))
        check_width(len(keys))
        leading, lead = self._leading_key[place], _Flat({})
        if leading is not None:
            values = [item.get(leading) for item in objects]
            lead = self._values(values, _joined(path, leading), depth + 1, True)
        columns = {}
        for key in keys:
            if key == leading:
                columns.update(lead.columns)
                continue
            values = [item.get(key) for item in objects]
            if lead.parents is not None:
                values = _aligned(values, lead.parents, key)
            columns.update(self._values(values, _joined(path, key), depth + 1, False).columns)
        return _Flat(columns, lead.parents)

    def _mappings(self, objects: list[Any], path: str, depth: int) -> _Flat:
        groups = [
            [pair for pair in item.items() if _is_entry(pair[1])] or [(None, None)]
            for item in objects
        ]
        names, values = map(list, zip(*chain.from_iterable(groups), strict=True))
        inner = self._values(values, path, depth + 1, True)
        key_path = _joined(path, "key")
        while key_path in inner.columns:
            key_path = _joined(path, f"outer_{key_path.rpartition('.')[2]}")
        self.key_paths.add(key_path)
        names = names if inner.parents is None else [names[parent] for parent in inner.parents]
        columns = {name or "vector": cells for name, cells in inner.columns.items()}
        return _repeated(_Flat({key_path: names} | columns, inner.parents), groups)

    def _find_leading_key(self, objects: list[Any], path: str) -> str | None:
        """The key under which the vectors are, if they are nested."""
        leads: dict[str, _Lead] = {}
        for item in objects[:: len(objects) // _SAMPLED + 1]:
            for key, lead in _leads(item).items():
                if f"{self._vector_path}.".startswith(f"{_joined(path, key)}."):
                    return key
                leads[key] = max(lead, leads.get(key, lead))
        best = max(leads, key=leads.__getitem__, default=None)
        numbers = sum(type(value) in (int, float) for value in objects[0].values())
        # Else the numbers may be the features, and the nested ones a box or some tags.
        if best is None or leads[best].is_named or leads[best].length > numbers:
            return best
        return best if len(objects) == 1 and not leads[best].length and numbers < 8 else None


def _joined(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _plain(value: Any) -> Any:
    """A vector as a flat list. JavaScript writes one as an object, and numpy may as a column."""
    if type(value) is dict and "0" in value and str(len(value) - 1) in value and len(value) > 1:
        items = [value.get(str(i)) for i in range(len(value))]
        return items if {int, float}.issuperset(map(type, items)) else value
    if type(value) is list and len(value) > 1 and type(value[0]) is list and len(value[0]) == 1:
        items = [item[0] if type(item) is list and len(item) == 1 else None for item in value]
        return items if {int, float}.issuperset(map(type, items)) else value
    return value


def _is_nested_list(value: Any) -> bool:
    if type(value) is not list:
        return False
    return type(next((item for item in value if item is not None), None)) in _CONTAINERS


def _lead(value: Any, depth: int = 0) -> _Lead:
    value = _plain(value)
    if type(value) is str and value.count(".") > 2 and is_list(value):
        return _Lead(False, True, value.count("."))
    if depth > _DEEPEST or type(value) not in _CONTAINERS:
        return _Lead()
    if type(value) is dict:
        return max(_leads(value, depth + 1).values(), default=_Lead())
    if _is_nested_list(value):
        return max(_lead(item, depth + 1) for item in value[:3])
    types = set(map(type, value[:_SAMPLED]))
    return _Lead(False, float in types, len(value)) if types & {int, float} else _Lead()


def _leads(item: dict[str, Any], depth: int = 0) -> dict[str, _Lead]:
    """For each key that holds a list or an object, except the labels and the like of the rows."""
    nested = dict(islice(((k, v) for k, v in item.items() if type(v) in _CONTAINERS), 5 * _SAMPLED))
    row_counts = {len(value) for value in nested.values() if _is_nested_list(value)}
    leads = {}
    for key, value in nested.items():
        is_flat = type(value) is list and not _is_nested_list(value)
        lead = _lead(value, depth)
        if lead.length and (names_vector(key) or key in ("x", "X")):
            leads[key] = lead._replace(is_named=True)
        elif not (is_flat and (len(value) in row_counts or names_label(key))):
            leads[key] = lead
    return leads


def _are_mappings(objects: list[Any]) -> bool:
    """Whether their keys are names that lead to vectors. Fields would be the same in each."""
    objects = [item for item in objects if item]
    for item in objects[:_SAMPLED]:
        if _has_label_field(item):
            return False
        values = list(islice(item.values(), 5 * _SAMPLED))
        lengths = [length for value in values if (length := _lead(value).length)]
        has_fields = not all(map(_is_entry, values))
        if not lengths or (has_fields and len(objects) > 1):
            return False
        if len(lengths) < len(values) and lengths.count(max(lengths)) < 2:
            return False
        is_field = (names_vector(key) or names_wrapper(key) or key in ("x", "X") for key in item)
        if len(lengths) < 4 and any(is_field):
            return False
    common = set.intersection(*map(set, objects)) if len(objects) > 1 else set()
    return bool(objects) and all(map(_NOT_A_FIELD.fullmatch, common))


def _is_entry(value: Any) -> bool:
    """Whether a name with this value is a class, with its vectors or missing them."""
    return value in (None, [], {}) or bool(_lead(value).length)


def _has_label_field(item: dict[str, Any]) -> bool:
    """A class may be named `label` or `person` too, but then its value is a vector."""
    return any(
        (names_label(key) or names_identity(key))
        and not _lead(value).has_fractions
        and not _is_nested_list(value)
        for key, value in item.items()
    )


def _parallel_lists(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a table that is saved by column, by row index, or as its header and its rows."""
    names, rows = document.get("columns"), document.get("data")
    if type(names) is list and type(rows) is list and all(type(row) is list for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    records = list(document.values())  # by row index
    are_alike = all(type(r) is dict and r.keys() == records[0].keys() for r in records)
    if records[1:] and are_alike and _has_label_field(records[0]) and not _lead(records[0]).length:
        return records
    if not (_has_label_field(document) and _CONTAINERS.issuperset(map(type, document.values()))):
        return []
    columns = list(document.values())
    if all(type(c) is dict and c.keys() == columns[0].keys() for c in columns):  # by row index
        return [{key: column[row] for key, column in document.items()} for row in columns[0]]
    if all(type(c) is list and len(c) == len(columns[0]) for c in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return []


def _repeated(inner: _Flat, groups: list[Any]) -> _Flat:
    """`inner` was made from the items of `groups`, which become its parents."""
    owners = [owner for owner, group in enumerate(groups) for _ in group]
    parents = owners if inner.parents is None else [owners[item] for item in inner.parents]
    return _Flat(inner.columns, parents)


def _aligned(values: list[Any], parents: list[int], key: str) -> list[Any]:
    """A value for each row: the items of a list that has one for each, or else the same one."""
    aligned = []
    for value, count in zip(values, np.bincount(parents).tolist(), strict=True):
        if type(value) is not list:
            aligned += [value] * count
        elif len(value) == count:
            aligned += value
        elif count > 1 and (names_label(key) or (names_identity(key) and key != "classes")):
            raise Refused(
                "bad_data",
                f"{key!r} has {len(value):,} items, but there are {count:,} vectors beside it. "
                "Save one for each vector.",
            )
        else:
            aligned += [value if count == 1 else None] * count
    return aligned


def _cells(values: list[Any]) -> Any:
    types = set(map(type, values)) - {type(None)}
    try:
        if len(types) == 1 or types == {int, float}:
            return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array(
        [cell.encode(errors="backslashreplace") for cell in all_to_text(values)], pa.string()
    )
